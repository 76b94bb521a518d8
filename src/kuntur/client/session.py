"""The calls that take more than one message: submissions, paged queries and waiting."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kuntur.classad.wire import WireAd
from kuntur.client.connection import Connection
from kuntur.protocol.jobs import (
    AwaitJobs,
    JobGroup,
    QueryHistory,
    QueryJobs,
    ReserveCluster,
    Selection,
    Submit,
    SummariseJobs,
)
from kuntur.protocol.message import Refusal, Reply, Request
from kuntur.protocol.status import QueryStatus

_PART_JOBS = 2000
_PART_BYTES = 4 * 2**20
_SUBMIT_TRIES = 3


class Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def call(self, request: Request[Reply]) -> Reply:
        return self.connection.call(request)

    def new_cluster(self, access_point: str = "") -> int:
        return self.connection.insist(ReserveCluster(access_point)).cluster

    def submit(self, clusters: Iterable[tuple[int, WireAd, Iterable[WireAd]]]) -> tuple[dict[int, int], list[str]]:
        """Queue all of `clusters`, each an id from `new_cluster`, a shared ad and each job's differences, or none.

        Returns the number of jobs in each, and the manager's warnings. It outlasts a restart of the daemons.
        """
        parts = [part for cluster, ad, procs in clusters for part in _parts(cluster, ad, procs)]
        counts = {part.cluster: part.first + len(part.procs) for part in parts}
        if not parts:
            return counts, []
        parts[-1].is_released = True
        parts[-1].together_with = list(counts)[:-1]
        for _ in range(_SUBMIT_TRIES - 1):
            try:
                return counts, self._send(parts)
            except Refusal as refusal:
                # A manager that restarts forgets the parts that it had.
                if refusal.code != "incomplete":
                    raise
        return counts, self._send(parts)

    def _send(self, parts: Sequence[Submit]) -> list[str]:
        return list(dict.fromkeys(warning for part in parts for warning in self.connection.insist(part).warnings))

    def ads(self, query: QueryJobs | QueryHistory | QueryStatus) -> Iterator[WireAd]:
        """Every ad that `query` finds, a page at a time."""
        while True:
            page = self.call(query)
            yield from page.ads
            if query.limit is not None:
                query.limit -= len(page.ads)
            if page.cursor is None or query.limit == 0:
                return
            query.cursor = page.cursor

    def groups(self, selection: Selection, projection: list[str]) -> Iterator[JobGroup]:
        """The selected jobs, counted. A long cluster may come as several groups that are alike."""
        query = SummariseJobs(selection, projection)
        while True:
            summary = self.call(query)
            yield from summary.groups
            if summary.cursor is None:
                return
            query.cursor = summary.cursor

    def unmade(self, selection: Selection) -> dict[int, range]:
        """For each selected cluster whose jobs materialise late, the procs that have yet to."""
        names = ["ClusterId", "JobMaterializeNextProcId", "JobsUnmaterialized"]
        query, found = QueryJobs(selection, names, of_factories=True), {}
        while True:
            page = self.connection.insist(query)
            for cluster, first, count in ([ad.get(name) for name in names] for ad in page.ads):
                if isinstance(cluster, int) and isinstance(first, int) and isinstance(count, int) and count:
                    found[cluster] = range(first, first + count)
            if page.cursor is None:
                return found
            query.cursor = page.cursor

    def watch(self, clusters: list[int]) -> Iterator[list[int]]:
        """The queued jobs of `clusters`, counted by JobStatus, at each change until none is left."""
        counts: list[int] = []
        while True:
            counts = self.connection.insist(AwaitJobs(clusters, counts)).counts
            yield counts
            if not any(counts):
                return


def _parts(cluster: int, ad: WireAd, procs: Iterable[WireAd]) -> list[Submit]:
    parts = [Submit(cluster, ad, 0, [], is_last=False, is_released=False)]
    size = 0
    for number, proc in enumerate(procs):
        if len(parts[-1].procs) == _PART_JOBS or size > _PART_BYTES:
            parts.append(Submit(cluster, {}, number, [], is_last=False, is_released=False))
            size = 0
        parts[-1].procs.append(proc)
        for value in proc.values():
            size += len(value) if isinstance(value, str) else len(value[0]) if isinstance(value, tuple) else 0
    parts[-1].is_last = True
    return parts if parts[0].procs else []
