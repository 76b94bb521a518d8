"""Wide and parallel jobs do not starve: one that keeps being overtaken in its turn gets a reservation."""

import math

from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.draining import Draining
from kuntur.scheduler.gangs import Layout, emptied_sites, needs_of
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.prospects import free_in, prospect, shortfall
from kuntur.scheduler.reservations import Reservation
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import State

_SHAPES_HEARD = 8
_SECONDS_OF_REST_PER_SHAPE = 100e-6
_GANG_RETRY_SECONDS = 10.0
_REVIEW_SECONDS = 1.0


class Reserver:
    def __init__(self, state: State) -> None:
        self.next_review = math.inf
        self._state = state
        self._rests_until = 0.0
        self._draining = Draining(state)

    def contest(self, ahead: list[Account], taker: Shape, berth: Berth, budget: Budget, now: float) -> bool:
        """`taker` is about to have part of `berth`. True if a job that stands before it reserves anything first."""
        if now < self._rests_until:
            return False
        waiting = self._state.waiting
        shapes = [shape for account in ahead for shape in waiting.shapes_of(account, _SHAPES_HEARD)]
        for shape in waiting.shapes_of(taker.account, _SHAPES_HEARD):
            if shape is taker:
                break
            shapes.append(shape)
        budget.left -= 3 * len(shapes)
        for shape in shapes:
            propose = self._for_gang if shape.parts else self._for_wide_job
            if reservation := propose(shape, taker.account, berth, budget, now):
                self._state.reservations.make(reservation)
                return True
        if len(shapes) > 2 * _SHAPES_HEARD:
            # With many jobs that fit nowhere, hearing them all at each match would slow every start.
            self._rests_until = now + len(shapes) * _SECONDS_OF_REST_PER_SHAPE
        return False

    def _for_wide_job(
        self, shape: Shape, rival: Account, berth: Berth, budget: Budget, now: float
    ) -> Reservation | None:
        state, slot = self._state, berth.slot
        if not slot.spec.is_partitionable or berth in state.reservations.on_berth:
            return None
        claim = prospect(state.placer, shape, berth, budget, now)
        if claim is None or not shortfall(claim.resources, free_in(slot)) or not self._has_waited(shape, now):
            return None
        weight = state.inventory.weigh(berth, claim.resources, now)
        if not self._may_reserve(shape, weight, rival, now):
            return None
        chosen = self._draining.choose(shape, berth, budget, now)
        if chosen is None or not (claim := prospect(state.placer, shape, chosen, budget, now)):
            return None
        return Reservation("wide", shape, {chosen: claim.resources}, weight, now, rival)

    def _for_gang(self, gang: Shape, rival: Account, berth: Berth, budget: Budget, now: float) -> Reservation | None:
        """One gang reserves at a time, and takes its slots over from wide jobs."""
        state = self._state
        held = state.reservations
        if now < gang.retry_at or any(shape.parts for shape in held.of_shape):
            return None
        wants_it = any(prospect(state.placer, part.shape, berth, budget, now) for part in gang.parts)
        if not (wants_it and self._has_waited(gang, now) and self._may_reserve(gang, gang.size, rival, now)):
            return None
        taken = {berth for each in held.all() if each.kind == "preemption" for berth in each.needs}
        sites = [emptied_sites(state, part.shape, budget, now) for part in gang.parts]
        nodes = Layout(state, gang, budget, now, lambda berth, free, claim: berth not in taken).over(sites) or []
        weight = sum(state.inventory.weigh(node.berth, node.claim.resources, now) for node in nodes)
        reservation = Reservation("gang", gang, needs_of(nodes), weight, now, rival)
        if reservation.is_met() or not self._may_reserve(gang, weight, rival, now):
            gang.retry_at = now + _GANG_RETRY_SECONDS
            return None
        for other in {other: None for berth in reservation.needs for other in held.on_berth.get(berth, ())}:
            held.drop(other)
        return reservation

    def _has_waited(self, shape: Shape, now: float) -> bool:
        shape.overtaken_at = min(shape.overtaken_at, now)
        return 0 <= self._state.policy.reservation_delay <= now - shape.overtaken_at

    def _may_reserve(self, shape: Shape, weight: float, rival: Account, now: float) -> bool:
        state, account = self._state, shape.account
        held, reserved = len(state.reservations.of_shape.get(shape, ())), state.reservations.weight_of(account)
        if held >= shape.count or reserved + weight > account.room() or state.exhausted_limit(shape, now):
            return False
        return not held if rival is account else self._is_owed(account, reserved, weight, rival)

    def _is_owed(self, account: Account, reserved: float, weight: float, rival: Account) -> bool:
        """Whether it would still be first in line with half of the job running, or has nothing and is the better."""
        turn = self._state.accountant.turn
        if not account.usage and not reserved and account.priority <= rival.priority:
            return True
        return turn(account, reserved + weight / 2 - 0.5) < turn(rival)

    def job_started(self, shape: Shape, berth: Berth) -> None:
        """Use up the reservation that it was waiting for, or give up one that its start elsewhere makes needless."""
        reservations = self._state.reservations
        held = reservations.of_shape.get(shape)
        if not held:
            return
        spent = next((each for each in held if shape.parts or berth in each.needs), None)
        if spent is None:
            last, account = held[-1], shape.account
            others = reservations.weight_of(account) - last.weight
            rival = last.rival or account
            has_lapsed = rival is not account and not self._is_owed(account, others, last.weight, rival)
            spent = last if has_lapsed or len(held) > shape.count else None
        if spent:
            reservations.drop(spent)
            self._state.epoch += 1

    def review_soon(self, now: float) -> None:
        if self._state.reservations.of_shape:
            self.next_review = min(self.next_review, now + _REVIEW_SECONDS)

    def review(self, budget: Budget, now: float) -> bool:
        """Once nothing more can start, drop the reservations that are of no use. True if there were any."""
        state = self._state
        self.next_review = math.inf
        useless = [
            reservation
            for shape, held in state.reservations.of_shape.items()
            for place, reservation in enumerate(held)
            if place >= shape.count or not self._is_of_use(reservation, budget, now)
        ]
        for reservation in useless:
            state.reservations.drop(reservation)
        return bool(useless)

    def _is_of_use(self, reservation: Reservation, budget: Budget, now: float) -> bool:
        state, shape = self._state, reservation.shape
        if reservation.is_met() or state.exhausted_limit(shape, now):
            return False
        if reservation.kind == "preemption":
            if not any(booking.is_leaving for berth in reservation.needs for booking in state.ledger.on(berth)):
                return False
        elif reservation.weight > shape.account.room():
            return False
        kinds = [part.shape for part in shape.parts] or [shape]
        return all(
            berth.is_present and any(prospect(state.placer, kind, berth, budget, now) for kind in kinds)
            for berth in reservation.needs
        )
