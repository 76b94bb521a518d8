"""Indexes for clauses that compare something of the slot's with something of the job's.

An index only narrows the search. Whatever it lets through is still judged by the whole of both Requirements.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from kuntur.classad import ERROR, UNDEFINED, ClassAd, Expr, Value, conjuncts, reads
from kuntur.classad.nodes import Chain, ungrouped
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.classes import Lens, SlotClass
from kuntur.scheduler.vocabulary import Vocabulary

_MIRRORED = {"==": "==", "=?=": "=?=", "is": "is", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MOST_COMPARISONS = 16
_INDEXES_KEPT = 32
_NO_AD = ClassAd()


@dataclass(frozen=True, slots=True)
class Comparison:
    """`offered operator wanted`, where the first reads only the slot and the last only the job."""

    offered: Expr
    operator: str
    wanted: Expr


def comparison_in(clause: Expr, job: ClassAd) -> Comparison | None:
    return next((each for each in _readings(clause) if _has_sides_apart(each, job)), None)


@lru_cache(maxsize=256)
def _readings(requirements: Expr) -> list[Comparison]:
    """Each comparison, both ways round."""
    found = []
    for clause in conjuncts(requirements):
        node = ungrouped(clause.node)
        if isinstance(node, Chain) and len(node.rest) == 1 and (operator := node.rest[0][0]) in _MIRRORED:
            left, right = Expr(node.first), Expr(node.rest[0][1])
            found += [Comparison(left, operator, right), Comparison(right, _MIRRORED[operator], left)]
    return found[: 2 * _MOST_COMPARISONS]


def _has_sides_apart(comparison: Comparison, job: ClassAd) -> bool:
    offered = reads(job, [comparison.offered])
    if not offered.target or any(name in job for name in offered.own):
        return False
    wanted = reads(job, [comparison.wanted])
    return not (wanted.target or any(side.clock or side.random or side.opaque for side in (offered, wanted)))


def _key(value: Value | None) -> float | str | None:
    """Coarser than the language's own comparison, so that no match is missed."""
    if isinstance(value, str):
        return value.lower() if value.isascii() else None
    return float(value) if isinstance(value, int | float) and value == value else None


class _Index:
    def __init__(self, offered: Expr, generation: int) -> None:
        self.generation = generation
        self._offered = offered
        self._seen = 0
        self._backlog: list[SlotClass] = []
        self._known: set[SlotClass] = set()
        self._numbers: list[float] = []
        self._by_number: list[SlotClass] = []
        self._by_text: dict[str, list[SlotClass]] = {}
        self._unordered: list[SlotClass] = []

    def refresh(self, lens: Lens, budget: Budget, now: float) -> None:
        while self._backlog or self._seen != lens.open.stamp:
            if not self._backlog:
                self._backlog, self._seen = lens.open.since(self._seen), lens.open.stamp
                continue
            budget.spend(2)
            slot_class = self._backlog.pop()
            if slot_class.members and slot_class not in self._known:
                self._add(slot_class, budget.evaluate(self._offered, _NO_AD, slot_class.sample.slot.ad, now))

    def _add(self, slot_class: SlotClass, value: Value | None) -> None:
        self._known.add(slot_class)
        key = _key(value)
        if isinstance(key, str):
            self._by_text.setdefault(key, []).append(slot_class)
        elif key is not None:
            place = bisect_right(self._numbers, key)
            self._numbers.insert(place, key)
            self._by_number.insert(place, slot_class)
        elif value is not UNDEFINED and value is not ERROR:
            self._unordered.append(slot_class)

    def select(self, operator: str, key: float | str) -> list[SlotClass]:
        if isinstance(key, str):
            return self._by_text.get(key, []) + self._unordered
        low = 0 if operator[0] == "<" else bisect_left(self._numbers, key)
        high = None if operator[0] == ">" else bisect_right(self._numbers, key)
        return self._by_number[low:high] + self._unordered


class Indexes:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._of_lens: WeakKeyDictionary[Lens, dict[Expr, _Index]] = WeakKeyDictionary()

    def narrow(self, lens: Lens, job: ClassAd, budget: Budget, now: float) -> list[SlotClass] | None:
        """Classes that include every open one that meets the job's Requirements; None if no index helps."""
        requirements = job.get("Requirements")
        if not isinstance(requirements, Expr):
            return None
        fewest = None
        # Users' own clauses come first, and are the likeliest to rule classes out.
        for comparison in _readings(requirements):
            budget.left -= 8
            if not _has_sides_apart(comparison, job) or self._reads_expressions(comparison.offered):
                continue
            key = _key(budget.evaluate(comparison.wanted, job, None, now))
            if key is None or (isinstance(key, str) and comparison.operator[0] in "<>"):
                continue
            selected = self._index(lens, comparison.offered, budget, now).select(comparison.operator, key)
            if fewest is None or len(selected) < len(fewest):
                fewest = selected
            if len(fewest) <= 1:
                break
        return fewest

    def _reads_expressions(self, offered: Expr) -> bool:
        """A slot attribute that is an expression may read the job in turn."""
        return not self._vocabulary.expressions.keys().isdisjoint(reads(_NO_AD, [offered]).target)

    def _index(self, lens: Lens, offered: Expr, budget: Budget, now: float) -> _Index:
        indexes = self._of_lens.setdefault(lens, {})
        index = indexes.pop(offered, None)
        if index is None or index.generation != lens.generation:
            index = _Index(offered, lens.generation)
        indexes[offered] = index
        if len(indexes) > _INDEXES_KEPT:
            del indexes[next(iter(indexes))]
        index.refresh(lens, budget, now)
        return index
