"""Jobs counted by status, and the summary ad with which HTCondor ends a listing of the queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kuntur.job_terms import (
    COMPLETED,
    HELD,
    IDLE,
    REMOVED,
    RUNNING,
    SCHEDULER_UNIVERSE,
    STATUS_COUNT,
    SUSPENDED,
    TRANSFERRING_OUTPUT,
)

if TYPE_CHECKING:
    from kuntur.classad.wire import WireAd
    from kuntur.protocol.jobs import QueueFacts

COUNTED_BY = ["JobStatus", "JobUniverse"]
STATES = {
    "Completed": (COMPLETED,),
    "Removed": (REMOVED,),
    "Idle": (IDLE,),
    "Running": (RUNNING, TRANSFERRING_OUTPUT),
    "Held": (HELD,),
    "Suspended": (SUSPENDED,),
}


def add_counts(total: list[int], counts: Sequence[int]) -> None:
    for status, count in zip(range(STATUS_COUNT), counts, strict=False):
        total[status] += count


class Tally:
    """Scheduler universe jobs, such as a DAG's runner, are counted apart."""

    def __init__(self) -> None:
        self._ordinary = [0] * STATUS_COUNT
        self._schedulers = [0] * STATUS_COUNT

    def __bool__(self) -> bool:
        return any(self._ordinary + self._schedulers)

    def counts_for(self, universe: object) -> list[int]:
        """Indexed by JobStatus, for the caller to add to."""
        return self._schedulers if universe == SCHEDULER_UNIVERSE else self._ordinary

    def summary_ad(self, facts: QueueFacts | None, is_mine: bool) -> WireAd:
        ad: WireAd = {"MyType": "Summary", **_named("", self._ordinary), **_named("Scheduler", self._schedulers)}
        del ad["SchedulerSuspended"]
        if facts:
            ad |= {"ErrorCode": 0, **_named("Allusers", facts.counts_of_all)}
        if facts and is_mine and not facts.is_administrator:
            ad |= {"MyName": facts.caller.partition("@")[0], **_named("My", facts.counts_of_caller)}
        return ad


def _named(prefix: str, counts: Sequence[int]) -> dict[str, int]:
    named = {prefix + name: sum(counts[status] for status in statuses) for name, statuses in STATES.items()}
    return {f"{prefix}Jobs": sum(named.values()), **named}
