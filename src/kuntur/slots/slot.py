"""One static or partitionable slot: what is left of it, and who holds the rest."""

import copy
import heapq
import math

import msgspec

from kuntur.classad import ClassAd, Expr, is_true, parse
from kuntur.classad.wire import WireAd
from kuntur.slots.amounts import without_drift
from kuntur.slots.claim import Claim, SlotSpec

CLAIM_ATTRIBUTES = frozenset(
    {"cpus", "memory", "disk", "gpus", "availablegpus", "numdynamicslots", "totalcpubusy"}
    | {"state", "activity", "enteredcurrentstate", "enteredcurrentactivity"}
)
"""What a claim can change in a slot's live ad, besides its custom resources."""

_QUANTA = {"Cpus": 1, "Memory": 128, "Disk": 1024}


def unit_attribute(resource: str, unit: str) -> str:
    """The attribute that holds the properties of one named unit, such as GPUs_GPU_6a96bd13."""
    return f"{resource}_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in unit)


class Tenancy(msgspec.Struct, eq=False, gc=False):
    """A claim in use, and the job that has it now."""

    claim: Claim
    job_ad: ClassAd
    claimed_at: float
    job_since: float
    attributes: WireAd | None = None


class Slot:
    def __init__(self, spec: SlotSpec, machine_name: str, shared: ClassAd, now: float) -> None:
        self.spec = spec
        self.ad = ClassAd.from_wire(spec.ad, parent=shared)
        self.name = self.ad.string("Name") or f"slot{spec.id}@{machine_name}"
        self.free = dict(spec.resources)
        self.claims: dict[int, Tenancy] = {}
        """By claim number."""
        self._free_units = {name: list(units) for name, units in spec.units.items()}
        self._described = [
            name
            for name, units in spec.units.items()
            if units and all(unit_attribute(name, unit) in self.ad for unit in units)
        ]
        self._requests = [(name, f"Request{name}", self.ad.get(f"ModifyRequest{name}")) for name in spec.resources]
        self._resting = {"State": self.ad.string("State", "Unclaimed"), "Activity": self.ad.string("Activity", "Idle")}
        self._freed_numbers: list[int] = []
        self._next_number = 1
        self.ad.update({"Name": self.name, "SlotID": spec.id, **spec.resources})
        self._show_state(self._resting, self.ad.number("EnteredCurrentState", now))
        self._show_units()
        if spec.is_partitionable:
            self.ad.update({"PartitionableSlot": True, "SlotType": "Partitionable", "NumDynamicSlots": 0})
        else:
            self.ad["SlotType"] = "Static"

    def copy(self) -> "Slot":
        """A twin on which claims can be tried out."""
        twin = copy.copy(self)
        twin.ad, twin.free, twin.claims = self.ad.copy(), dict(self.free), dict(self.claims)
        twin._free_units = {name: list(units) for name, units in self._free_units.items()}
        twin._freed_numbers = list(self._freed_numbers)
        return twin

    def set_attributes(self, wire: WireAd) -> None:
        """State and Activity are those of the slot at rest: a claimed static slot stays Claimed."""
        if "State" in wire or "Activity" in wire:
            self._resting = {name: str(wire.get(name, value)) for name, value in self._resting.items()}
        if self.claims and not self.spec.is_partitionable:
            wire = {name: value for name, value in wire.items() if name.lower() not in CLAIM_ATTRIBUTES}
        self.ad.update_wire(wire)

    def propose(self, job_ad: ClassAd, now: float) -> Claim | None:
        """The claim that the job would get, or None if it does not fit. Requirements are the caller's to check."""
        spec = self.spec
        if self.claims and not spec.is_partitionable:
            return None
        resources: dict[str, int | float] = {}
        units: dict[str, list[str]] = {}
        for name, request, modifier in self._requests:
            wanted = job_ad.number(request, 1.0 if name in _QUANTA else 0.0, target=self.ad, now=now)
            free = self.free[name]
            if not wanted <= free or (name in _QUANTA and free <= 0):
                return None
            if name in self._free_units and wanted > 0:
                units[name] = self._suitable_units(name, job_ad, now)[: math.ceil(wanted)]
                if len(units[name]) < wanted:
                    return None
                resources[name] = len(units[name])
            elif wanted > 0 or name in _QUANTA:
                # What fits before it is rounded up gets all that is left.
                resources[name] = min(self._round_up(name, wanted, modifier, job_ad, now), free)
        if not spec.is_partitionable:
            return Claim(spec.id, 0, spec.resources, spec.units)
        return Claim(spec.id, self._lowest_free_number(), resources, units)

    def has_room_for(self, claim: Claim) -> bool:
        if claim.number in self.claims or bool(claim.number) != self.spec.is_partitionable:
            return False
        if self.claims and not self.spec.is_partitionable:
            return False
        return all(amount <= self.free.get(name, 0) for name, amount in claim.resources.items()) and all(
            unit in self._free_units.get(name, ()) for name, units in claim.units.items() for unit in units
        )

    def add(self, tenancy: Tenancy) -> None:
        claim = tenancy.claim
        self.claims[claim.number] = tenancy
        for name, units in claim.units.items():
            left = self._free_units.get(name, [])
            for unit in units:
                if unit in left:
                    left.remove(unit)
        self._account(claim, -1)
        if not self.spec.is_partitionable:
            self._show_state({"State": "Claimed", "Activity": "Busy"}, tenancy.claimed_at)

    def remove(self, number: int, now: float) -> Tenancy:
        tenancy = self.claims.pop(number)
        for name, units in tenancy.claim.units.items():
            if order := self.spec.units.get(name):
                self._free_units[name] += [unit for unit in units if unit in order]
                self._free_units[name].sort(key=order.index)
        self._account(tenancy.claim, 1)
        if 0 < number < self._next_number and number not in self._freed_numbers[:1]:
            heapq.heappush(self._freed_numbers, number)
        if not self.spec.is_partitionable and not self.claims:
            self._show_state(self._resting, now)
        return tenancy

    def _account(self, claim: Claim, sign: int) -> None:
        free = self.free
        shown: dict[str, float] = {"NumDynamicSlots": len(self.claims)}
        for name, amount in claim.resources.items():
            if name in free:
                free[name] = left = without_drift(free[name] + sign * amount, 9)
                shown[name] = left if left >= 0 else 0
        if self.spec.is_partitionable:
            self.ad.update(shown)
            if claim.units:
                self._show_units()
        freed = self._freed_numbers
        while freed and freed[0] in self.claims:
            heapq.heappop(freed)

    def _show_state(self, state: dict[str, str], since: float) -> None:
        self.ad.update({**state, "EnteredCurrentState": int(since), "EnteredCurrentActivity": int(since)})

    def _show_units(self) -> None:
        for name in self._described:
            self.ad[f"Available{name}"] = unit_list(name, self._free_units[name])

    def _lowest_free_number(self) -> int:
        if self._freed_numbers:
            return self._freed_numbers[0]
        while self._next_number in self.claims:
            self._next_number += 1
        return self._next_number

    def _round_up(self, name: str, wanted: float, modifier: object, job_ad: ClassAd, now: float) -> int | float:
        if modifier is not None:
            value = modifier.evaluate(job_ad, self.ad, now) if isinstance(modifier, Expr) else modifier
            if isinstance(value, int | float) and 0 <= value < math.inf:
                return math.ceil(value)
        if quantum := _QUANTA.get(name):
            return math.ceil(max(wanted, 1) / quantum) * quantum
        return int(wanted) if wanted == int(wanted) else wanted

    def _suitable_units(self, name: str, job_ad: ClassAd, now: float) -> list[str]:
        required = job_ad.get(f"Require{name}")
        if not isinstance(required, Expr):
            return self._free_units[name]
        suitable = []
        for unit in self._free_units[name]:
            properties = self.ad.evaluate(unit_attribute(name, unit))
            scope = ClassAd(dict(properties.items()) if isinstance(properties, ClassAd) else {}, parent=job_ad)
            if is_true(required.evaluate(scope, self.ad, now)):
                suitable.append(unit)
        return suitable


def unit_list(resource: str, units: list[str]) -> Expr:
    """The value of AvailableGPUs and its kin: a list that refers to each unit's properties."""
    return parse("{" + ",".join(unit_attribute(resource, unit) for unit in units) + "}")
