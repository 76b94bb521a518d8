"""Where condor_q finds jobs: an access point's queue, or a file."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Protocol

from kuntur.cli.lean_msgspec import replace
from kuntur.cli.output.job_totals import STATUSES, Share
from kuntur.cli.output.record import Record
from kuntur.client.session import Session
from kuntur.protocol.jobs import DescribeQueue, QueryJobs, QueueFacts, Selection


class Queue(Protocol):
    title: str
    host: str
    now: int
    is_mine: bool
    facts: QueueFacts | None

    def jobs(self, attributes: list[str] | None) -> Iterable[Record]:
        """In order of id, with at least these attributes; None asks for all."""

    def shares(self, attributes: list[str]) -> Iterable[Share]:
        """The same jobs, counted."""


class PoolQueue:
    def __init__(
        self, session: Session, selection: Selection, limit: int | None, submitter: str = "", of_factories: bool = False
    ) -> None:
        self._session = session
        self._of_factories = of_factories
        self._limit = limit
        facts = session.call(DescribeQueue(selection.access_point))
        if selection.mine and facts.caller.endswith("@unmapped"):
            # A pool that is asked without a token does not know whose jobs are meant.
            from getpass import getuser

            selection = replace(selection, mine=False, owners=[getuser()])
        self._selection = selection
        self.is_mine = selection.mine
        self.facts: QueueFacts | None = facts
        self.host = facts.name.rpartition("@")[2]
        self.now = int(time.time())
        self.title = f"Schedd: {facts.name} : <{facts.address}?..."
        if submitter:
            self.title = f"Submitter: {submitter} : <{facts.address}?... : {self.host}"

    def jobs(self, attributes: list[str] | None) -> Iterator[Record]:
        ads = self._session.ads(QueryJobs(self._selection, attributes, self._limit, of_factories=self._of_factories))
        if attributes is None or "servertime" in map(str.lower, attributes):
            ads = (ad | {"ServerTime": self.now} for ad in ads)
        return map(Record, ads)

    def shares(self, attributes: list[str]) -> Iterator[Share]:
        if self._limit is not None:
            return map(_share_of, self.jobs([*attributes, "ClusterId", "ProcId", "JobStatus"]))
        groups = self._session.groups(self._selection, attributes)
        return (Share(g.cluster, g.first, g.last, g.counts, Record(g.ad | {"ClusterId": g.cluster})) for g in groups)


class FileQueue:
    def __init__(self, title: str, records: Iterable[Record], limit: int | None) -> None:
        self.title = title
        self.host = ""
        self.is_mine = False
        self.facts: QueueFacts | None = None
        self._records = sorted(records, key=lambda record: record.job_id)[:limit]
        self.now = next(filter(None, (record.integer("ServerTime") for record in self._records)), int(time.time()))

    def jobs(self, attributes: list[str] | None) -> list[Record]:
        return self._records

    def shares(self, attributes: list[str]) -> Iterator[Share]:
        return map(_share_of, self._records)


def _share_of(job: Record) -> Share:
    cluster, proc = job.job_id
    status = job.integer("JobStatus") or 0
    known = status if status in STATUSES else 0
    return Share(cluster, proc, proc, [int(each == known) for each in STATUSES], job)
