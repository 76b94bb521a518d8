"""Jobs counted by status, and the lines of totals that end condor_q's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from kuntur.cli.output.record import Record
from kuntur.client.tally import STATES, Tally, add_counts
from kuntur.job_terms import STATUS_COUNT

if TYPE_CHECKING:
    from kuntur.protocol.jobs import QueueFacts

STATUSES = range(STATUS_COUNT)
# HTCondor pads the places of the totals that a file cannot give.
_NO_TOTALS_OF_ALL = " " * len(" ".join(["", "Jobs", *STATES]))


class Share:
    """Jobs of one cluster, from proc `first` to `last`, that `record` describes. `counts` is indexed by JobStatus."""

    __slots__ = ("cluster", "counts", "first", "last", "record")

    def __init__(self, cluster: int, first: int, last: int, counts: Sequence[int], record: Record) -> None:
        self.cluster = cluster
        self.first = first
        self.last = last
        self.counts = counts
        self.record = record


class Totals(Tally):
    def counting(self, jobs: Iterable[Record]) -> Iterator[Record]:
        for job in jobs:
            status = job.integer("JobStatus") or 0
            self.counts_for(job.value("JobUniverse"))[status if status in STATUSES else 0] += 1
            yield job

    def add(self, shares: Iterable[Share]) -> None:
        for share in shares:
            add_counts(self.counts_for(share.record.value("JobUniverse")), share.counts)

    def summary(self, facts: QueueFacts | None, is_mine: bool) -> Record:
        return Record(self.summary_ad(facts, is_mine))


def _sentence(summary: Record, *prefixes: str) -> str:
    counts = {name: sum(summary.integer(prefix + name) or 0 for prefix in prefixes) for name in ("Jobs", *STATES)}
    return f"{counts['Jobs']} jobs; " + ", ".join(f"{counts[name]} {name.lower()}" for name in STATES)


def totals_text(summary: Record, *, is_old_style: bool) -> str:
    if is_old_style:
        return _sentence(summary, "", "Scheduler") + "\n"
    lines = [f"Total for query: {_sentence(summary, '')}"]
    if summary.stored("AllusersJobs") is None:
        return lines[0] + _NO_TOTALS_OF_ALL + "\n"
    if caller := summary.string("MyName"):
        lines.append(f"Total for {caller}: {_sentence(summary, 'My')}")
    return " \n".join([*lines, f"Total for all users: {_sentence(summary, 'Allusers')}\n"])
