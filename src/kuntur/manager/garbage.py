"""Keeps the garbage collector's pauses short, however many jobs there are.

Python collects when enough more objects have been made than freed. While new jobs replace old ones that never happens,
so the young objects grow to millions, and the collection that comes at last stops the manager for seconds.
"""

import gc
import sys

_JOBS_A_COLLECTION = 1000
_COLLECTIONS_A_FULL_ONE = 200
_FEW_BLOCKS = 1_000_000
"""A full collection cannot be cut into slices, so a larger manager leaves it out."""
_NEVER = 2**31 - 1


def set_thresholds() -> None:
    gc.set_threshold(20_000, 1, _NEVER)


class Garbage:
    def __init__(self) -> None:
        self._jobs = self._collections = 0

    def jobs_changed(self, count: int) -> None:
        self._jobs += count
        if self._jobs >= _JOBS_A_COLLECTION:
            self._jobs, self._collections = 0, self._collections + 1
            is_full = self._collections % _COLLECTIONS_A_FULL_ONE == 0 and sys.getallocatedblocks() < _FEW_BLOCKS
            gc.collect(2 if is_full else 1)
