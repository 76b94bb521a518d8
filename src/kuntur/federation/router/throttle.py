"""Keeps a route on which jobs only fail from draining the queue."""

from dataclasses import dataclass

_WINDOW_SECONDS = 60.0
_MOST_EXCESS = 16.0


@dataclass
class Throttle:
    """Failures fill a bucket that leaks at the tolerated rate. While it overflows, jobs leave only at that rate."""

    level: float = 0.0
    changed_at: float = 0.0
    last_sent_at: float = 0.0

    def count(self, has_failed: bool, rate: float, now: float) -> None:
        level = self._level(rate, now)
        self.level = min(level + 1, _brim(rate) + _MOST_EXCESS) if has_failed else level / 2
        self.changed_at = now

    def opens_at(self, rate: float, now: float) -> float:
        """When the next job may leave."""
        excess = self._level(rate, now) - _brim(rate)
        if excess <= 0:
            return now
        return min(self.last_sent_at + 1 / rate, now + excess / rate) if rate > 0 else self.last_sent_at + 3600

    def _level(self, rate: float, now: float) -> float:
        return max(0.0, self.level - rate * (now - self.changed_at))


def _brim(rate: float) -> float:
    return rate * _WINDOW_SECONDS
