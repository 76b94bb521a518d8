"""The DEFRAG knobs: which slot a site lets a wide job reserve, and how often."""

from kuntur.classad import Expr, is_true
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.prospects import prospect
from kuntur.scheduler.ranking import as_rank
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import State

_RECOUNT_SECONDS = 10.0


class Draining:
    def __init__(self, state: State) -> None:
        self._state = state
        self._not_before = 0.0

    def choose(self, shape: Shape, contested: Berth, budget: Budget, now: float) -> Berth | None:
        """Unless the site ranks them, the slot that is contested: jobs are ending there, so it should empty soon."""
        state, policy = self._state, self._state.policy
        if now < self._not_before or policy.drains_per_hour == 0 or not _holds(policy.drainable, contested, now):
            return None
        if 0 <= policy.most_draining <= sum(each.kind == "wide" for each in state.reservations.all()):
            return None
        if policy.most_whole >= 0 and self._count_whole(now) >= policy.most_whole:
            self._not_before = now + _RECOUNT_SECONDS
            return None
        if policy.drains_per_hour:
            self._not_before = now + 3600 / policy.drains_per_hour
        if policy.drain_rank is None:
            return contested
        free = [berth for berth in self._partitionable() if berth not in state.reservations.on_berth]
        ranks = {berth: as_rank(budget.evaluate(policy.drain_rank, berth.slot.ad, None, now)) for berth in free}
        for berth in sorted(free, key=lambda berth: (-ranks[berth], berth is not contested)):
            if _holds(policy.drainable, berth, now) and prospect(state.placer, shape, berth, budget, now):
                return berth
        return None

    def _partitionable(self) -> list[Berth]:
        return [berth for berth in self._state.inventory.all() if berth.slot.spec.is_partitionable]

    def _count_whole(self, now: float) -> int:
        is_whole = self._state.policy.whole_machine
        return sum(_holds(is_whole, berth, now) for berth in self._partitionable()) if is_whole else 0


def _holds(condition: Expr | None, berth: Berth, now: float) -> bool:
    return condition is None or is_true(condition.evaluate(berth.slot.ad, None, now))
