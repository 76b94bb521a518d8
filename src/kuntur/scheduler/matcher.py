"""The line for open slots: whose turn it is, and which of their jobs."""

import math

from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import REST_PER_UNIT, Budget, OutOfBudgetError
from kuntur.scheduler.decisions import Decision
from kuntur.scheduler.lanes import Lane
from kuntur.scheduler.starter import Starter
from kuntur.scheduler.state import State

_PATIENCE_SLICES = 20
_UNITS_FOR_THE_REST = 2000
_COSTLY_UNITS = 5000


class Matcher:
    def __init__(self, state: State, starter: Starter) -> None:
        self._state = state
        self._starter = starter
        self._stalls: dict[Account, int] = {}
        self.resting: dict[Account, float] = {}
        """Until when each is passed over, because one of their expressions took longer than a slice."""

    def run(self, decisions: list[Decision], budget: Budget, now: float) -> None:
        """Match until nothing more fits, or raise OutOfBudgetError."""
        if self.resting:
            self.resting = {account: until for account, until in self.resting.items() if now < until}
        while self._state.inventory.open_count and self._go_round(decisions, budget, now):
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
                budget.left -= min(len(line), _UNITS_FOR_THE_REST)
            is_sorted, account = True, line[-1]
            if account in self.resting or (is_unfinished and self._stalls.get(account, 0) > _PATIENCE_SLICES):
                line.pop()
                continue
            try:
                is_served = self._serve(account, passed, decisions, budget, now)
            except OutOfBudgetError:
                # Someone whose expressions take this long goes on searching, but the line no longer waits for them.
                self._stalls[account] = self._stalls.get(account, 0) + 1
                if is_unfinished or self._stalls[account] <= _PATIENCE_SLICES:
                    raise
                is_unfinished = True
                budget.refill(_UNITS_FOR_THE_REST)
                continue
            self._stalls.pop(account, None)
            if is_served:
                is_sorted, looks_again = False, bool(passed)
            else:
                passed.append(line.pop())
        if is_unfinished:
            raise OutOfBudgetError
        return looks_again

    def _serve(
        self, account: Account, passed: list[Account], decisions: list[Decision], budget: Budget, now: float
    ) -> bool:
        """Start the first of its jobs that fits."""
        state = self._state
        if account not in state.waiting.lanes or account.room() <= 0:
            return False
        lanes = list(state.waiting.lanes[account].values())
        for lane in lanes:
            lane.lens.refresh(budget)
            lane.wake(state.epoch)
        try:
            return self._serve_from(lanes, account, passed, decisions, budget, now)
        finally:
            budget.settle()
            if budget.costliest > _COSTLY_UNITS:
                self.resting[account] = now + budget.costliest * REST_PER_UNIT
            budget.costliest = 0

    def _serve_from(
        self,
        lanes: list[Lane],
        account: Account,
        passed: list[Account],
        decisions: list[Decision],
        budget: Budget,
        now: float,
    ) -> bool:
        while True:
            lane = lanes[0] if len(lanes) == 1 else min(lanes, key=Lane.next_order)
            if (next_order := lane.next_order()) == math.inf:
                return False
            budget.spend(3 + len(lanes))
            order = int(next_order)
            is_first = not passed and len(lanes) == 1 and lane.orders[0] == order
            matches = self._starter.start(lane.shapes[order], None if is_first else passed, budget, now)
            if matches:
                account.group.price = account.load(0.0)
                decisions += matches
                return True
            lane.pass_over(order, is_kept_back=matches is not None)
