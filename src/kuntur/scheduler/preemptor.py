"""Evicting running jobs for those that a machine ranks higher, or that fair share owes a slot."""

import heapq
import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import REST_PER_UNIT, Budget
from kuntur.scheduler.decisions import Decision, Preemption
from kuntur.scheduler.gangs import Layout, needs_of
from kuntur.scheduler.groups import Group
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.prospects import Resources, Site, claim_in, prospect, without
from kuntur.scheduler.reservations import Reservation
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.shares import fair_shares
from kuntur.scheduler.state import State
from kuntur.scheduler.victims import Judge, Victim
from kuntur.slots.machine import Slot

BY_RANK, BY_PRIORITY = 1018, 1019
"""HTCondor's VacateReasonCodes."""

_SHAPES_HEARD = 20
_SHORTEST_REST = 1.0
_LONGEST_REST = 60.0


@dataclass(slots=True)
class _Plan:
    needs: dict[Berth, Resources]
    weight: float
    victims: list[Victim]
    cost: tuple[float, ...] = ()


class Preemptor:
    """It sweeps the pool a slice at a time, so each plan is made again just before it is carried out."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._sweep: Iterator[None] | None = None
        self._budget = Budget(0)
        self._now = 0.0
        self._decisions: list[Decision] = []
        self._spent = 0.0
        self._rest = _SHORTEST_REST
        self._not_before = 0.0
        self._due = 0.0
        self._retirement_ends = math.inf

    @property
    def next_wake(self) -> float:
        state = self._state
        has_cause = state.policy.preemption is not None or "rank" in state.inventory.vocabulary.expressions
        if not (has_cause and state.policy.considers_preemption and state.waiting.lanes and state.ledger.bookings):
            return math.inf
        return 0.0 if self._sweep else max(self._not_before, min(self._due, self._retirement_ends))

    def look_again(self) -> None:
        self._due, self._rest = 0.0, _SHORTEST_REST

    def start_over(self) -> None:
        self._sweep = None
        self.look_again()

    def run(self, decisions: list[Decision], budget: Budget, now: float) -> None:
        """Only once no waiting job fits an open slot."""
        self._decisions, self._budget, self._now = decisions, budget, now
        if self._sweep is None:
            self._sweep, self._spent, self._due, self._retirement_ends = self._for_all(), 0.0, math.inf, math.inf
        self._spent += budget.left
        is_over = all(not budget.is_spent() for _ in self._sweep)
        self._spent -= budget.left
        if is_over:
            self._sweep = None
            self._not_before = now + self._spent * REST_PER_UNIT
            self._due = min(self._due, now + self._rest)
            self._rest = min(2 * self._rest, _LONGEST_REST)

    def _for_all(self) -> Iterator[None]:
        state = self._state
        for account in state.accountant.accounts.values():
            state.accountant.advance(account, self._now)
        shares: dict[Group, dict[Account, float]] = {}
        for account in sorted(state.waiting.lanes, key=state.accountant.turn):
            if account.group not in shares:
                shares[account.group] = yield from self._shares_in(account.group)
            judge = Judge(state, account, shares[account.group].get(account, 0.0))
            if "rank" in state.inventory.vocabulary.expressions or self._is_owed(judge):
                for shape in state.waiting.shapes_of(account, _SHAPES_HEARD):
                    yield from self._for_gang(judge, shape) if shape.parts else self._for_shape(judge, shape)
            self._retirement_ends = min(self._retirement_ends, judge.retirement_ends)
            yield

    def _is_owed(self, judge: Judge) -> bool:
        accounts = self._state.accountant.accounts.values()
        self._budget.left -= len(accounts)
        return any(other.usage and judge.is_fair(0, other, 0) for other in accounts)

    def _shares_in(self, group: Group) -> Generator[None, None, dict[Account, float]]:
        """Jobs that no slot could run make no demand."""
        state = self._state
        demands = {}
        for account in [each for each in state.accountant.accounts.values() if each.group is group]:
            is_hungry = False
            for shape in state.waiting.shapes_of(account, _SHAPES_HEARD):
                is_hungry = is_hungry or (yield from self._could_run(shape))
            if is_hungry or account.usage:
                ceiling = account.record.ceiling
                demands[account] = account.usage if not is_hungry else math.inf if ceiling is None else ceiling
        total = group.own_usage if state.accountant.groups.by_name else state.inventory.total_weight
        return fair_shares(total, demands)

    def _could_run(self, shape: Shape) -> Generator[None, None, bool]:
        kind = shape.parts[0].shape if shape.parts else shape
        for berth in self._state.inventory.all():
            self._budget.left -= 1
            if prospect(self._state.placer, kind, berth, self._budget, self._now):
                return not self._state.exhausted_limit(shape, self._now)
            yield
        return False

    def _wants_more(self, shape: Shape) -> bool:
        state = self._state
        pending = sum(each.kind == "preemption" for each in state.reservations.of_shape.get(shape, ()))
        return pending < shape.count and not state.exhausted_limit(shape, self._now, pending + 1)

    def _for_shape(self, judge: Judge, shape: Shape) -> Iterator[None]:
        best: list[tuple[tuple[float, ...], int, Berth]] = []
        for index, berth in enumerate(self._state.inventory.all()):
            if not self._wants_more(shape):
                return
            if plan := self._plan(judge, shape, berth):
                heapq.heappush(best, (plan.cost, index, berth))
            yield
        while best and self._wants_more(shape):
            _, index, berth = heapq.heappop(best)
            if plan := self._plan(judge, shape, berth):
                self._carry_out(shape, plan)
                if plan := self._plan(judge, shape, berth):
                    heapq.heappush(best, (plan.cost, index, berth))
            yield

    def _plan(self, judge: Judge, shape: Shape, berth: Berth) -> _Plan | None:
        state, budget, now = self._state, self._budget, self._now
        budget.left -= 2
        claim = (
            berth.slot.claims and self._is_available(shape, berth) and prospect(state.placer, shape, berth, budget, now)
        )
        if not claim:
            return None
        weight = state.inventory.weigh(berth, claim.resources, now)
        victims = judge.choose(judge.candidates(shape, berth, weight, budget, now), berth, claim.resources, weight, [])
        if not victims or not claim_in(state.placer, shape, self._vacated(berth, victims), budget, now):
            return None
        ranks = state.placer.ranking(shape).evaluate(victims[0].ad, budget, now)
        by_priority = any(not victim.is_outranked for victim in victims)
        jobs, cheapness = sum(len(each.fellows) for each in victims), sum(each.cheapness for each in victims)
        plan = _Plan({berth: claim.resources}, weight, victims, (*ranks, by_priority, jobs, -cheapness))
        return plan if self._has_room(shape.account, plan) else None

    def _for_gang(self, judge: Judge, gang: Shape) -> Iterator[None]:
        """Nothing is evicted unless every node then has room."""
        state = self._state
        if any(each.kind == "preemption" for each in state.reservations.of_shape.get(gang, ())):
            return
        sites: list[list[Site]] = [[] for _ in gang.parts]
        for berth in state.inventory.all():
            for part, some in zip(gang.parts, sites, strict=True):
                if prospect(state.placer, part.shape, berth, self._budget, self._now):
                    slot = self._vacated(berth, judge.candidates(part.shape, berth, gang.size, self._budget, self._now))
                    if claim := claim_in(state.placer, part.shape, slot, self._budget, self._now):
                        some.append(Site(berth, slot, claim))
            yield
        layout = Layout(
            state, gang, self._budget, self._now, lambda berth, free, claim: self._is_available(gang, berth)
        )
        if self._wants_more(gang) and (nodes := layout.over(sites)):
            weight = sum(state.inventory.weigh(node.berth, node.claim.resources, self._now) for node in nodes)
            plan = _Plan(needs_of(nodes), weight, [])
            for berth, part in {node.berth: node.part for node in nodes}.items():
                candidates = judge.candidates(part.shape, berth, weight, self._budget, self._now)
                victims = judge.choose(candidates, berth, plan.needs[berth], weight, plan.victims)
                if victims is None:
                    return
                plan.victims += victims
            if plan.victims and self._has_room(gang.account, plan):
                self._carry_out(gang, plan)

    def _is_available(self, shape: Shape, berth: Berth) -> bool:
        """A gang's slots are left to it, as it may have waited long for them."""
        held = self._state.reservations.on_berth.get(berth, ())
        is_kept = any(each.shape.parts and each.shape is not shape for each in held)
        return berth.is_present and not is_kept and not self._state.refusals.bars(shape, berth)

    def _vacated(self, berth: Berth, victims: list[Victim]) -> Slot:
        leaving = [booking for booking in self._state.ledger.on(berth) if booking.is_leaving]
        gone = [*leaving, *(victim.booking for victim in victims)]
        return without(berth.slot, [booking.matches[0].claim.number for booking in gone], self._now)

    def _has_room(self, account: Account, plan: _Plan) -> bool:
        """Under its ceiling and quotas, once the victims and all who are already leaving have gone."""
        state = self._state
        ceiling = account.record.ceiling
        own = sum(victim.weight for victim in plan.victims if victim.booking.account is account) + account.leaving
        if ceiling is not None and account.usage + state.reservations.weight_of(account) + plan.weight - own > ceiling:
            return False
        for group in account.group.lineage:
            if not group.accepts_surplus:
                members = [each for each in state.accountant.accounts.values() if group in each.group.lineage]
                change = sum(state.reservations.weight_of(each) - each.leaving for each in members)
                change -= sum(victim.weight for victim in plan.victims if victim.booking.account in members)
                if group.usage + change + plan.weight > group.quota + 1e-6:
                    return False
        return True

    def _carry_out(self, shape: Shape, plan: _Plan) -> None:
        state, account = self._state, shape.account
        held = state.reservations
        in_the_way = [each for berth in plan.needs for each in held.on_berth.get(berth, ())]
        for reservation in dict.fromkeys([*in_the_way, *held.of_shape.get(shape, ())]):
            if reservation.kind != "preemption":
                held.drop(reservation)
        held.make(Reservation("preemption", shape, plan.needs, plan.weight, self._now))
        for victim in plan.victims:
            booking, match = victim.booking, victim.booking.matches[0]
            if booking.is_leaving:
                continue
            for fellow in victim.fellows:
                state.ledger.mark_leaving(fellow)
            state.standby.cancel(booking)
            if victim.is_outranked:
                cause, code = f"which the RANK of {match.machine} puts higher", BY_RANK
            else:
                cause = f"whose priority of {account.priority:.0f} is better than {booking.account.priority:.0f}"
                code = BY_PRIORITY
            self._decisions.append(Preemption(match, f"Preempted for a job of {account.name}, {cause}.", code))
        self._rest = _SHORTEST_REST
