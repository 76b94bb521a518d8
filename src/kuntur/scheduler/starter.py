"""Starting one job or gang of a shape in the best slots that it may have."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import Allowance, Budget, OutOfBudgetError
from kuntur.scheduler.decisions import Match
from kuntur.scheduler.gangs import Layout, Node, open_sites
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.ledger import MATCHED_LIMITS
from kuntur.scheduler.prospects import Resources
from kuntur.scheduler.ranking import Place
from kuntur.scheduler.reserver import Reserver
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import Offer, State
from kuntur.slots.claim import Claim

PLACEMENT = "PlacementRanks"
"""A job attribute: for the chosen slot and the runners-up, in JSON, the name, three ranks, free cores and memory."""

MATCH_UNITS = 50

_RUNNERS_UP = 2
_encode = msgspec.json.Encoder().encode


class Starter:
    def __init__(self, state: State, reserver: Reserver) -> None:
        self._state = state
        self._reserver = reserver

    def start(self, shape: Shape, ahead: list[Account] | None, budget: Budget, now: float) -> list[Match] | None:
        """None if no open slot fits it, and no matches if something else keeps it back.

        `ahead` are the submitters who were passed over; it is None if no job at all stands before this one.
        """
        state = self._state
        if state.exhausted_limit(shape, now):
            return []
        if shape.parts:
            return self._start_gang(shape, ahead, budget, now)
        places = state.placer.places(shape, budget, now)
        outcome: list[Match] | None = None
        allowance = Allowance()
        for place in places:
            if not allowance.covers_another_try():
                raise OutOfBudgetError
            outcome = []
            budget.left -= 10
            berth = place[-1]
            offer = state.offer(shape, berth, budget, now)
            if offer and ahead is not None and self._reserver.contest(ahead, shape, berth, budget, now):
                offer = state.offer(shape, berth, budget, now)
            if offer:
                budget.left -= MATCH_UNITS
                return [self._book(shape, offer, _describe([place, *_runners_up(places)]), now)]
        return outcome

    def _book(self, shape: Shape, offer: Offer, ranks: str, now: float) -> Match:
        state, job, berth = self._state, shape.first(), offer.berth
        attributes: WireAd = {PLACEMENT: ranks}
        if offer.draws:
            attributes[MATCHED_LIMITS] = offer.limits
        match = Match(job, berth.machine.name, offer.claim, attributes=attributes)
        booking = state.ledger.book(match, shape, offer.weight, offer.draws, now)
        state.waiting.remove(job)
        self._reserver.job_started(shape, berth)
        if shape.short_runs and shape.count and state.policy.standby_jobs and berth not in state.reservations.on_berth:
            state.standby.consider(booking, shape, berth, now)
        return match

    def _start_gang(self, gang: Shape, ahead: list[Account] | None, budget: Budget, now: float) -> list[Match]:
        """A gang is never ruled out by one class, so it is always only kept back."""
        state = self._state

        def admits(berth: Berth, free: Resources, claim: Claim) -> bool:
            return not (state.refusals.bars(gang, berth) or state.reservations.barring(gang, berth, free, claim, now))

        sites = [open_sites(state, part.shape, budget, now) for part in gang.parts]
        layout = Layout(state, gang, budget, now, admits)
        nodes = layout.over(sites)
        if nodes and ahead is not None and self._reserver.contest(ahead, gang, nodes[0].berth, budget, now):
            nodes = layout.over(sites)
        weights = [state.inventory.weigh(node.berth, node.claim.resources, now) for node in nodes or ()]
        if not nodes or sum(weights) > gang.account.room():
            return []
        budget.left -= MATCH_UNITS * len(nodes)
        return self._book_gang(gang, nodes, weights, now)

    def _book_gang(self, gang: Shape, nodes: list[Node], weights: list[float], now: float) -> list[Match]:
        state = self._state
        jobs = list(gang.first().cluster.jobs.values())
        ranks = _describe(list(dict.fromkeys(node.place for node in nodes))[: 1 + _RUNNERS_UP])
        matches = []
        for number, (node, weight) in enumerate(zip(nodes, weights, strict=True)):
            match = Match(jobs[node.part.index], node.berth.machine.name, node.claim, number, {PLACEMENT: ranks})
            state.ledger.book(match, gang, weight, node.part.draws, now)
            matches.append(match)
        for job in jobs:
            state.waiting.remove(job)
        self._reserver.job_started(gang, nodes[0].berth)
        return matches


def _runners_up(places: Iterator[Place]) -> list[Place]:
    """They are only for the record, so looking for them must not cost the match."""
    found: list[Place] = []
    with suppress(OutOfBudgetError):
        found.extend(islice(places, _RUNNERS_UP))
    return found


def _describe(places: list[Place]) -> str:
    return _encode([(p[-1].slot.name, -p[0], -p[1], -p[2], p[3], p[4]) for p in places]).decode()
