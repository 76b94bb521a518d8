"""What one evaluation carries along: its budget and its clock."""

from __future__ import annotations

import time

from kuntur.classad.limits import CHARACTERS_PER_STEP, TOO_MUCH_WORK, LimitError


class State:
    """Has no __init__, which would be a tenth of the cost of a match. Set `steps` and `now`."""

    steps: int
    now: float | None
    admitted: frozenset[int] = frozenset()  # The ids of the expressions whose first pass was free,
    free_steps = 0  # and what those passes would have cost.

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise LimitError(TOO_MUCH_WORK)

    def spend_on_repeat(self, thing: object, steps: int) -> None:
        """One pass over a large expression is work that its author asked for. Only further passes count."""
        if id(thing) in self.admitted:
            self.spend(steps)
        else:
            self.admitted |= {id(thing)}
            self.free_steps += steps

    def weigh(self, value: object) -> None:
        """Pay for a pass over a string or a list."""
        if isinstance(value, str):
            self.spend(len(value) // CHARACTERS_PER_STEP)
        elif isinstance(value, list):
            self.spend(len(value))
            for item in value:
                if isinstance(item, list) or (isinstance(item, str) and len(item) >= CHARACTERS_PER_STEP):
                    self.weigh(item)

    def clock(self) -> int:
        if self.now is None:
            self.now = time.time()
        return int(self.now)
