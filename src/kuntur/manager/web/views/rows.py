"""The few facts about a job that every page shows."""

import math
from dataclasses import dataclass

from kuntur.classad import ClassAd
from kuntur.job_terms import ACTIVE

ATTRIBUTES = [
    *("ClusterId", "ProcId", "Owner", "JobStatus", "JobBatchName", "DAGNodeName", "Cmd", "EnteredCurrentStatus"),
    *("RequestCpus", "RequestMemory", "MemoryUsage", "RemoteHost", "LastRemoteHost", "HoldReason"),
    *("ExitCode", "ExitBySignal", "ExitSignal"),
]

_STATES = {1: "idle", 2: "running", 3: "removed", 4: "done", 5: "held", 6: "running", 7: "suspended"}
_LONGEST_TEXT = 500


@dataclass(frozen=True, slots=True)
class Row:
    cluster: int
    proc: int
    owner: str
    name: str
    state: str
    is_active: bool
    since: int
    detail: str
    cpus: float
    memory: float
    memory_used: float

    @property
    def id(self) -> str:
        return f"{self.cluster}.{self.proc}"


def row_of(ad: ClassAd) -> Row:
    status = ad.integer("JobStatus")
    state, detail = _STATES.get(status, "idle"), ad.string("RemoteHost")
    if state == "held":
        detail = ad.string("HoldReason")
    elif state == "done" and ad.boolean("ExitBySignal"):
        state, detail = "failed", f"Killed by signal {ad.integer('ExitSignal')}"
    elif state == "done" and ad.integer("ExitCode"):
        state, detail = "failed", f"Exit code {ad.integer('ExitCode')}"
    name = ad.string("DAGNodeName") or ad.string("JobBatchName") or ad.string("Cmd").rpartition("/")[2]
    return Row(
        *(ad.integer("ClusterId"), ad.integer("ProcId"), ad.string("Owner"), name[:_LONGEST_TEXT]),
        *(state, status in ACTIVE, ad.integer("EnteredCurrentStatus"), detail[:_LONGEST_TEXT]),
        *(_amount(ad, "RequestCpus"), _amount(ad, "RequestMemory"), _amount(ad, "MemoryUsage")),
    )


def _amount(ad: ClassAd, name: str) -> float:
    amount = ad.number(name)
    return amount if 0 < amount < math.inf else 0
