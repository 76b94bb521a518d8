"""SQL, usage reports and imports."""

import json
import re

from harness.pool import USER_A, USER_B
from harness.steps import gated, open_gate


def test_insight_an_administrator_reads_the_history_in_sql_and_cannot_change_it(pool):
    open_gate(pool)
    pool.start()
    for user, count in ((USER_A, 3), (USER_B, 2)):
        pool.finished(gated(pool, count=count, user=user), "ProcId")
    query = "select owner, count(*) from history group by owner order by owner"
    assert pool.run("kuntur", "sql", "delete from history", user="root", check=False).returncode != 0
    assert re.search(rf"{USER_A}\D+3\D+{USER_B}\D+2\b", pool.out("kuntur", "sql", query, user="root"))
    assert pool.run("kuntur", "sql", query, check=False).returncode != 0


def test_usage_is_reported_to_any_user_and_its_csv_holds_no_formula(pool):
    pool.finished(gated(pool.start(), '+AcctGroup = "=cmd()"', first="sleep 1; exit"), "ProcId")
    (row,) = json.loads(pool.out("kuntur", "usage", "--json", user=USER_B))
    assert (row["user"], row["runs"]) == (f"{USER_A}@example.org", 1)
    assert pool.lines("kuntur", "usage", "--by", "group", "--csv")[1].startswith("'=cmd(),1,")
