"""What each run used, for the views `runs` and `usage`."""

import time
from functools import lru_cache

from kuntur.queue.job import Attempt, Job
from kuntur.queue.state import Queue
from kuntur.slots.outcome import Outcome

_DAY = 86400


def account_for(queue: Queue, job: Job, attempt: Attempt, outcome: Outcome) -> None:
    # A new serial puts the row at the end of its table. The attempt's would put it on a page of its own to write.
    changes, serial = queue.changes, queue.take_serial()
    resources = attempt.claim.resources if attempt.claim else {}
    cpus, gpus = resources.get("Cpus", 0), resources.get("GPUs", 0)
    cpu_seconds = outcome.amount("RemoteUserCpu") + outcome.amount("RemoteSysCpu")
    submitter, began, ended = job.cluster.owner, attempt.began_at, max(attempt.began_at, outcome.at)
    who = submitter.rpartition("@")[0], submitter, job.ad.string("AcctGroup", now=ended)[:200]
    key = serial, attempt.cluster, attempt.proc, attempt.node
    course = attempt.worker, attempt.slot_name, began, ended, outcome.kind, outcome.reason
    used = cpus, gpus, resources.get("Memory", 0), cpu_seconds, outcome.amount("ResidentSetSize") / 1024
    changes.runs.append(key + who + course + used)
    for day, share, is_last in _days(began, ended) if attempt.claim and not attempt.away else ():
        seconds = (ended - began) * share
        totals = changes.usage.setdefault((day, *who), [0] * 5)
        totals[0] += is_last
        totals[1] += cpus * seconds
        totals[2] += cpu_seconds * share
        totals[3] += gpus * seconds
        totals[4] += 0 if outcome.kind == "exited" else cpus * seconds


def _days(began: float, ended: float) -> list[tuple[str, float, bool]]:
    """Each day in UTC that a run touches, the share of the run that falls in it, and whether the run ends in it."""
    first, last = int(began // _DAY), int(ended // _DAY)
    if first == last:
        return [(_date_of(last), 1, True)]
    return [
        (_date_of(day), (min(ended, (day + 1) * _DAY) - max(began, day * _DAY)) / (ended - began), day == last)
        for day in range(first, last + 1)
    ]


@lru_cache(64)
def _date_of(day: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(day * _DAY))
