"""What the slots advertise: the config's attributes, with those of sensors, probes and the machine's state on top."""

from typing import NamedTuple

import msgspec

from kuntur.classad import ClassAd, Expr, is_true, reads
from kuntur.classad.wire import WireAd, to_wire
from kuntur.slots import policy
from kuntur.slots.claim import SlotSpec
from kuntur.slots.machine import Machine

_DECIDING = ("Start", "IsOwner", "Rank", "MaxJobRetirementTime", *policy.EXPRESSIONS)
_ALL = 0


class Reading(NamedTuple):
    """One ad that a probe printed, for the slots for which `constraint` holds, or for all."""

    attributes: WireAd
    constraint: Expr | None = None


class Failure(NamedTuple):
    """A probe that hung or crashed: why, and the lower-case names of the attributes that it used to give."""

    probe: str
    reason: str
    names: frozenset[str]


class Board:
    """Keeps the worker's `Machine` current, and says what the manager's copy has yet to hear."""

    def __init__(self, machine: Machine) -> None:
        self.sensors: WireAd = {}
        self.readings: list[Reading] = []
        self.failures: list[Failure] = []
        self.state: WireAd = {}
        """Set while the machine drains or shuts down."""
        self.shared_names: list[str] = []
        """Attributes that every slot shows of every other, as slot2_State."""
        self.latches: dict[str, Expr] = {}
        self.policy_reads: frozenset[str] = frozenset()
        self._machine = machine
        self._base: list[SlotSpec] = []
        self._layers: dict[int, WireAd] = {_ALL: {}}
        self._latched: WireAd = {}
        self._is_new = True

    def lay_out(self, specs: list[SlotSpec], now: float) -> None:
        self._base, self._is_new = specs, True
        self._layers = {_ALL: self._layers[_ALL]}
        self._machine.replace(self.specs(), now)
        alike = {tuple(spec.ad.get(name) for name in _DECIDING): spec.id for spec in specs}
        ads = [self._machine.slots[id].ad for id in alike.values()]
        self.policy_reads = frozenset().union(*(reads(ad, [*_DECIDING, *self.latches.values()]).own for ad in ads))

    def specs(self) -> list[SlotSpec]:
        return [msgspec.structs.replace(spec, ad=self._with_layers(spec)) for spec in self._base]

    def refresh(self, now: float) -> list[SlotSpec] | dict[int, WireAd]:
        """All the slots anew, if an attribute has gone; otherwise what changed in each slot, 0 standing for all."""
        changes: dict[int, WireAd] = {}
        for _ in range(2):  # Verdicts read the slots' ads, so the second pass sees what the first has put there.
            if not self._adopt(self._compose(now), changes, now):
                break
        is_new, self._is_new = self._is_new, False
        return self.specs() if is_new else changes

    def _with_layers(self, spec: SlotSpec) -> WireAd:
        return spec.ad | self._layers[_ALL] | self._layers.get(spec.id, {})

    def _compose(self, now: float) -> dict[int, WireAd]:
        common: WireAd = {**self.sensors, **self._latch(now), "State": "Unclaimed", "Activity": "Idle"}
        for reading in self.readings:
            common |= {} if reading.constraint else reading.attributes
        common["FailedProbes"] = ",".join(failure.probe for failure in self.failures)
        layers = {_ALL: common | self._of_all_slots(now) | self.state}
        selective = [(reading.constraint, reading.attributes) for reading in self.readings if reading.constraint]
        for id, slot in self._machine.slots.items():
            own: WireAd = {}
            for constraint, attributes in selective:
                own |= attributes if is_true(constraint.evaluate(slot.ad, None, now)) else {}
            if not self.state and slot.ad.get("IsOwner"):
                own["State"] = "Owner" if slot.ad.boolean("IsOwner", now=now) else "Unclaimed"
            if self.failures and (reason := self._closed_by_probe(slot.ad, now)):
                own |= {"Requirements": False, "ClosedReason": reason}
            if own:
                layers[id] = own
        return layers

    def _closed_by_probe(self, ad: ClassAd, now: float) -> str:
        needed = reads(ad, ["Start"]).own
        for failure in self.failures:
            # Of a probe that never answered, only a START that cannot be true tells that it is needed.
            if needed & failure.names or (not failure.names and ad.evaluate("Start", None, now) is False):
                return f"The probe {failure.probe} {failure.reason}, and START depends on it."
        return ""

    def _of_all_slots(self, now: float) -> WireAd:
        shared: WireAd = {}
        for id, slot in self._machine.slots.items() if self.shared_names else ():
            ad = self._machine.claim_ad(slot.claims[0].claim, now) if 0 in slot.claims else slot.ad
            shared |= {f"slot{id}_{name}": to_wire(ad.evaluate(name, None, now)) for name in self.shared_names}
        return shared

    def _latch(self, now: float) -> WireAd:
        """The value of each watched expression, and since when it has had that value."""
        ad = next((slot.ad for slot in self._machine.slots.values()), None)
        latched: WireAd = {}
        for name, expression in self.latches.items():
            result = expression.evaluate(ad, None, now)
            value = latched[f"{name}Value"] = int(result) if isinstance(result, bool) else to_wire(result)
            is_same = self._latched.get(f"{name}Value") == value
            latched[f"{name}Time"] = self._latched[f"{name}Time"] if is_same else int(now)
        self._latched = latched
        return latched

    def _adopt(self, layers: dict[int, WireAd], changes: dict[int, WireAd], now: float) -> bool:
        before, self._layers = self._layers, layers
        if any(layer.keys() - layers.get(id, {}).keys() for id, layer in before.items()):
            self._machine.replace(self.specs(), now)
            self._is_new = True
            return True
        of_all: WireAd = {}
        for id, layer in layers.items():
            old = before.get(id, {})
            changed = {
                name: value for name, value in layer.items() if name in of_all or not _same(old.get(name), value)
            }
            if "State" in changed:
                changed["EnteredCurrentState"] = int(now)
            if "State" in changed or "Activity" in changed:
                changed["EnteredCurrentActivity"] = int(now)
            if changed:
                of_all = changed if id == _ALL else of_all
                self._machine.set_attributes(id, changed)
                changes.setdefault(id, {}).update(changed)
        return layers != before


def _same(one: object, other: object) -> bool:
    return one == other and type(one) is type(other)
