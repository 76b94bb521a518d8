"""A machine's slots and claims. The manager matches against its copy, and the worker checks with its own."""

from collections.abc import Iterable, Iterator

from kuntur.classad import UNDEFINED, ClassAd, parse
from kuntur.classad.wire import WireAd
from kuntur.slots.amounts import without_drift
from kuntur.slots.claim import Claim, SlotSpec
from kuntur.slots.slot import Slot, Tenancy, unit_list

__all__ = ["Machine", "Slot", "Tenancy"]

_FROM_JOB = {
    "RemoteUser": "User",
    "RemoteOwner": "User",
    "AccountingGroup": "AccountingGroup",
    "RemoteGroup": "AcctGroup",
    "GlobalJobId": "GlobalJobId",
    "ConcurrencyLimits": "ConcurrencyLimits",
    "JobUniverse": "JobUniverse",
    "NiceUser": "NiceUser",
    "ImageSize": "ImageSize",
    "ExecutableSize": "ExecutableSize",
}
_JOB_RUN_TIME = parse("time() - JobStart - (TotalJobSuspendTime ?: 0)")
_CLAIM_RUN_TIME = parse("time() - EnteredCurrentState")
_OF_CHILDREN = (
    *("Name", "State", "Activity", "EnteredCurrentState"),
    *("RemoteUser", "RemoteOwner", "AccountingGroup", "CurrentRank"),
)


class Machine:
    def __init__(self, name: str, specs: Iterable[SlotSpec], now: float) -> None:
        self.name = name
        self.slots: dict[int, Slot] = {}
        self.cpu_busy: int | float = 0
        self._shared = ClassAd({"TotalCpuBusy": 0})  # Every slot's parent, so that one write reaches them all.
        self._homes: dict[int, Slot] = {}  # Also the slots that a new layout dropped while they had claims.
        self.replace(specs, now)

    def replace(self, specs: Iterable[SlotSpec], now: float) -> None:
        """Take a new layout or new attributes. Claims stay, and every `Slot` object is new."""
        self.slots = {spec.id: Slot(spec, self.name, self._shared, now) for spec in specs}
        dropped = {}
        for number, old in self._homes.items():
            if new := self.slots.get(number):
                for tenancy in old.claims.values():
                    new.add(tenancy)
                if new.ad.get("State") == old.ad.get("State"):
                    new.ad["EnteredCurrentState"] = old.ad.integer("EnteredCurrentState")
                    if new.ad.get("Activity") == old.ad.get("Activity"):
                        new.ad["EnteredCurrentActivity"] = old.ad.integer("EnteredCurrentActivity")
            elif old.claims:
                dropped[number] = old
        self._homes = self.slots | dropped

    def set_attributes(self, slot: int, wire: WireAd) -> None:
        """Set attributes in one slot or, with 0, in all."""
        if slot == 0:
            for each in self.slots.values():
                each.set_attributes(wire)
        elif slot in self.slots:
            self.slots[slot].set_attributes(wire)

    def occupy(self, claim: Claim, job_ad: ClassAd, now: float) -> None:
        """Give `claim` to a job, whether it fits or not. A claim in use passes to that job."""
        slot = self._homes.get(claim.slot)
        if slot is None:
            spec = SlotSpec(claim.slot, {}, claim.resources, is_partitionable=bool(claim.number))
            slot = self._homes[claim.slot] = Slot(spec, self.name, self._shared, now)
        held = slot.claims.get(claim.number)
        if held and held.claim == claim:
            slot.claims[claim.number] = Tenancy(claim, job_ad, held.claimed_at, now)
            return
        if held:
            self._count_busy(slot.remove(claim.number, now).claim, -1)
        slot.add(Tenancy(claim, job_ad, now, now))
        self._count_busy(claim, 1)

    def release(self, claim: Claim, now: float) -> None:
        """Does nothing for a claim that is not in use."""
        slot = self._homes.get(claim.slot)
        if slot and claim.number in slot.claims:
            self._count_busy(slot.remove(claim.number, now).claim, -1)

    def tenancy(self, claim: Claim) -> Tenancy | None:
        slot = self._homes.get(claim.slot)
        return slot.claims.get(claim.number) if slot else None

    def set_claim_attributes(self, claim: Claim, wire: WireAd) -> None:
        """They last until the claim is released or passes to another job."""
        if tenancy := self.tenancy(claim):
            tenancy.attributes = (tenancy.attributes or {}) | wire

    def slot_name(self, claim: Claim) -> str:
        slot = self._homes.get(claim.slot)
        name = slot.name if slot else f"slot{claim.slot}@{self.name}"
        return name.replace("@", f"_{claim.number}@", 1) if claim.number else name

    def claim_ad(self, claim: Claim, now: float | None = None) -> ClassAd:
        """The ad of the static or dynamic slot of `claim`; with its job's attributes if the claim is in use."""
        slot = self._homes[claim.slot]
        ad = slot.ad.copy()
        if claim.number:
            self._carve(ad, slot, claim)
        for name, units in claim.units.items():
            ad[f"Assigned{name}"] = ",".join(units)
        if tenancy := slot.claims.get(claim.number):
            _show_tenant(ad, tenancy, now)
        return ad

    def ads(self) -> Iterator[ClassAd]:
        """All that condor_status shows: each slot, followed by its dynamic slots."""
        for number, slot in list(self._homes.items()):
            claimed = [self.claim_ad(slot.claims[claim].claim) for claim in sorted(slot.claims)]
            if number in self.slots and slot.spec.is_partitionable:
                yield _with_children(slot, claimed)
            elif number in self.slots and not claimed:
                yield slot.ad.copy()
            yield from claimed

    def _count_busy(self, claim: Claim, sign: int) -> None:
        self.cpu_busy = without_drift(self.cpu_busy + sign * claim.resources.get("Cpus", 0), 9)
        self._shared["TotalCpuBusy"] = self.cpu_busy

    def _carve(self, ad: ClassAd, slot: Slot, claim: Claim) -> None:
        ad.pop("PartitionableSlot")
        ad.pop("NumDynamicSlots")
        ad.update({"Name": self.slot_name(claim), "SlotType": "Dynamic", "DynamicSlot": True, "DSlotId": claim.number})
        ad["SlotTypeID"] = -ad.integer("SlotTypeID", 1)
        for name in slot.spec.resources:
            ad[name] = ad[f"TotalSlot{name}"] = claim.resources.get(name, 0)
        for name in slot.spec.units:
            ad.pop(f"Assigned{name}")
            if f"Available{name}" in ad:
                ad[f"Available{name}"] = unit_list(name, claim.units.get(name, []))


