"""Idle jobs, and which of them pilots could run. It packs them into slots by the rules that the scheduler has."""

from dataclasses import dataclass

import msgspec

from kuntur.classad import ClassAd, Expr, conjuncts, is_true, matches
from kuntur.classad.wire import WireAd
from kuntur.federation.pilots.site import Site, Size
from kuntur.federation.pilots.terms import Timetable
from kuntur.slots.claim import SlotSpec
from kuntur.slots.slot import Slot, Tenancy

RESOURCES = ("Cpus", "Memory", "GPUs", "Disk")
"""In the order of a `Size`."""
_KNOBS = ("PILOT_CPUS", "PILOT_MEMORY", "PILOT_GPUS", "PILOT_DISK")
_START_SHARE, _START_SECONDS = 0.05, 60
"""How much of a pilot's time may have passed before it is matched."""


@dataclass
class Shape:
    """Idle jobs that look alike to a pilot."""

    ad: ClassAd
    count: int
    example: str


def expected_slot(site: Site, size: Size, now: float) -> Slot:
    began = now - min(site.lifetime * _START_SHARE, _START_SECONDS)
    spec, times = site.offer(size), Timetable.of(began, began + site.lifetime, site.grace)
    return Slot(msgspec.structs.replace(spec, ad=spec.ad | times.attributes), site.name, ClassAd(), now)


def room_in(ad: WireAd, now: float) -> Slot:
    """What is free in the partitionable slot of a pilot that has joined."""
    free = {name: amount for name in RESOURCES if isinstance(amount := ad.get(name), int | float)}
    return Slot(SlotSpec(1, ad, free, is_partitionable=True), "", ClassAd(), now)


class Demand:
    """The jobs that have no place yet. The largest are placed first, as small ones fit in between."""

    def __init__(self, shapes: list[Shape], now: float) -> None:
        def bulk(shape: Shape) -> tuple[float, ...]:
            return tuple(shape.ad.number(f"Request{name}", now=now) for name in ("GPUs", "Cpus", "Memory"))

        self._left = [Shape(shape.ad, shape.count, shape.example) for shape in sorted(shapes, key=bulk, reverse=True)]
        self._now = now

    @property
    def left(self) -> list[Shape]:
        return [shape for shape in self._left if shape.count]

    def place(self, slot: Slot) -> int:
        """Fill the slot, and return with how many jobs."""
        placed = self._pack(slot)
        for shape in placed:
            shape.count -= 1
        return len(placed)

    def size_for(self, site: Site) -> Size | None:
        """That of the next pilot, if any job that is left could run in one."""
        for largest in _largest(site):
            slot = expected_slot(site, largest, self._now)
            if count := len(self._pack(slot)):
                used = (most - slot.free.get(name, 0) for name, most in zip(RESOURCES, largest, strict=True))
                fitted = Size(*map(min, largest, map(max, site.smallest, map(int, used))))
                # A job may ask for a large machine, and use little of it.
                return fitted if len(self._pack(expected_slot(site, fitted, self._now))) >= count else largest
        return None

    def _pack(self, slot: Slot) -> list[Shape]:
        placed: list[Shape] = []
        for shape in self._left:
            if slot.free.get("Cpus", 0) <= 0:
                break
            for _ in range(shape.count):
                if not (matches(shape.ad, slot.ad, self._now) and (claim := slot.propose(shape.ad, self._now))):
                    break
                slot.add(Tenancy(claim, shape.ad, self._now, self._now))
                placed.append(shape)
        return placed


def objections(site: Site, shapes: list[Shape], now: float) -> list[str]:
    """For each shape, why no pilot at `site` could run it, or nothing if one could."""
    slots = [expected_slot(site, size, now) for size in _largest(site)]
    found = []
    for job in (shape.ad for shape in shapes):
        fits = any(matches(job, slot.ad, now) and slot.propose(job, now) for slot in slots)
        found.append("" if fits else _objection(job, slots[0 if job.number("RequestGPUs") > 0 else -1], now))
    return found


def _largest(site: Site) -> list[Size]:
    """A pilot with GPUs takes only jobs that want one, which others would crowd out."""
    return list(dict.fromkeys([site.largest, site.largest._replace(gpus=0)]))


def _objection(job: ClassAd, slot: Slot, now: float) -> str:
    for name, knob in zip(RESOURCES, _KNOBS, strict=True):
        wanted, most = job.number(f"Request{name}", target=slot.ad, now=now), slot.free.get(name, 0)
        if wanted > most:
            return f"Request{name} is {wanted:.0f}, and {knob} allows {most}"
    for whose, ad, name, other in (("a pilot's START", slot.ad, "Start", job), ("its", job, "Requirements", slot.ad)):
        whole = ad.get(name)
        for clause in conjuncts(whole) if isinstance(whole, Expr) else ():
            if not is_true(clause.evaluate(ad, other, now)):
                return f"{whose} clause {clause} is not met{_advice(str(clause))}"
    return "its Requirements are never true"


def _advice(clause: str) -> str:
    remedies = {
        "GLIDEIN_ToDie": "it would outlast PILOT_LIFETIME",
        "TARGET.User": "see PILOT_USERS",
        "AvailableGPUs": "see PILOT_GPU_PROPERTIES",
        "FileSystemDomain": "see PILOT_SHARED_FILES",
    }
    return next((f" ({remedy})" for word, remedy in remedies.items() if word in clause), "")
