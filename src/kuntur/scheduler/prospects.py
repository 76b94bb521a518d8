"""What a job could have of a slot, were nothing running in it."""

from dataclasses import dataclass

from kuntur.scheduler.budget import Budget
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.placement import Placer
from kuntur.scheduler.shapes import Shape
from kuntur.slots.claim import Claim
from kuntur.slots.machine import Slot

Resources = dict[str, int | float]


@dataclass(slots=True)
class Site:
    """A slot as it is or as it might be, and what one job would get there."""

    berth: Berth
    slot: Slot
    claim: Claim


def without(slot: Slot, claims: list[int], now: float) -> Slot:
    """The slot as it would be once the claims with these numbers were released."""
    if not claims:
        return slot
    twin = slot.copy()
    for number in claims:
        twin.remove(number, now)
    return twin


def emptied(berth: Berth, now: float) -> Slot:
    if not berth.slot.claims:
        return berth.slot
    if berth.emptied is None:
        berth.emptied = without(berth.slot, list(berth.slot.claims), now)
    return berth.emptied


def claim_in(placer: Placer, shape: Shape, slot: Slot, budget: Budget, now: float) -> Claim | None:
    return slot.propose(shape.ad, now) if placer.agree(shape.ad, slot.ad, budget, now) else None


def prospect(placer: Placer, shape: Shape, berth: Berth, budget: Budget, now: float) -> Claim | None:
    version = (berth.version, shape.lens.generation if shape.lens.is_volatile else 0)
    known = shape.prospects.get(berth)
    if "closedreason" in berth.slot.ad.own:
        return None
    if known is None or known[0] != version:
        budget.left -= 20
        known = shape.prospects[berth] = version, claim_in(placer, shape, emptied(berth, now), budget, now)
    return known[1]


def shortfall(need: Resources, free: Resources) -> Resources:
    return {name: amount - free.get(name, 0) for name, amount in need.items() if amount > free.get(name, 0)}


def free_in(slot: Slot) -> Resources:
    """A static slot is all or nothing."""
    return {} if slot.claims and not slot.spec.is_partitionable else slot.free


def add_to(total: Resources, more: Resources, times: int = 1) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + times * amount
