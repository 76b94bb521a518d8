"""Keeps the garbage collector's pauses short, however many jobs there are.

Python collects when enough more objects have been made than freed. While new jobs replace old ones that never happens,
so the young objects grow to millions, and the collection that comes at last stops the manager for seconds.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_JOBS_A_COLLECTION = 1000
_LOOK_SECONDS = 3600
_FEW_BLOCKS = 1_000_000
_NEVER = 2**31 - 1


def set_thresholds() -> None:
    gc.set_threshold(20_000, 1, _NEVER)


@contextmanager
def making_lasting_objects() -> Iterator[None]:
    """They go straight into the oldest generation, unexamined."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def collect_all() -> None:
    """Twice, as objects that the collector does not track let go of theirs only in the first."""
    gc.collect()
    gc.collect()


class Garbage:
    def __init__(self, ticks: float) -> None:
        self._jobs = 0
        self._next_look = ticks + _LOOK_SECONDS
        self._blocks_kept = 0

    def tend(self, jobs_changed: int, ticks: float) -> None:
        self._jobs += jobs_changed
        if self._jobs >= _JOBS_A_COLLECTION:
            self._jobs = 0
            gc.collect(1)
        if ticks >= self._next_look:
            self._next_look = ticks + _LOOK_SECONDS
            # A full collection cannot be cut into slices, so a large manager has one only when it has doubled.
            if not _FEW_BLOCKS <= sys.getallocatedblocks() < 2 * self._blocks_kept:
                gc.collect()
                self._blocks_kept = sys.getallocatedblocks()
