"""What happened in a simulation, and the figures that follow."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Stint(NamedTuple):
    """One node's time in a slot."""

    began: float
    ended: float
    cores: float
    is_lost: bool


@dataclass(slots=True)
class Tally:
    """Of one submitter."""

    submitted: int = 0
    completed: int = 0
    evicted: int = 0
    waits: list[float] = field(default_factory=list)
    """From submission to the first start."""
    stints: list[Stint] = field(default_factory=list)

    def core_seconds(self, start: float = 0.0, end: float = math.inf) -> float:
        return sum(each.cores * max(0.0, min(end, each.ended) - max(start, each.began)) for each in self.stints)

    @property
    def lost_core_seconds(self) -> float:
        return sum(each.cores * (each.ended - each.began) for each in self.stints if each.is_lost)

    def cores_over_time(self, length: float, steps: int) -> list[float]:
        """The mean in each of `steps` equal periods."""
        step, means = length / steps, [0.0] * steps
        for began, ended, cores, _ in self.stints:
            for index in range(int(began / step), min(steps, int(ended / step) + 1)):
                means[index] += cores * max(0.0, min(ended, (index + 1) * step) - max(began, index * step)) / step
        return means


@dataclass(slots=True)
class Results:
    cores: float
    length: float = 0.0
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    notes: dict[str, None] = field(default_factory=dict)

    def utilisation(self, start: float = 0.0) -> float:
        used = sum(tally.core_seconds(start) for tally in self.tallies.values())
        return used / (self.cores * (self.length - start)) if used else 0.0

    def figures(self) -> dict[str, dict[str, float | None]]:
        """For each submitter, the heaviest user first."""
        used = {name: tally.core_seconds() for name, tally in self.tallies.items()}
        total = sum(used.values()) or 1.0
        return {name: _figures(self.tallies[name], used[name], total) for name in sorted(used, key=lambda n: -used[n])}


def _figures(tally: Tally, used: float, total: float) -> dict[str, float | None]:
    waits = sorted(tally.waits)
    return {
        "share": used / total,
        "core_hours": used / 3600,
        "completed": tally.completed,
        "never_started": tally.submitted - len(waits),
        "mean_wait_seconds": sum(waits) / len(waits) if waits else None,
        "p95_wait_seconds": waits[math.ceil(0.95 * len(waits)) - 1] if waits else None,
        "evictions": tally.evicted,
        "lost_core_hours": tally.lost_core_seconds / 3600,
    }
