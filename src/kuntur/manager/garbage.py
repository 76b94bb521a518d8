"""Keeps the garbage collector's pauses short, however many jobs there are.

Python collects when enough more objects have been made than freed. While new jobs replace old ones that never happens,
so the young objects grow to millions, and the collection that comes at last stops the manager for seconds.
"""

import asyncio
import gc
import sys

_MOST_YOUNG = 20_000
_NEVER = 2**31 - 1
_LOOK_SECONDS, _LOOKS_A_FULL_COLLECTION = 2, 300
_FEW_BLOCKS = 1_000_000
"""A full collection waits until the manager is this small, as it cannot be cut into slices."""


def set_thresholds() -> None:
    gc.set_threshold(_MOST_YOUNG, 1, _NEVER)


async def collect_in_good_time() -> None:
    while True:
        for _ in range(_LOOKS_A_FULL_COLLECTION):
            await asyncio.sleep(_LOOK_SECONDS)
            collect_if_many_are_young()
        if sys.getallocatedblocks() < _FEW_BLOCKS:
            gc.collect()


def collect_if_many_are_young() -> None:
    if len(gc.get_objects(0)) > _MOST_YOUNG:
        gc.collect(1)
