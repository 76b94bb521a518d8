"""The order in which a job prefers the slots that fit it."""

from bisect import bisect_left, insort

from kuntur.classad import ClassAd, Value
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.inventory import Berth, Inventory
from kuntur.scheduler.policy import Policy
from kuntur.scheduler.vocabulary import Inputs, fingerprint
from kuntur.slots.machine import Slot

Ranks = tuple[float, float, float]
Place = tuple[float, float, float, float, float, str, int, Berth]
"""Lowest first: the three ranks negated, then the tie-break of free cores, free memory, machine and slot."""

_RANKS_KEPT = 1000


def as_rank(value: Value | None) -> float:
    return float(value) if isinstance(value, int | float) and value == value else 0.0


class Ranking:
    """Shared by all shapes that agree on what the three ranks read of the job."""

    def __init__(self, inventory: Inventory, policy: Policy, job: ClassAd, inputs: Inputs) -> None:
        self.is_volatile = inputs.clock or inputs.random
        self._policy = policy
        self._job = job
        self._names = None if inputs.random or inputs.opaque else tuple(inputs.of_slot)
        self._ranks: dict[tuple[object, ...], Ranks] = {}
        self._changes = inventory.changes
        self._seen = 0
        self._backlog: list[Berth] = []
        self._order: list[Place] = []
        self._places: dict[Berth, Place] = {}

    def place(self, berth: Berth, budget: Budget, now: float, slot: Slot | None = None) -> Place:
        """`slot` is the berth as it might be."""
        slot = slot or berth.slot
        ranks: Ranks | None
        if self._names is None:
            ranks = self.evaluate(slot.ad, budget, now)
        elif (ranks := self._ranks.get(key := fingerprint(slot.ad, self._names))) is None:
            if len(self._ranks) > _RANKS_KEPT:
                self._ranks.clear()
            ranks = self._ranks[key] = self.evaluate(slot.ad, budget, now)
        free = slot.free
        return (*ranks, free.get("Cpus", 0), free.get("Memory", 0), berth.machine.name, slot.spec.id, berth)

    def evaluate(self, slot: ClassAd, budget: Budget, now: float) -> Ranks:
        """Negated, so that the best sorts first."""
        job = self._job
        return (
            -as_rank(budget.evaluate(self._policy.pre_rank, slot, job, now)),
            -as_rank(budget.evaluate(job.get("Rank"), job, slot, now)),
            -as_rank(budget.evaluate(self._policy.post_rank, slot, job, now)),
        )

    def order(self, budget: Budget, now: float) -> list[Place]:
        """Every open slot, the best first."""
        order, backlog = self._order, self._backlog
        while backlog or self._seen != self._changes.stamp:
            if not backlog:
                backlog += self._changes.since(self._seen)
                self._seen = self._changes.stamp
                continue
            budget.spend(8 if backlog[-1].is_open else 1)
            berth = backlog.pop()
            if old := self._places.pop(berth, None):
                del order[bisect_left(order, old[:-1])]
            if berth.is_open:
                place = self._places[berth] = self.place(berth, budget, now)
                insort(order, place)
        return order
