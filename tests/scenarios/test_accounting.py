"""SQL, usage reports and imports."""

import json
import re
import time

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


def old_job(cluster, proc, status, more=""):
    return (
        f'ClusterId = {cluster}\nProcId = {proc}\nOwner = "{USER_A}"\nJobStatus = {status}\nJobUniverse = 5\n'
        f'Cmd = "/bin/true"\nIwd = "/tmp"\nShouldTransferFiles = "NO"\nRequirements = TARGET.Cpus >= 1\n{more}'
    )


def test_another_pools_history_waiting_jobs_and_priorities_are_imported_once(pool):
    native = gated(pool.start(), "hold = true")
    ended = [
        old_job(cluster, 0, 4, f"ExitCode = 3\nCompletionDate = {int(time.time()) - cluster}\n") for cluster in (1, 70)
    ]
    pool.write("history", "*** Offset = 0\n".join([*ended, ""]).replace("\n", "\r\n"))
    pool.write("queue", "\n".join([old_job(70, 1, 1), old_job(70, 2, 2), old_job(71, 0, 5)]))
    pool.write(
        "priorities",
        f'Name1 = "{USER_B}@example.org"\nPriority1 = 2000.0\nPriorityFactor1 = 250.0\nNumSubmittors = 1\n',
    )
    command = "kuntur", "import", "--history", "history", "--queue", "queue", "--priorities", "priorities"

    said = pool.out(*command, user="root")
    assert "1 jobs added to the history." in said
    assert "2 jobs queued." in said
    assert pool.finished("70", "ProcId", "ExitCode") == ["0 3", "1 0"]
    assert pool.lines("condor_q", "-af", "ClusterId") == [native, "71"]
    assert re.search(
        rf"{USER_B}\S+ +(1999|2000)\.\d+ +8\.00 +250\.00", pool.out("condor_userprio", "-allusers", "-priority")
    )
    assert "3 jobs already here." in pool.out(*command, user="root")
    assert gated(pool) == "72"

    pool.write("history", old_job(90, 0, 4) + "\nOwner: nobody\n")
    assert "history, line 11" in pool.run(*command, user="root", check=False).stderr

    pool.write("history", old_job(90, 0, 4, f"CompletionDate = {2**62}\n"))
    pool.write("queue", "\n".join([old_job(91, 0, 1, "JobUniverse = 13\n"), old_job(92, 0, 1, 'CronMinute = "5"\n')]))
    said = pool.out(*command, user="root")
    assert "cannot run the vm universe" in said and "does not support cron_minute" in said and "queued" not in said
    assert pool.lines("condor_history", "90", "-af", "ClusterId") == ["90"]


def test_a_report_that_would_be_empty_or_lose_a_column_says_so(pool):
    pool.start().write("empty", "")
    assert pool.out("kuntur", "import", "--queue", "empty", user="root") == "No job is listed in empty."
    answer = pool.out("kuntur", "sql", "--json", "-- From a file\nselect 1e999 as most", user="root")
    assert json.loads(answer) == [{"most": "inf"}]
    assert pool.out("kuntur", "usage", "--json", "--until", "0001-01-02") == "[]"
    for words, message in (
        (["sql", "--json", "select 1 as owner, 2 as owner"], "Two columns are named 'owner'"),
        (["sql", "select 1; select 2"], "at a time.\n"),
        (["sql", "--timeout", "soon", "select 1"], "--timeout needs a whole number"),
        (["sql", " "], "Give one query"),
        (["usage", "--json", "--csv"], "Choose one"),
        (["usage", "--since", "2026-02-01", "--until", "2026-01-01"], "is after the last"),
    ):
        assert message in pool.run("kuntur", *words, user="root", check=False).stderr
