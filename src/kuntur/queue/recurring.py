"""Answers that are the same for nearly every job of a cluster, worked out once for them all."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from kuntur.classad import ClassAd, reads
from kuntur.queue.job import Cluster

Answer = TypeVar("Answer")

_FEW_JOBS = 4


class Recurring(Generic[Answer]):
    """`work_out` may read the attributes `names` of a job's ad, and no others. Nobody may change its answer."""

    def __init__(self, names: Iterable[str], work_out: Callable[[ClassAd, float], Answer]) -> None:
        self._names = tuple(names)
        self._work_out = work_out

    def __call__(self, cluster: Cluster, job_ad: ClassAd, now: float) -> Answer:
        if cluster.size <= _FEW_JOBS:
            return self._work_out(job_ad, now)
        if self not in cluster.answers:
            read = reads(cluster.ad, self._names)
            is_steady = not (read.clock or read.random or read.opaque)
            cluster.answers[self] = (read.own, self._work_out(cluster.ad, now)) if is_steady else None
        known: tuple[frozenset[str], Answer] | None = cluster.answers[self]
        return known[1] if known and job_ad.own.keys().isdisjoint(known[0]) else self._work_out(job_ad, now)
