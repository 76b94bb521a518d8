"""Concurrency limits: named counters, such as licences, that jobs draw on across the whole pool."""

import math
from functools import lru_cache

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.slots.amounts import without_drift

Draws = tuple[tuple[str, float], ...]

_SIZES_KEPT = 10_000
_MOST_LIMITS = 100


@lru_cache(maxsize=1024)
def parse_draws(text: str) -> Draws:
    """Read `solver, database:3`. An amount that is not a positive number counts as 1. Too long a list never fits."""
    draws: dict[str, float] = {}
    words = text.lower().replace(",", " ").split(maxsplit=_MOST_LIMITS)
    if len(words) > _MOST_LIMITS:
        return ((f"more_than_{_MOST_LIMITS}_limits", 1e15),)
    for word in words:
        name, _, amount = word.partition(":")
        draws[name] = draws.get(name, 0.0) + _amount(amount)
    return tuple(draws.items())


def draws_of(job: ClassAd, now: float) -> Draws:
    """For a job that gets no slot of this pool."""
    return parse_draws(job.string("ConcurrencyLimits", now=now))


def _amount(text: str) -> float:
    try:
        return float(text) if 0 < float(text) < math.inf else 1.0
    except ValueError:
        return 1.0


class Limits:
    def __init__(self, config: Config) -> None:
        self.in_use: dict[str, float] = {}
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        self._default = config.number("CONCURRENCY_LIMIT_DEFAULT")
        self._config = config
        self._sizes: dict[str, float] = {}

    def knob(self, name: str) -> str:
        """The knob that sets the size of this limit."""
        family, dot, _ = name.upper().partition(".")
        knobs = [f"{name.upper()}_LIMIT", *[f"CONCURRENCY_LIMIT_DEFAULT_{family}"] * bool(dot)]
        return next((knob for knob in knobs if self._config.is_set(knob)), "CONCURRENCY_LIMIT_DEFAULT")

    def size(self, name: str) -> float:
        if name not in self._sizes:
            if len(self._sizes) > _SIZES_KEPT:
                self._sizes.clear()
            try:
                self._sizes[name] = self._config.number(self.knob(name), self._default)
            except InputError:
                # Jobs choose the name, so it cannot be checked beforehand. `kuntur why` names the knob.
                self._sizes[name] = 0.0
        return self._sizes[name]

    def exhausted(self, draws: Draws) -> str | None:
        """The first limit that has too little left."""
        for name, amount in draws:
            if self.in_use.get(name, 0.0) + amount > self.size(name) + 1e-6:
                return name
        return None

    def draw(self, draws: Draws, sign: int) -> None:
        for name, amount in draws:
            self.in_use[name] = without_drift(self.in_use.get(name, 0.0) + sign * amount)
            if not self.in_use[name]:
                del self.in_use[name]
