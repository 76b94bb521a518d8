"""What one evaluation carries along: its budget and its clock."""

from __future__ import annotations

import time

from kuntur.classad.limits import CHARACTERS_PER_STEP, TOO_MUCH_WORK, LimitError


class State:
    """Has no __init__, which would be a tenth of the cost of a match. Set `steps` and `now`."""

    __slots__ = ("admitted", "now", "steps")
    steps: int
    now: float | None
    admitted: dict[int, int]  # The steps that were free, by the id of their expression.

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise LimitError(TOO_MUCH_WORK)

    def spend_on_repeat(self, thing: object, steps: int) -> None:
        """One pass over a large expression is work that its author asked for. Only further passes count."""
        if not hasattr(self, "admitted"):
            self.admitted = {}
        if id(thing) in self.admitted:
            self.spend(steps)
        self.admitted[id(thing)] = steps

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
