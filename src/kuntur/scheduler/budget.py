"""Work is counted, not timed, so the same events always give the same decisions."""

from kuntur.classad import ClassAd, Expr, Value
from kuntur.classad.meter import METER

REST_PER_UNIT = 10e-6
"""Seconds to rest after costly work, for each unit that it took."""
_STEPS_PER_UNIT = 4
_FIRST_STEPS, _STEPS_PER_TRY = 1_000_000, 5000


class OutOfBudgetError(Exception):
    """Raised only where the work done so far is kept, so the next slice goes on from there."""


class Budget:
    """A unit is about a microsecond."""

    __slots__ = ("_metered", "costliest", "left")

    def __init__(self, units: float) -> None:
        self.left = units
        self.costliest = 0.0
        """What the costliest piece of work took in evaluations."""
        self._metered = METER.steps

    def spend(self, units: float) -> None:
        """Call it before a piece of work."""
        if self.is_spent():
            raise OutOfBudgetError
        self.left -= units

    def evaluate(self, subject: Value | Expr | None, my: ClassAd, target: ClassAd | None, now: float) -> Value | None:
        """Charges what the evaluation took, and never raises."""
        if not isinstance(subject, Expr):
            return subject
        value = subject.evaluate(my, target, now)
        self.left -= 1
        self.settle()
        return value

    def refill(self, units: float) -> None:
        """For a new slice. What others evaluated meanwhile is not charged."""
        self.left, self._metered = units, METER.steps

    def is_spent(self) -> bool:
        self.settle()
        return self.left <= 0

    def settle(self) -> None:
        """Charge for every evaluation since the last time, as any attribute of a job may be a costly expression."""
        if steps := METER.steps - self._metered:
            self._metered += steps
            self.left -= (units := steps / _STEPS_PER_UNIT)
            if units > self.costliest:
                self.costliest = units


class Allowance:
    """For a loop that cannot be cut into slices. It grows with the tries, so only costly expressions use it up."""

    __slots__ = ("_last_step",)

    def __init__(self) -> None:
        self._last_step = METER.steps + _FIRST_STEPS

    def covers_another_try(self) -> bool:
        if METER.steps > self._last_step:
            return False
        self._last_step += _STEPS_PER_TRY
        return True
