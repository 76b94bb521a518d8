"""Waiting jobs, gathered into shapes: jobs of one submitter that the policy cannot tell apart."""

from __future__ import annotations

import heapq
import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import count

from kuntur.classad import ClassAd
from kuntur.queue.job import Job
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.classes import Lens, SlotClass
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.limits import Draws
from kuntur.scheduler.vocabulary import Inputs
from kuntur.slots.claim import Claim

_serials = count()


def order_of(job: Job) -> int:
    """A submitter's jobs start in this order: by JobPrio, then by id."""
    return (-job.priority << 96) + (job.cluster.id << 32) + job.proc


class Batch:
    """Jobs of one cluster, for a pointer each. A job belongs to it only while the job's `place` is the batch."""

    __slots__ = ("count", "is_pristine", "jobs", "serial", "shape")

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs
        """The first to start is last."""
        self.count = len(jobs)
        self.is_pristine = jobs[0].is_pristine
        """Either all of its jobs are, or none."""
        self.serial = next(_serials)
        self.shape: Shape | None = None
        """None while it waits to be sorted into shapes."""
        for job in jobs:
            job.place = self

    def first(self) -> Job:
        jobs = self.jobs
        while jobs[-1].place is not self:
            jobs.pop()
        return jobs[-1]

    def remove(self, job: Job) -> None:
        job.place = None
        self.count -= 1
        if not self.count:
            self.jobs.clear()


@dataclass(slots=True)
class Outline:
    """What the policy reads of some jobs and of slots. Shapes that differ only in plain values share one."""

    names: tuple[str, ...] | None
    """Of the job. None if anything may be read."""
    slot_names: tuple[str, ...] | None
    is_volatile: bool
    rank_inputs: Inputs


@dataclass(slots=True)
class Part:
    """One job of a parallel cluster, which stands for `nodes` nodes that are alike."""

    index: int
    shape: Shape
    nodes: int
    draws: Draws


class Shape:
    def __init__(
        self, key: object, account: Account, access_point: str, ad: ClassAd, outline: Outline, lens: Lens
    ) -> None:
        self.key = key
        self.account = account
        self.access_point = access_point
        self.ad = ad
        """That of the first job seen, which stands for them all."""
        self.requests: ClassAd | None = None
        """That ad with its requests worked out, as far as neither slot nor time bears on them."""
        self.outline = outline
        self.lens = lens
        self.ranking_key: object = None
        self.count = 0
        self.order: int | None = None
        """That of its first job, while it is listed in a lane."""
        self.short_runs = 0
        """How many of its jobs in a row were over in a moment."""
        self.short_seconds = 0.0
        """About how long each of the last few took."""
        self.candidates: dict[SlotClass, bool] = {}
        """Open classes not known to refuse it, each with whether it is known to fit."""
        self.verdicts: dict[SlotClass, bool] = {}
        self.seen = 0
        self.prospects: dict[Berth, tuple[object, Claim | None]] = {}
        self.overtaken_at = math.inf
        self.parts: list[Part] = []
        """Only for gangs. Its jobs are then the first of each cluster."""
        self.retry_at = 0.0
        self._batches: list[tuple[int, int, Batch]] = []

    @property
    def size(self) -> int:
        """How many nodes a gang has."""
        return sum(part.nodes for part in self.parts)

    def add(self, batch: Batch) -> None:
        batch.shape = self
        self.count += batch.count
        heapq.heappush(self._batches, (order_of(batch.first()), batch.serial, batch))

    def first(self) -> Job:
        batches = self._batches
        while True:
            order, serial, batch = batches[0]
            if not batch.count:
                heapq.heappop(batches)
                continue
            job = batch.first()
            if len(batches) == 1 or order == (present := order_of(job)):
                return job
            heapq.heapreplace(batches, (present, serial, batch))

    def count_before(self, order: int) -> int:
        """Roughly: jobs that have left the middle of a batch may still be counted."""
        batches = [batch for _, _, batch in self._batches if batch.count]
        return sum(
            min(each.count, len(each.jobs) - bisect_right(each.jobs, -order, key=lambda job: -order_of(job)))
            for each in batches
        )

    def take_batches(self) -> list[Batch]:
        batches = [batch for _, _, batch in self._batches if batch.count]
        self._batches, self.count = [], 0
        return batches

    def tidy(self) -> None:
        """Drop the batches that were emptied behind the first."""
        if len(self._batches) > 2 * self.count + 8 or not self.count:
            self._batches = [entry for entry in self._batches if entry[2].count]
            heapq.heapify(self._batches)
