"""The pool's slots, and the record of their changes that every cache follows."""

from collections.abc import Iterable

from kuntur.classad import ClassAd, parse
from kuntur.classad.wire import WireAd
from kuntur.scheduler.journal import Journal
from kuntur.scheduler.vocabulary import Vocabulary
from kuntur.slots.amounts import without_drift
from kuntur.slots.claim import Claim, SlotSpec
from kuntur.slots.machine import Machine, Slot

USUAL_WEIGHT = parse("Cpus")
_DEPARTED_KEPT = 1000


class Berth:
    """A static or partitionable slot. It keeps its identity when its machine sends a new layout."""

    __slots__ = ("emptied", "is_open", "is_present", "machine", "slot", "version", "weight")

    def __init__(self, machine: Machine, slot: Slot) -> None:
        self.machine = machine
        self.slot = slot
        self.is_present = True
        self.is_open = False
        """Some job could start in it now."""
        self.weight = 0.0
        """Of the whole slot."""
        self.version = 0
        """Counts the changes that do not come from claims."""
        self.emptied: Slot | None = None


class Inventory:
    def __init__(self, uses_weights: bool) -> None:
        self.machines: dict[str, Machine] = {}
        self.berths: dict[str, dict[int, Berth]] = {}
        self.changes: Journal[Berth] = Journal()
        self.vocabulary = Vocabulary()
        self.closed: dict[str, str] = {}
        """The machines that are given no jobs, each with the reason."""
        self.open_count = 0
        self.total_weight = 0.0
        self.is_outdated = False
        """Shapes and classes must be made anew."""
        self._uses_weights = uses_weights
        self._departed = 0
        self._dedicated: set[str] | None = None

    def dedicated_schedulers(self) -> set[str]:
        """In lower case."""
        if self._dedicated is None:
            self._dedicated = {berth.slot.ad.string("DedicatedScheduler").lower() for berth in self.all()} - {""}
        return self._dedicated

    def all(self) -> list[Berth]:
        return [berth for berths in self.berths.values() for berth in berths.values()]

    def find(self, machine: str, claim: Claim) -> Berth | None:
        berths = self.berths.get(machine)
        return berths.get(claim.slot) if berths else None

    def join(self, name: str, specs: Iterable[SlotSpec], now: float) -> Machine:
        if machine := self.machines.get(name):
            machine.replace(specs, now)
        else:
            machine = self.machines[name] = Machine(name, specs, now)
        former = self.berths.get(name, {})
        berths = self.berths[name] = {}
        for number, slot in machine.slots.items():
            berth = berths[number] = former.pop(number) if number in former else Berth(machine, slot)
            berth.slot, berth.emptied = slot, None
            berth.version += 1
            self.is_outdated |= self.vocabulary.learn(slot.ad, slot.ad.own)
            self.is_outdated |= self.vocabulary.learn_resources(slot.free)
            self._reweigh(berth, now)
            self.touch(berth)
        self._retire(former.values())
        if name in self.closed:
            self.close(name, self.closed[name])
        return machine

    def close(self, name: str, reason: str) -> None:
        """With no reason, open it again."""
        self.closed.pop(name, None)
        if reason:
            self.closed[name] = reason
        for berth in self.berths.get(name, {}).values():
            berth.slot.ad.pop("ClosedReason")
            if reason:
                berth.slot.ad["ClosedReason"] = reason
            berth.version += 1
            self.touch(berth)

    def leave(self, name: str) -> None:
        self.machines.pop(name, None)
        self._retire(self.berths.pop(name, {}).values())

    def _retire(self, berths: Iterable[Berth]) -> None:
        self._dedicated = None
        for berth in berths:
            berth.is_present = False
            self.total_weight = without_drift(self.total_weight - berth.weight)
            self._departed += 1
            self.touch(berth)
        self.is_outdated |= self._departed > _DEPARTED_KEPT + len(self.changes.items) / 2

    def forget_departed(self) -> None:
        """Only once no cache remains that may hold them."""
        for berth in [berth for berth in self.changes.items if not berth.is_present]:
            del self.changes.items[berth]
        self._departed = 0
        self.is_outdated = False

    def set_attributes(self, name: str, slot: int, attributes: WireAd, now: float) -> bool:
        """True if a decision may turn on the change."""
        if name not in self.machines:
            return False
        self.machines[name].set_attributes(slot, attributes)
        names = [attribute.lower() for attribute in attributes]
        vocabulary, berths = self.vocabulary, self.berths[name]
        matters = vocabulary.watches_all or not vocabulary.watched.isdisjoint(names)
        for berth in berths.values() if slot == 0 else [berths[slot]] if slot in berths else []:
            self.is_outdated |= vocabulary.learn(berth.slot.ad, names)
            berth.emptied = None
            if matters:
                berth.version += 1
                self._reweigh(berth, now)
                self.touch(berth)
        if "dedicatedscheduler" in names:
            self._dedicated = None
        return matters

    def claims_changed(self, berth: Berth) -> None:
        if "totalcpubusy" in self.vocabulary.watched or self.vocabulary.watches_all:
            for sibling in self.berths[berth.machine.name].values():
                if sibling.is_open and sibling is not berth:
                    self.changes.touch(sibling)
        self.touch(berth)

    def touch(self, berth: Berth) -> None:
        slot = berth.slot
        has_room = slot.free.get("Cpus", 1) > 0 if slot.spec.is_partitionable else not slot.claims
        is_open = has_room and berth.is_present and berth.machine.name not in self.closed
        if is_open or berth.is_open:
            self.open_count += is_open - berth.is_open
            berth.is_open = is_open
            self.changes.touch(berth)

    def set_uses_weights(self, uses_weights: bool, now: float) -> None:
        self._uses_weights = uses_weights
        for berth in self.all():
            self._reweigh(berth, now)

    def _reweigh(self, berth: Berth, now: float) -> None:
        spec = berth.slot.spec
        if spec.is_partitionable and not self._uses_weights:
            weight = float(spec.resources.get("Cpus", 1))
        else:
            weight = self.weigh(berth, spec.resources, now)
        self.total_weight = without_drift(self.total_weight + weight - berth.weight)
        berth.weight = weight

    def weigh(self, berth: Berth | None, resources: dict[str, int | float], now: float) -> float:
        """What a claim of that size counts for in usage."""
        if not self._uses_weights:
            return 1.0
        cpus = float(resources.get("Cpus", 1))
        formula = berth and berth.slot.ad.own.get("slotweight")
        if berth is None or formula is None or formula == USUAL_WEIGHT:
            return cpus
        weight = ClassAd({**dict.fromkeys(berth.slot.free, 0), **resources}, berth.slot.ad).number(
            "SlotWeight", -1, now=now
        )
        return weight if 0 <= weight < float("inf") else cpus
