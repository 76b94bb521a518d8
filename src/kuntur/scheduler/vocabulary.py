"""Which attributes of a job and of a slot can bear on a decision."""

from collections.abc import Iterable
from dataclasses import dataclass

from kuntur.classad import ClassAd, Expr, Reads, reads

_NO_AD = ClassAd()
_SPARE_WATCHED = 2000
_TOLD_APART = frozenset({int, str, Expr, type(None)})
"""A value of one of these types is equal to none of another."""


@dataclass(slots=True)
class Inputs:
    """Lower-case names."""

    of_job: set[str]
    of_slot: set[str]
    clock: bool = False
    random: bool = False
    opaque: bool = False


class Vocabulary:
    """What each slot attribute that is an expression reads, on any slot that the pool has had."""

    def __init__(self) -> None:
        self.expressions: dict[str, Reads] = {}
        self.resources: set[str] = set()
        self.forget_decisions()

    def forget_decisions(self) -> None:
        """Only once no cache remains that rests on them."""
        self.watched = {"slotweight"}
        """Every slot attribute that some decision has read. A change to any other wakes nothing."""
        self.watches_all = False
        self._needed: int | None = None

    def is_overgrown(self) -> bool:
        """Jobs name what they like, and leave. Ask when all that wait are sorted: the first answer sets the measure."""
        if self._needed is None:
            self._needed = len(self.watched)
        return len(self.watched) > 2 * self._needed + _SPARE_WATCHED

    def learn(self, ad: ClassAd, names: Iterable[str]) -> bool:
        """Take in these attributes of a slot. True if what `trace` said before no longer holds."""
        is_outdated = False
        for name in names:
            value = ad.own.get(name)
            if isinstance(value, Expr | ClassAd) and self._widen(name, reads(_NO_AD, [_as_expr(value)])):
                is_outdated |= name in self.watched or self.watches_all
        return is_outdated

    def learn_resources(self, names: Iterable[str]) -> bool:
        known = len(self.resources)
        self.resources.update(name.lower() for name in names)
        return len(self.resources) > known

    def _widen(self, name: str, new: Reads) -> bool:
        old = self.expressions.get(name)
        if old:
            flags = (old.clock or new.clock, old.random or new.random, old.opaque or new.opaque)
            if new.own <= old.own and new.target <= old.target and flags == (old.clock, old.random, old.opaque):
                return False
            new = Reads(old.own | new.own, old.target | new.target, *flags)
        self.expressions[name] = new
        return True

    def trace(self, job: ClassAd, of_job: Iterable[Expr | str], of_slot: Iterable[Expr | str | None]) -> Inputs:
        """Follow references back and forth between the job and any slot."""
        inputs = Inputs(set(), set())
        for_job, for_slot = list(of_job), {subject for subject in of_slot if isinstance(subject, str)}
        slot_reads = [reads(_NO_AD, [subject]) for subject in of_slot if isinstance(subject, Expr)]
        while for_job or for_slot or slot_reads:
            if for_job:
                found = reads(job, for_job)
                _note_flags(inputs, found)
                inputs.of_job |= found.own
                for_slot |= found.target
            slot_reads += [self.expressions[name] for name in for_slot - inputs.of_slot if name in self.expressions]
            inputs.of_slot |= for_slot
            for found in slot_reads:
                _note_flags(inputs, found)
            for_slot = {name for found in slot_reads for name in found.own} - inputs.of_slot
            for_job = list({name for found in slot_reads for name in found.target} - inputs.of_job)
            slot_reads = []
        self.watched |= inputs.of_slot
        self.watches_all |= inputs.opaque
        return inputs


def _as_expr(value: Expr | ClassAd) -> Expr:
    return value if isinstance(value, Expr) else Expr(value.to_record())


def _note_flags(inputs: Inputs, found: Reads) -> None:
    inputs.clock |= found.clock
    inputs.random |= found.random
    inputs.opaque |= found.opaque


def fingerprint(ad: ClassAd, names: Iterable[str]) -> tuple[object, ...]:
    """Equal for two ads only if they agree on those attributes, in type as well: 1, 1.0 and true differ."""
    own, get = ad.own, ad.get
    return tuple(
        [
            value if type(value := own[name] if name in own else get(name)) in _TOLD_APART else (repr(value),)
            for name in names
        ]
    )
