"""Answers that are the same for nearly every job of a cluster, worked out once for them all."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from kuntur.classad import ClassAd, reads
from kuntur.queue.factory import COURSE_KEYS
from kuntur.queue.job import Cluster

Answer = TypeVar("Answer")

_FEW_JOBS = 4


class Recurring(Generic[Answer]):
    """`work_out` may read the attributes `names` of a job's ad, and no others. Nobody may change its answer."""

    def __init__(self, names: Iterable[str], work_out: Callable[[ClassAd, float], Answer]) -> None:
        self._names = tuple(names)
        self._work_out = work_out

    def __call__(self, cluster: Cluster, job_ad: ClassAd, now: float) -> Answer:
        known: tuple[frozenset[str], Answer] | None = cluster.answers.get(self)
        if known and job_ad.own.keys().isdisjoint(known[0]):
            return known[1]
        if cluster.size > _FEW_JOBS and self not in cluster.answers:
            read = reads(cluster.ad, self._names)
            is_steady = not (read.clock or read.random or read.opaque) and read.own.isdisjoint(COURSE_KEYS)
            cluster.answers[self] = (read.own, self._work_out(cluster.ad, now)) if is_steady else None
            return self(cluster, job_ad, now)
        return self._work_out(job_ad, now)
