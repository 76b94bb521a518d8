"""Which cores each job is pinned to."""

import math
import os


class Cores:
    def __init__(self) -> None:
        cores = sorted(os.sched_getaffinity(0))
        # Several pools on one machine would otherwise all begin on its first core.
        first = os.getpid() % len(cores)
        self._jobs = dict.fromkeys(cores[first:] + cores[:first], 0)

    def choose(self, count: float) -> list[int]:
        """The least used, as NUM_CPUS may promise more cores than there are."""
        return sorted(sorted(self._jobs, key=self._jobs.__getitem__)[: max(math.ceil(count), 1)])

    def count(self, cores: list[int], change: int) -> None:
        for core in cores:
            if core in self._jobs:
                self._jobs[core] += change
