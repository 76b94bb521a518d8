"""Laying out all the nodes of a parallel job at once."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from kuntur.scheduler.budget import Allowance, Budget
from kuntur.scheduler.classes import SlotClass
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.prospects import Resources, Site, add_to, claim_in, emptied, prospect
from kuntur.scheduler.ranking import Place
from kuntur.scheduler.shapes import Part, Shape
from kuntur.scheduler.state import State
from kuntur.slots.claim import Claim
from kuntur.slots.machine import Slot, Tenancy


@dataclass(slots=True)
class Node:
    part: Part
    berth: Berth
    claim: Claim
    place: Place


Admits = Callable[[Berth, Resources, Claim], bool]
_Ranked = list[tuple[Place, Site]]


def needs_of(nodes: list[Node]) -> dict[Berth, Resources]:
    needs: dict[Berth, Resources] = {}
    for node in nodes:
        add_to(needs.setdefault(node.berth, {}), node.claim.resources)
    return needs


def capacity(site: Site) -> int:
    """How many such nodes the slot has resources for."""
    if not site.slot.spec.is_partitionable:
        return 1
    return int(min([site.slot.free[name] // amount for name, amount in site.claim.resources.items() if amount] or [1]))


def is_eligible(state: State, gang: Shape, slot: Slot) -> bool:
    """A site that dedicates slots to a scheduler gets its parallel jobs there and nowhere else."""
    if gang.ad.boolean("WantParallelSchedulingGroups") and not slot.ad.string("ParallelSchedulingGroup"):
        return False
    own = gang.ad.string("Scheduler").lower()
    named = slot.ad.string("DedicatedScheduler").lower()
    return named == own if named else own not in state.inventory.dedicated_schedulers()


def open_sites(state: State, part: Shape, budget: Budget, now: float) -> list[Site]:
    part.lens.refresh(budget)
    claims: dict[SlotClass, Claim | None] = {}
    sites, allowance = [], Allowance()
    for place in state.placer.places(part, budget, now):
        if not allowance.covers_another_try():
            break
        berth = place[-1]
        slot_class = part.lens.class_of[berth]
        if slot_class not in claims:
            claims[slot_class] = berth.slot.propose(part.ad, now)
        if claim := claims[slot_class]:
            sites.append(Site(berth, berth.slot, claim))
    budget.left -= 2 * len(sites)
    return sites


def emptied_sites(state: State, part: Shape, budget: Budget, now: float) -> list[Site]:
    sites = []
    for berth in state.inventory.all():
        if berth not in part.prospects:
            budget.spend(1)
        if claim := prospect(state.placer, part, berth, budget, now):
            sites.append(Site(berth, emptied(berth, now), claim))
    return sites


class Layout:
    """One try at a gang. It changes no slot, and gives up on expressions that would stall the manager."""

    def __init__(self, state: State, gang: Shape, budget: Budget, now: float, admits: Admits | None = None) -> None:
        self._state = state
        self._gang = gang
        self._budget = budget
        self._now = now
        self._allowance = Allowance()
        self._admits = admits or (lambda berth, free, claim: True)

    def over(self, sites: list[list[Site]]) -> list[Node] | None:
        """Given the sites for each part, every node in order of its number; None unless all have room."""
        gang = self._gang
        if any(sum(map(capacity, some)) < part.nodes for part, some in zip(gang.parts, sites, strict=True)):
            return None
        ranked = [self._ranked(part, some) for part, some in zip(gang.parts, sites, strict=True)]
        if not gang.ad.boolean("WantParallelSchedulingGroups"):
            return self._fill(ranked)
        groups: dict[str, list[_Ranked]] = defaultdict(lambda: [[] for _ in ranked])
        for index, some in enumerate(ranked):
            for place, site in some:
                groups[site.slot.ad.string("ParallelSchedulingGroup")][index].append((place, site))
        return next(filter(None, map(self._fill, groups.values())), None)

    def _ranked(self, part: Part, sites: list[Site]) -> _Ranked:
        """Machines are ranked once, before any node is placed, and a machine's slots stay together."""
        state = self._state
        place_of = state.placer.ranking(part.shape).place
        machines: dict[tuple[float, float, str], _Ranked] = defaultdict(list)
        for site in sites:
            if not self._allowance.covers_another_try():
                return []
            if is_eligible(state, self._gang, site.slot) and self._admits(site.berth, site.slot.free, site.claim):
                place = place_of(site.berth, self._budget, self._now, site.slot)
                machines[place[0], place[1], site.berth.machine.name].append((place, site))
        self._budget.left -= 10 * len(sites)

        def order(slots: _Ranked) -> tuple[object, ...]:
            slots.sort(key=lambda entry: (not entry[1].berth.is_open, entry[0][:-1]))
            place, site = slots[0]
            if not state.policy.packs_gangs:
                return place[:-1]
            room = min(part.nodes, sum(capacity(site) for _, site in slots))
            # What is still to end there counts only when the layout is for a reservation or a preemption.
            in_the_way = sum(len(site.berth.slot.claims) - len(site.slot.claims) for _, site in slots)
            return (*place[:2], -room, in_the_way, site.berth.machine.cpu_busy > 0, *place[2:-1])

        return [entry for slots in sorted(machines.values(), key=order) for entry in slots]

    def _fill(self, ranked: list[_Ranked]) -> list[Node] | None:
        """The part with the least choice goes first, so that another does not take the only slots that it can use."""
        twins: dict[Berth, Slot] = {}
        parts = self._gang.parts
        placed: dict[int, list[Node]] = {}
        for index in sorted(range(len(parts)), key=lambda index: sum(capacity(site) for _, site in ranked[index])):
            nodes = placed[index] = []
            for place, site in ranked[index]:
                if len(nodes) == parts[index].nodes:
                    break
                if site.berth not in twins:
                    twins[site.berth] = site.slot.copy()
                self._fill_slot(parts[index], place, twins[site.berth], nodes)
            if len(nodes) < parts[index].nodes:
                return None
        return [node for index in sorted(placed) for node in placed[index]]

    def _fill_slot(self, part: Part, place: Place, twin: Slot, nodes: list[Node]) -> None:
        berth, now = place[-1], self._now
        while len(nodes) < part.nodes and self._allowance.covers_another_try():
            self._budget.left -= 30
            claim = claim_in(self._state.placer, part.shape, twin, self._budget, now)
            if claim is None or not self._admits(berth, twin.free, claim):
                return
            twin.add(Tenancy(claim, part.shape.ad, now, now))
            nodes.append(Node(part, berth, claim, place))
