"""Giving open slots to waiting jobs: whose turn it is, which of their jobs, and which slot."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import Budget, OutOfBudgetError
from kuntur.scheduler.decisions import Decision, Match
from kuntur.scheduler.lanes import Lane
from kuntur.scheduler.ledger import MATCHED_LIMITS
from kuntur.scheduler.limits import parse_draws
from kuntur.scheduler.ranking import Place
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import Offer, State

PLACEMENT = "PlacementRanks"
"""A job attribute: for the chosen slot and the runners-up, in JSON, the name, three ranks, free cores and memory."""

_RUNNERS_UP = 2
_PATIENCE_SLICES = 20
_MATCH_UNITS = 80
_encode = msgspec.json.Encoder().encode


class Matcher:
    def __init__(self, state: State) -> None:
        self._state = state
        self._stalls: dict[Account, int] = {}

    def run(self, decisions: list[Decision], budget: Budget, now: float) -> None:
        """Match until nothing more fits, or raise OutOfBudgetError."""
        state = self._state
        while state.inventory.open_count and self._go_round(decisions, budget, now):
            pass
        self._stalls.clear()

    def _go_round(self, decisions: list[Decision], budget: Budget, now: float) -> bool:
        """True if a slot changed after someone was passed over, who should then look again."""
        state = self._state
        line = list(state.waiting.lanes)
        passed: list[Account] = []
        is_sorted = looks_again = is_unfinished = False
        while line and state.inventory.open_count:
            if not is_sorted and len(line) > 1:
                line.sort(key=state.accountant.turn, reverse=True)
                budget.left -= len(line)
            is_sorted = True
            try:
                is_served = self._serve(line[-1], decisions, budget, now)
            except OutOfBudgetError:
                if is_unfinished or not self._has_stalled(line[-1]):
                    raise
                is_served, is_unfinished, budget.left = False, True, _MATCH_UNITS * 20
            if is_served:
                self._stalls.pop(line[-1], None)
                is_sorted, looks_again = False, bool(passed)
            else:
                passed.append(line.pop())
        if is_unfinished:
            raise OutOfBudgetError
        return looks_again

    def _has_stalled(self, account: Account) -> bool:
        """Someone whose expressions take this long keeps searching, but the line no longer waits for them."""
        self._stalls[account] = self._stalls.get(account, 0) + 1
        return self._stalls[account] > _PATIENCE_SLICES

    def _serve(self, account: Account, decisions: list[Decision], budget: Budget, now: float) -> bool:
        """Start the first of its jobs that fits."""
        state = self._state
        if account not in state.waiting.lanes or account.room() <= 0:
            return False
        lanes = list(state.waiting.lanes[account].values())
        for lane in lanes:
            lane.lens.refresh(budget)
            lane.wake(state.epoch)
        while True:
            lane = lanes[0] if len(lanes) == 1 else min(lanes, key=Lane.next_order)
            order = lane.next_order()
            if order == math.inf:
                return False
            budget.spend(3 + len(lanes))
            if self._try(lane, int(order), decisions, budget, now):
                return True

    def _try(self, lane: Lane, order: int, decisions: list[Decision], budget: Budget, now: float) -> bool:
        state, shape = self._state, lane.shapes[order]
        limits = shape.ad.get("ConcurrencyLimits")
        if isinstance(limits, str) and state.limits.exhausted(parse_draws(limits)):
            lane.pass_over(order, is_kept_back=True)
            return False
        places = state.placer.places(shape, budget, now)
        fits_somewhere = False
        for place in places:
            fits_somewhere = True
            budget.left -= 10
            if offer := state.offer(shape, place[-1], budget, now):
                ranks = describe([place, *_runners_up(places)])
                decisions.append(self._start(shape, offer, ranks, now))
                budget.left -= _MATCH_UNITS
                return True
        lane.pass_over(order, is_kept_back=fits_somewhere)
        return False

    def _start(self, shape: Shape, offer: Offer, ranks: str, now: float) -> Match:
        state, job, account = self._state, shape.first(), shape.account
        attributes: WireAd = {PLACEMENT: ranks}
        if offer.draws:
            attributes[MATCHED_LIMITS] = offer.limits
        match = Match(job, offer.berth.machine.name, offer.claim, attributes=attributes)
        booking = state.ledger.book(match, shape, offer.weight, offer.draws, now)
        state.waiting.remove(job)
        account.group.price = account.load(0.0)
        if shape.is_short and shape.count and state.policy.standby_jobs:
            state.standby.consider(booking, shape, offer.berth, now)
        return match


def _runners_up(places: Iterator[Place]) -> list[Place]:
    """They are only for the record, so looking for them must not cost the match."""
    found: list[Place] = []
    with suppress(OutOfBudgetError):
        found.extend(islice(places, _RUNNERS_UP))
    return found


def describe(places: list[Place]) -> str:
    return _encode([(p[-1].slot.name, -p[0], -p[1], -p[2], p[3], p[4]) for p in places]).decode()
