"""Jobs counted by status, and the lines of totals that end condor_q's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from kuntur.cli.output.record import Record
from kuntur.job_terms import RUNNING, SCHEDULER_UNIVERSE, STATUS_COUNT, TRANSFERRING_OUTPUT

if TYPE_CHECKING:
    from kuntur.classad.wire import WireAd
    from kuntur.protocol.jobs import QueueFacts

STATUSES = range(STATUS_COUNT)
COUNTED_BY = ["JobStatus", "JobUniverse"]
_NAMES = {"Completed": 4, "Removed": 3, "Idle": 1, "Running": 2, "Held": 5, "Suspended": 7}
# HTCondor pads the places of the totals that a file cannot give.
_NO_TOTALS_OF_ALL = " " * len(" ".join(["", "Jobs", *_NAMES]))


class Share:
    """Jobs of one cluster, from proc `first` to `last`, that `record` describes. `counts` is indexed by JobStatus."""

    __slots__ = ("cluster", "counts", "first", "last", "record")

    def __init__(self, cluster: int, first: int, last: int, counts: Sequence[int], record: Record) -> None:
        self.cluster = cluster
        self.first = first
        self.last = last
        self.counts = counts
        self.record = record


def add_counts(total: list[int], counts: Sequence[int]) -> None:
    for status, count in zip(STATUSES, counts, strict=False):
        total[status] += count


class Totals:
    """Scheduler universe jobs, such as a DAG's runner, are counted apart."""

    def __init__(self) -> None:
        self._ordinary = [0 for _ in STATUSES]
        self._schedulers = [0 for _ in STATUSES]

    def __bool__(self) -> bool:
        return any(self._ordinary + self._schedulers)

    def _counts_for(self, job: Record) -> list[int]:
        return self._schedulers if job.value("JobUniverse") == SCHEDULER_UNIVERSE else self._ordinary

    def counting(self, jobs: Iterable[Record]) -> Iterator[Record]:
        for job in jobs:
            status = job.integer("JobStatus") or 0
            self._counts_for(job)[status if status in STATUSES else 0] += 1
            yield job

    def add(self, shares: Iterable[Share]) -> None:
        for share in shares:
            add_counts(self._counts_for(share.record), share.counts)

    def summary(self, facts: QueueFacts | None, is_mine: bool) -> Record:
        ad: WireAd = {"MyType": "Summary", **_named("", self._ordinary), **_named("Scheduler", self._schedulers)}
        del ad["SchedulerSuspended"]
        if facts:
            ad |= {"ErrorCode": 0, **_named("Allusers", facts.counts_of_all)}
        if facts and is_mine and not facts.is_administrator:
            ad |= {"MyName": facts.caller.partition("@")[0], **_named("My", facts.counts_of_caller)}
        return Record(ad)


def _named(prefix: str, counts: Sequence[int]) -> dict[str, int]:
    merged = [0 for _ in STATUSES]
    add_counts(merged, counts)
    merged[RUNNING] += merged[TRANSFERRING_OUTPUT]
    named = {prefix + name: merged[status] for name, status in _NAMES.items()}
    return {f"{prefix}Jobs": sum(named.values()), **named}


def _sentence(summary: Record, *prefixes: str) -> str:
    counts = {name: sum(summary.integer(prefix + name) or 0 for prefix in prefixes) for name in ("Jobs", *_NAMES)}
    return f"{counts['Jobs']} jobs; " + ", ".join(f"{counts[name]} {name.lower()}" for name in _NAMES)


def totals_text(summary: Record, *, is_old_style: bool) -> str:
    if is_old_style:
        return _sentence(summary, "", "Scheduler") + "\n"
    lines = [f"Total for query: {_sentence(summary, '')}"]
    if summary.stored("AllusersJobs") is None:
        return lines[0] + _NO_TOTALS_OF_ALL + "\n"
    if caller := summary.string("MyName"):
        lines.append(f"Total for {caller}: {_sentence(summary, 'My')}")
    return " \n".join([*lines, f"Total for all users: {_sentence(summary, 'Allusers')}\n"])