def _show_tenant(ad: ClassAd, tenancy: Tenancy, now: float | None) -> None:
    job_ad = tenancy.job_ad
    for name, source in _FROM_JOB.items():
        if (value := job_ad.get(source)) is not None:
            ad[name] = value
    for name in ad.string("StartdJobAttrs").split():
        if (value := job_ad.get(name)) is not None:
            ad[name] = value
    ad["State"] = "Claimed"
    ad["Activity"] = "Busy"
    ad["EnteredCurrentState"] = int(tenancy.claimed_at)
    ad["EnteredCurrentActivity"] = ad["JobStart"] = int(tenancy.job_since)
    ad["TotalJobRunTime"], ad["TotalClaimRunTime"] = _JOB_RUN_TIME, _CLAIM_RUN_TIME
    ad["JobId"] = f"{job_ad.integer('ClusterId')}.{job_ad.integer('ProcId')}"
    ad["ClientMachine"] = job_ad.string("GlobalJobId").partition("#")[0]
    ad["CurrentRank"] = float(ad.number("Rank", 0.0, target=job_ad, now=now))
    ad.update_wire(tenancy.attributes or {})


def _with_children(slot: Slot, children: list[ClassAd]) -> ClassAd:
    ad = slot.ad.copy()
    for name in (*slot.spec.resources, *_OF_CHILDREN):
        ad[f"Child{name}"] = [child.evaluate(name) if name in child else UNDEFINED for child in children]
    return ad
