"""Offering waiting jobs to the outposts that can send them elsewhere. `protocol/away.py` has the conversation.

Only the first few jobs of each kind are on offer at a time, so a long queue costs the other system nothing, and a kind
that it never takes hides no other.
"""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from kuntur.classad import Expr, is_true, reads
from kuntur.classad.meter import METER
from kuntur.job_terms import IDLE
from kuntur.pool.orders import OfferOrder, Order, RetractOrder
from kuntur.queue.job import Cluster, Job
from kuntur.queue.state import Queue
from kuntur.scheduler.limits import Draws, Limits, draws_of
from kuntur.scheduler.vocabulary import fingerprint

OFFERS_A_KIND = 32
OFFERS_AN_OWNER = 1000
MOST_OFFERS = 10_000
MOST_OFFERED_BYTES = 2**27
_JOBS_A_SLICE = 2000
_LOOKS_A_SLICE = 100
_CLOCK_SECONDS = 10.0
_LIMIT_SECONDS = 1.0
_TELLING = (
    *("Requirements", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs"),
    *("JobPrio", "AccountingGroup", "ConcurrencyLimits"),
)


class Outlet(NamedTuple):
    name: str
    constraint: Expr
    patience: float


@dataclass(slots=True, eq=False)
class _Kind:
    key: object
    owner: str
    outlets: list[str]
    due: float
    draws: Draws
    line: deque[Job] = field(default_factory=deque)
    """Those not on offer, and some that have left."""
    size: int = 0
    offered: int = 0


class Outpost:
    def __init__(self, name: str, access_point: str, outlets: list[Outlet], queue: Queue, limits: Limits) -> None:
        self.name = name
        self.access_point = access_point
        self.outlets = outlets
        self.offers: dict[Job, tuple[int, int]] = {}
        """The serial and the size of each."""
        self.next_wake = math.inf
        self._queue = queue
        self._limits = limits
        self._unsorted: deque[Iterator[Job]] = deque()
        self._undecided: dict[Job, None] = {}
        """No outlet wants these now, but that turns on the time."""
        self._next_decision = math.inf
        self._kinds: dict[object, _Kind] = {}
        self._members: dict[Job, _Kind] = {}
        self._hungry: dict[_Kind, None] = {}
        self._of_owner: Counter[str] = Counter()
        self._offered_bytes = 0

    def add(self, jobs: Sequence[Job]) -> None:
        """The jobs are all of one cluster. Those that do not wait are passed over."""
        self._unsorted.append(iter(jobs))
        self.next_wake = 0.0

    def withdraw(self, job: Job) -> bool:
        """True if it was on offer."""
        self._undecided.pop(job, None)
        kind = self._members.pop(job, None)
        if kind is None:
            return False
        kind.size -= 1
        if not kind.size:
            del self._kinds[kind.key]
            self._hungry.pop(kind, None)
        elif len(kind.line) > 2 * kind.size + _JOBS_A_SLICE:
            kind.line = deque(dict.fromkeys(each for each in kind.line if self._members.get(each) is kind))
        if job not in self.offers:
            return False
        kind.offered -= 1
        self._of_owner[kind.owner] -= 1
        self._offered_bytes -= self.offers.pop(job)[1]
        if kind.size:
            self._hungry[kind] = None
        self.next_wake = 0.0
        return True

    def tend(self, orders: list[Order], now: float) -> None:
        if now >= self._next_decision:
            self._unsorted += [iter([job]) for job in self._undecided]
            self._undecided, self._next_decision = {}, math.inf
        self._sort(now)
        self.next_wake = 0.0 if self._unsorted else self._next_decision
        for kind in list(self._hungry):
            if kind.due > now:
                self.next_wake = min(self.next_wake, kind.due)
            else:
                self._offer(kind, orders, now)

    def note_draws(self, job: Job, draws: Draws) -> None:
        """An expression for them may have changed its value since the job's kind was made."""
        if kind := self._members.get(job):
            kind.draws = draws

    def wanting(self, job: Job, now: float) -> list[Outlet]:
        ad = job.ad
        return [outlet for outlet in self.outlets if is_true(outlet.constraint.evaluate(ad, None, now))]

    def _sort(self, now: float) -> None:
        looks, left, last_step = 0, _JOBS_A_SLICE, METER.end_of_slice()
        while self._unsorted and left > 0:
            stands_for_all, kind = False, None
            for job in islice(self._unsorted[0], left):
                left -= 1
                if job in self._members or not self._waits(job):
                    continue
                if not (stands_for_all and job.is_pristine):
                    kind, stands_for_all = self._kind_of(job, now)
                    looks += 1
                if kind:
                    self._join(kind, job)
                if looks >= _LOOKS_A_SLICE or METER.steps > last_step:
                    return
            if left:
                self._unsorted.popleft()
            else:
                self._unsorted.rotate(-1)

    def _waits(self, job: Job) -> bool:
        is_idle = job.status == IDLE and not job.attempts
        return is_idle and job not in self._queue.touched

    def _kind_of(self, job: Job, now: float) -> tuple[_Kind | None, bool]:
        """Also whether the answer holds for every unchanged job of its cluster."""
        ad, cluster, outlets = job.ad, job.cluster, self.wanting(job, now)
        asked = reads(ad, [outlet.constraint for outlet in self.outlets])
        names = sorted(reads(ad, _TELLING).own)
        is_steady = not (asked.clock or asked.random)
        is_general = is_steady and job.is_pristine and not asked.opaque and cluster.varying.isdisjoint(asked.own)
        if not outlets:
            if not is_steady:
                self._undecided[job] = None
                self._next_decision = min(self._next_decision, now + _CLOCK_SECONDS)
            return None, is_general
        wanted_by = [outlet.name for outlet in outlets]
        key = cluster.owner, *wanted_by, *names, fingerprint(ad, names)
        if key not in self._kinds:
            due = now + min(outlet.patience for outlet in outlets)
            self._kinds[key] = _Kind(key, cluster.owner, wanted_by, due, draws_of(ad, now))
        return self._kinds[key], is_general and cluster.varying.isdisjoint(names)

    def _join(self, kind: _Kind, job: Job) -> None:
        self._members[job] = kind
        kind.line.append(job)
        kind.size += 1
        self._hungry[kind] = None

    def _offer(self, kind: _Kind, orders: list[Order], now: float) -> None:
        while kind.line and kind.offered < OFFERS_A_KIND:
            is_full = len(self.offers) >= MOST_OFFERS or self._offered_bytes >= MOST_OFFERED_BYTES
            if is_full or self._of_owner[kind.owner] >= OFFERS_AN_OWNER:
                return
            if self._limits.exhausted(tuple((name, amount * (kind.offered + 1)) for name, amount in kind.draws)):
                self.next_wake = min(self.next_wake, now + _LIMIT_SECONDS)
                return
            job = kind.line.popleft()
            if self._members.get(job) is kind and job not in self.offers:
                self.offers[job] = serial, size = self._queue.take_serial(), job.ad_bytes
                kind.offered += 1
                self._of_owner[kind.owner] += 1
                self._offered_bytes += size
                orders.append(offer_of(job, self.name, kind.outlets, serial))
        del self._hungry[kind]


def offer_of(job: Job, outpost: str, outlets: list[str], serial: int = 0) -> OfferOrder:
    cluster = job.cluster
    return OfferOrder(outpost, cluster.id, job.proc, cluster.owner, outlets, cluster.shared, job.own(), serial)


class Outposts(dict[str, Outpost]):
    """Those that are connected and want jobs, by name."""

    def __init__(self, queue: Queue, limits: Limits) -> None:
        super().__init__()
        self._limits = limits
        self._queue = queue
        self._orders: list[Order] = []

    def want(self, name: str, access_point: str, outlets: list[Outlet]) -> None:
        if former := self.pop(name, None):
            self._orders += [RetractOrder(name, job.cluster.id, job.proc) for job in former.offers]
        if outlets:
            self[name] = outpost = Outpost(name, access_point, outlets, self._queue, self._limits)
            for cluster in self._queue.clusters.values():
                if cluster.access_point == access_point and cluster.may_travel and cluster.counts[IDLE]:
                    outpost.add(list(cluster.jobs.values()))

    def leave(self, name: str) -> None:
        """What was meant for its old link must not reach the next."""
        self.pop(name, None)
        self._orders = [order for order in self._orders if order.worker != name]

    def add(self, cluster: Cluster, jobs: Sequence[Job]) -> None:
        for outpost in self.values():
            if outpost.access_point == cluster.access_point and cluster.may_travel:
                outpost.add(jobs)

    def withdraw(self, job: Job, taken_by: str = "") -> None:
        for outpost in self.values():
            if outpost.withdraw(job) and outpost.name != taken_by:
                self._orders.append(RetractOrder(outpost.name, job.cluster.id, job.proc))

    def keep_back(self, job: Job, now: float) -> bool:
        """If a concurrency limit has run out since the job was offered, it is retracted until there is room."""
        if not self._limits.exhausted(draws := draws_of(job.ad, now)):
            return False
        for outpost in self.values():
            outpost.note_draws(job, draws)
        self.withdraw(job)
        self.add(job.cluster, [job])
        return True

    def on_offer(self, name: str, cluster: int, proc: int, serial: int) -> Job | None:
        job, outpost = self._queue.find(cluster, proc), self.get(name)
        offer = outpost.offers.get(job) if job and outpost else None
        return job if offer and serial in (0, offer[0]) else None

    def tend(self, now: float) -> None:
        for outpost in self.values():
            if now >= outpost.next_wake:
                outpost.tend(self._orders, now)

    def take_orders(self) -> list[Order]:
        orders, self._orders = self._orders, []
        return orders

    @property
    def next_wake(self) -> float:
        return min((outpost.next_wake for outpost in self.values()), default=math.inf)
