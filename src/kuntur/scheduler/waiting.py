"""The idle jobs: taking them in, sorting them into shapes and lanes, and letting them go."""

import heapq
from collections.abc import Callable, Sequence
from operator import attrgetter

from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.queue.job import Job
from kuntur.scheduler.accounts import Account, Accountant
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.classes import Lens, WideLens
from kuntur.scheduler.inventory import Inventory
from kuntur.scheduler.lanes import Lane
from kuntur.scheduler.limits import parse_draws
from kuntur.scheduler.outlines import Outlines
from kuntur.scheduler.policy import Policy
from kuntur.scheduler.shapes import Batch, Outline, Part, Shape, order_of
from kuntur.scheduler.vocabulary import fingerprint

_IDLE_LENSES_KEPT = 16
_LANES_APART = 8
"""Each start brings every lane of its submitter up to date, so their further shapes share one."""
_JOBS_SORTED_AT_ONCE = 100
_IN_A_GANG = object()


class Waiting:
    def __init__(
        self, inventory: Inventory, accountant: Accountant, policy: Policy, on_arrival: Callable[[Shape, Batch], None]
    ) -> None:
        self.lanes: dict[Account, dict[Lens, Lane]] = {}
        self.lenses: dict[object, Lens] = {}
        self.unsorted: dict[str, list[tuple[int, int, Batch]]] = {}
        """By owner, each a heap, so that the jobs that would start first are read first."""
        self._shapes: dict[object, Shape] = {}
        self._inventory = inventory
        self._accountant = accountant
        self._outlines = Outlines(inventory.vocabulary, policy)
        self._on_arrival = on_arrival

    def add(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.place is not None:
                self.remove(job)
        if jobs and jobs[0].cluster.universe == PARALLEL_UNIVERSE:
            self._assemble(jobs)
            return
        for part in ([job for job in jobs if job.is_pristine], [job for job in jobs if not job.is_pristine]):
            if part:
                part.sort(key=attrgetter("proc"), reverse=True)
                part.sort(key=attrgetter("priority"))
                self._enqueue(Batch(part))

    def _assemble(self, jobs: Sequence[Job]) -> None:
        """Once all the jobs of a parallel cluster wait, the first stands for them."""
        for job in jobs:
            job.place = _IN_A_GANG
        fellows = list(jobs[0].cluster.jobs.values())
        if all(job.place is _IN_A_GANG for job in fellows):
            self._enqueue(Batch(fellows[:1]))

    def _enqueue(self, batch: Batch) -> None:
        batch.shape = None
        first = batch.first()
        heapq.heappush(self.unsorted.setdefault(first.cluster.owner, []), (order_of(first), batch.serial, batch))

    def remove(self, job: Job) -> None:
        if job.place is _IN_A_GANG:
            job.place = None
            first = next(iter(job.cluster.jobs.values()), job)
            if isinstance(first.place, Batch):
                self.remove(first)
                first.place = _IN_A_GANG
            return
        batch: Batch = job.place
        batch.remove(job)
        if shape := batch.shape:
            shape.count -= 1
            shape.account.idle -= 1
            shape.tidy()
            self._list(shape)

    def start_over(self, policy: Policy) -> None:
        """The policy may now read other attributes, so every job is sorted again."""
        for shape in self._shapes.values():
            shape.account.idle, shape.order = 0, None
            for batch in shape.take_batches():
                self._enqueue(batch)
        self._shapes, self.lanes, self.lenses = {}, {}, {}
        self._outlines = Outlines(self._inventory.vocabulary, policy)

    def sort(self, budget: Budget, now: float) -> None:
        """Sort jobs into shapes, for each owner in turn, while the budget lasts."""
        while self.unsorted and not budget.is_spent():
            owner = next(iter(self.unsorted))
            heap = self.unsorted.pop(owner)
            batch = heapq.heappop(heap)[2]
            if heap:
                self.unsorted[owner] = heap
            if batch.count:
                self._sort_batch(batch, budget, now)

    def _sort_batch(self, batch: Batch, budget: Budget, now: float) -> None:
        first = batch.first()
        shape = self.shape_of(first, budget, now)
        names, lens = shape.outline.names, shape.lens
        if batch.count == 1 or (batch.is_pristine and names and first.cluster.varying.isdisjoint(names)):
            self._join(shape, batch)
            return
        parts: dict[Shape, list[Job]] = {}
        for _ in range(min(batch.count, _JOBS_SORTED_AT_ONCE)):
            job = batch.first()
            if job is not first:
                shape = self.shape_of(job, budget, now)
            self._shapes[shape.key] = shape
            parts.setdefault(shape, []).append(job)
            batch.remove(job)
            if budget.is_spent() or shape.lens is not lens:  # A new lane must count before the next is chosen.
                break
        for shape, jobs in parts.items():
            self._join(shape, Batch(jobs[::-1]))
        if batch.count:
            self._enqueue(batch)

    def shape_of(self, job: Job, budget: Budget, now: float) -> Shape:
        """A shape that has jobs, or a new one that is kept nowhere yet."""
        if job.cluster.universe != PARALLEL_UNIVERSE:
            return self._plain_shape(job, budget, now)
        parts = []
        for index, fellow in enumerate(job.cluster.jobs.values()):
            shape = self._plain_shape(fellow, budget, now)
            draws = parse_draws(shape.ad.string("ConcurrencyLimits", now=now))
            parts.append(Part(index, shape, max(1, shape.ad.integer("MinHosts", 1, now=now)), draws))
        key, first = tuple((part.shape.key, part.nodes) for part in parts), parts[0].shape
        # The gang is woken through this lens, so it must be one that follows the clock if any part reads it.
        lens = next((part.shape.lens for part in parts if part.shape.lens.is_volatile), first.lens)
        gang = self._shapes.get(key) or Shape(key, first.account, first.access_point, first.ad, first.outline, lens)
        gang.parts = gang.parts or parts
        return gang

    def _plain_shape(self, job: Job, budget: Budget, now: float) -> Shape:
        ad = job.ad
        outline = self._outlines.of(ad, budget)
        account = self._accountant.of_job(ad, job.cluster, now)
        at = job.cluster.access_point
        key = object() if outline.names is None else (account, at, outline.names, fingerprint(ad, outline.names))
        budget.left -= 30
        return self._shapes.get(key) or Shape(key, account, at, ad.copy(), outline, self._lens(outline, account))

    def _lens(self, outline: Outline, account: Account) -> Lens:
        key, lanes = (outline.slot_names, outline.is_volatile), self.lanes.get(account, {})
        if outline.slot_names and len(lanes) >= _LANES_APART and self.lenses.get(key) not in lanes:
            wide = self.lenses.get((account, outline.is_volatile))
            if not isinstance(wide, WideLens):
                wide = self.lenses[account, outline.is_volatile] = WideLens(self._inventory, outline.is_volatile)
            wide.widen(outline.slot_names)
            return wide
        if key not in self.lenses:
            self.lenses[key] = Lens(self._inventory, *key)
        return self.lenses[key]

    def reads_clock(self) -> bool:
        volatile = [lens for lens in self.lenses.values() if lens.is_volatile]
        return any(lens in lanes for lens in volatile for lanes in self.lanes.values())

    def forget_idle_lenses(self) -> None:
        if len(self.lenses) > _IDLE_LENSES_KEPT:
            used = {lens for lanes in self.lanes.values() for lens in lanes}
            for key in [key for key, lens in self.lenses.items() if lens not in used][:-_IDLE_LENSES_KEPT]:
                del self.lenses[key]

    def _join(self, shape: Shape, batch: Batch) -> None:
        self._shapes[shape.key] = shape
        shape.add(batch)
        shape.account.idle += batch.count
        self._list(shape)
        self._on_arrival(shape, batch)

    def _list(self, shape: Shape) -> None:
        """Put the shape where its first job belongs in its lane, or drop it if it has none."""
        order = order_of(shape.first()) if shape.count else None
        if order == shape.order:
            return
        lanes = self.lanes.get(shape.account) or self.lanes.setdefault(shape.account, {})
        lane = lanes.get(shape.lens) or lanes.setdefault(shape.lens, Lane(shape.lens))
        if shape.order is not None:
            lane.remove(shape.order)
        shape.order = order
        if order is not None:
            lane.add(shape, order)
            return
        del self._shapes[shape.key]
        if not lane.orders:
            del lanes[shape.lens]
            if not lanes:
                del self.lanes[shape.account]

    def shapes_of(self, account: Account, most: int) -> list[Shape]:
        """Its first shapes, in order."""
        lanes = self.lanes.get(account, {}).values()
        listed = {order: lane.shapes[order] for lane in lanes for order in lane.orders[:most]}
        return [listed[order] for order in sorted(listed)[:most]]
