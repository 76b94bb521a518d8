"""Work is counted, not timed, so the same events always give the same decisions."""

from kuntur.classad import ClassAd, Expr, Value

_STEPS_PER_UNIT = 4


class OutOfBudgetError(Exception):
    """Raised only where the work done so far is kept, so the next slice goes on from there."""


class Budget:
    """A unit is about a microsecond."""

    __slots__ = ("costliest", "left")

    def __init__(self, units: float) -> None:
        self.left = units
        self.costliest = 0.0
        """What the costliest single evaluation took."""

    def spend(self, units: float) -> None:
        """Call it before a piece of work."""
        if self.left <= 0:
            raise OutOfBudgetError
        self.left -= units

    def evaluate(self, subject: Value | Expr | None, my: ClassAd, target: ClassAd | None, now: float) -> Value | None:
        """Charges what the evaluation took, and never raises."""
        if not isinstance(subject, Expr):
            return subject
        value, steps = subject.evaluate_counting(my, target, now)
        units = 1 + steps / _STEPS_PER_UNIT
        self.left -= units
        if units > self.costliest:
            self.costliest = units
        return value
