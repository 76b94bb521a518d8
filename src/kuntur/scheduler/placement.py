"""The open slots that fit a shape, the best first."""

from collections.abc import Iterator

from kuntur.classad import ClassAd, is_true
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.classes import SlotClass
from kuntur.scheduler.index import Indexes
from kuntur.scheduler.inventory import Berth, Inventory
from kuntur.scheduler.policy import Policy
from kuntur.scheduler.ranking import Place, Ranking
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.vocabulary import fingerprint

_FEW = 12
_VERDICTS_KEPT = 128
_RANKINGS_KEPT = 64


class Placer:
    def __init__(self, inventory: Inventory, policy: Policy) -> None:
        self._inventory = inventory
        self._policy = policy
        self._indexes = Indexes(inventory.vocabulary)
        self._rankings: dict[object, Ranking] = {}

    def agree(self, job: ClassAd, slot: ClassAd, budget: Budget, now: float) -> bool:
        """Whether each side accepts the other."""
        constraint = self._policy.slot_constraint
        return (
            is_true(budget.evaluate(job.get("Requirements"), job, slot, now) or False)
            and is_true(budget.evaluate(slot.get("Requirements"), slot, job, now) or False)
            and (constraint is None or is_true(budget.evaluate(constraint, slot, None, now) or False))
        )

    def places(self, shape: Shape, budget: Budget, now: float) -> Iterator[Place]:
        """The shape's lens must be up to date, and no slot may change while the result is read."""
        candidates = self._candidates(shape, budget, now)
        if len(candidates) > _FEW:
            return self._walk(shape, budget, now)
        fitting: list[Berth] = []
        for slot_class in list(candidates):
            if self._fits(shape, slot_class, budget, now):
                if len(fitting) + len(slot_class.members) > _FEW:
                    return self._walk(shape, budget, now)
                fitting += slot_class.members
        if not fitting:
            return iter(())
        place = self.ranking(shape).place
        return iter(sorted([place(berth, budget, now) for berth in fitting]))

    def _walk(self, shape: Shape, budget: Budget, now: float) -> Iterator[Place]:
        """Go down the ranking, so that a class is judged only when nothing better fits."""
        candidates, class_of = shape.candidates, shape.lens.class_of
        order = self.ranking(shape).order(budget, now)
        for place in order:
            slot_class = class_of[place[-1]]
            if slot_class in candidates and self._fits(shape, slot_class, budget, now):
                yield place
        budget.left -= len(order) / 10
        for slot_class in [slot_class for slot_class in candidates if not slot_class.members]:
            del candidates[slot_class]

    def _candidates(self, shape: Shape, budget: Budget, now: float) -> dict[SlotClass, bool]:
        opened = shape.lens.open
        if shape.seen != opened.stamp:
            fresh = None
            if not shape.seen and len(opened.items) > _FEW:
                fresh = self._indexes.narrow(shape.lens, shape.ad, budget, now)
            if fresh is None:
                fresh = opened.since(shape.seen)
            budget.left -= len(fresh) / 4
            candidates, verdicts = shape.candidates, shape.verdicts
            if len(candidates) > _FEW + 2 * len(opened.items):
                candidates = shape.candidates = {key: fits for key, fits in candidates.items() if key.members}
            for slot_class in fresh:
                verdict = verdicts.get(slot_class)
                if verdict is not False:
                    candidates[slot_class] = bool(verdict)
            shape.seen = opened.stamp
        return shape.candidates

    def _fits(self, shape: Shape, slot_class: SlotClass, budget: Budget, now: float) -> bool:
        if not slot_class.members:
            del shape.candidates[slot_class]
            return False
        if shape.candidates[slot_class]:
            return True
        budget.spend(10)
        slot = slot_class.sample.slot
        fits = self.agree(shape.ad, slot.ad, budget, now) and slot.propose(shape.ad, now) is not None
        if len(shape.verdicts) >= _VERDICTS_KEPT:
            shape.verdicts.clear()
        shape.verdicts[slot_class] = shape.candidates[slot_class] = fits
        if not fits:
            del shape.candidates[slot_class]
        return fits

    def ranking(self, shape: Shape) -> Ranking:
        inputs = shape.outline.rank_inputs
        if shape.ranking_key is None:
            names = tuple(sorted(inputs.of_job))
            shape.ranking_key = shape.key if inputs.opaque else (names, fingerprint(shape.ad, names))
        ranking = self._rankings.get(shape.ranking_key)
        if ranking is None:
            if len(self._rankings) >= _RANKINGS_KEPT:
                del self._rankings[next(iter(self._rankings))]
            ranking = self._rankings[shape.ranking_key] = Ranking(self._inventory, self._policy, shape.ad, inputs)
        return ranking

    def expire(self) -> None:
        """Forget the ranks that depend on the clock or on chance."""
        self._rankings = {key: ranking for key, ranking in self._rankings.items() if not ranking.is_volatile}
