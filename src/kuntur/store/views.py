"""The views that people query. Their columns are public: a later format may add to them, and nothing else.

`TEXT_OF(Name)` and `NUMBER_OF(Name)` stand for an attribute of the job `j` or else of its cluster `c`. They are NULL
if it is missing, of another type, or an expression. `OWN_NUMBER(Name)` looks in the column `ad` alone. Each database
spells them in its own way.
"""

import re
from collections.abc import Callable

_JOB_COLUMNS = """
    j.cluster_id, j.proc_id, TEXT_OF(Owner) AS owner, c.owner AS submitter, c.access_point,
    TEXT_OF(AcctGroup) AS accounting_group, TEXT_OF(JobBatchName) AS batch_name, TEXT_OF(Cmd) AS executable,
    CASE j.status WHEN 1 THEN 'idle' WHEN 3 THEN 'removed' WHEN 4 THEN 'completed' WHEN 5 THEN 'held'
        WHEN 7 THEN 'suspended' ELSE 'running' END AS status,
    NUMBER_OF(QDate) AS submitted_at, NUMBER_OF(JobCurrentStartDate) AS started_at, NUMBER_OF(NumJobStarts) AS starts,
    NUMBER_OF(RequestCpus) AS request_cpus, NUMBER_OF(RequestMemory) AS request_memory_mb"""
_WITH_CLUSTER = "JOIN clusters c ON c.pool_id = j.pool_id AND c.cluster_id = j.cluster_id"

HAS_DEPARTED = "EXISTS (SELECT 1 FROM departed d WHERE d.cluster_id = j.cluster_id AND d.proc_id = j.proc_id)"
"""Of the row `j`, which is then a leftover. A step of the schema has this text, so it never changes."""

JOBS_VIEW = f"""CREATE VIEW jobs AS SELECT {_JOB_COLUMNS}, j.priority, TEXT_OF(RemoteHost) AS slot,
        TEXT_OF(HoldReason) AS hold_reason, j.ad, c.ad AS cluster_ad
        FROM queued j {_WITH_CLUSTER} WHERE c.size > 0"""

VIEWS = (
    JOBS_VIEW,
    f"""CREATE VIEW history AS SELECT {_JOB_COLUMNS}, j.left_at, TEXT_OF(LastRemoteHost) AS slot,
        NUMBER_OF(ExitCode) AS exit_code, NUMBER_OF(ExitSignal) AS exit_signal,
        NUMBER_OF(RemoteWallClockTime) AS wall_seconds, TEXT_OF(RemoveReason) AS remove_reason, j.ad, c.ad AS cluster_ad
        FROM departed j {_WITH_CLUSTER}""",
    """CREATE VIEW runs AS SELECT cluster_id, proc_id, node, owner, submitter, accounting_group, machine, slot,
        began_at, ended_at, outcome, reason, cpus, gpus, memory_mb, cpu_seconds, peak_memory_mb FROM ended_runs""",
    """CREATE VIEW machines AS SELECT name, address, is_connected, changed_at, slots, cpus, gpus, memory_mb
        FROM seen_machines""",
    """CREATE VIEW usage AS SELECT day, owner, submitter, accounting_group, runs, core_seconds / 3600 AS core_hours,
        cpu_seconds / 3600 AS cpu_hours, gpu_seconds / 3600 AS gpu_hours, lost_core_seconds / 3600 AS lost_core_hours
        FROM daily_usage""",
)


def with_attributes(definition: str, spell: Callable[[str, str, bool], str]) -> str:
    """`spell(column, attribute, is_text)` gives the SQL for one attribute of the ad in one column."""

    def attribute(found: re.Match[str]) -> str:
        own, shared = (spell(column, found[2], found[1] == "TEXT") for column in ("j.ad", "c.ad"))
        return f"""CASE WHEN j.ad LIKE '%"{found[2]}":%' THEN {own} ELSE {shared} END"""

    definition = re.sub(r"\bOWN_NUMBER\((\w+)\)", lambda found: spell("ad", found[1], False), definition)
    return re.sub(r"\b(TEXT|NUMBER)_OF\((\w+)\)", attribute, definition)
