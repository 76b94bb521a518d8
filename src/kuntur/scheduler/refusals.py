"""Workers have the last word. A slot that turned a job down is not offered its like again for a while."""

import math
from dataclasses import dataclass

from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.shapes import Shape

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60.0


@dataclass(slots=True)
class _Refusal:
    reason: str
    pause: float
    until: float
    is_in_force: bool = True


class Refusals:
    def __init__(self) -> None:
        self.next_wake = math.inf
        self._refusals: dict[tuple[object, Berth], _Refusal] = {}

    def note(self, shape: Shape, berth: Berth, reason: str, now: float) -> None:
        """The pause doubles each time that the slot refuses again."""
        former = self._refusals.get((shape.key, berth))
        if former and former.is_in_force:
            return
        pause = min(2 * former.pause, _LONGEST_PAUSE) if former else _FIRST_PAUSE
        self._refusals[shape.key, berth] = _Refusal(reason, pause, now + pause)
        self.next_wake = min(self.next_wake, now + pause)

    def bars(self, shape: Shape, berth: Berth) -> str:
        """The worker's reason, while the pause lasts."""
        refusal = self._refusals.get((shape.key, berth)) if self._refusals else None
        return refusal.reason if refusal and refusal.is_in_force else ""

    def expire(self, now: float) -> None:
        self._refusals = {key: each for key, each in self._refusals.items() if now < each.until + _LONGEST_PAUSE}
        for refusal in self._refusals.values():
            refusal.is_in_force = now < refusal.until
        ends = [each.until + (0 if each.is_in_force else _LONGEST_PAUSE) for each in self._refusals.values()]
        self.next_wake = min(ends, default=math.inf)
