"""Huge pages, the C heap and the garbage collector."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kuntur.manager import garbage

COLLAPSING = """
import ctypes, json, mmap, re
from kuntur.manager.huge_pages import can_collapse, collapse_dense_stretches

def kilobytes(name):
    return int(re.search(name + r": *(\\d+)", open("/proc/self/smaps_rollup").read())[1])

ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)  # No huge pages meanwhile, even where they are the default.
dense, sparse = (mmap.mmap(-1, 2**25, mmap.MAP_PRIVATE) for _ in range(2))
dense.write(b"x" * len(dense))
sparse[:: 2**18] = b"x" * 2**7
ctypes.CDLL(None).prctl(41, 0, 0, 0, 0)
before = kilobytes("Anonymous"), kilobytes("AnonHugePages")
collapse_dense_stretches()
grown = kilobytes("Anonymous") - before[0], kilobytes("AnonHugePages") - before[1]
print(json.dumps([can_collapse(), *grown, dense[:].count(b"x") == len(dense)]))
"""

REPLACING = """
import gc, sys
from kuntur.manager import garbage

garbage.set_thresholds()
jobs, most_young, tender = [[] for _ in range(200_000)], 0, garbage.Garbage(0)
gc.collect()
for number in range(len(jobs)):
    jobs[number] = []
    if number % 10_000 == 0:
        most_young = max(most_young, len(gc.get_objects(0)))
        if sys.argv[1] == "tended":
            tender.tend(10_000, 0)
print(most_young)
"""

SCATTERING = """
import asyncio, sys
from kuntur.daemon import heap

heap._REST_SECONDS = 0
ballast = b"x" * heap.LARGE_BYTES * (sys.argv[1] == "large")
kept = [b"x" * 50_000 for _ in range(1000)][9::10]
before = heap.resident_bytes()

async def rest():
    trimming = asyncio.create_task(heap.keep_trimmed(sys.argv[2]))
    for _ in range(5):
        await asyncio.sleep(0)

asyncio.run(rest())
print((before - heap.resident_bytes()) >> 20)
"""


def output_of(program, *arguments):
    return json.loads(subprocess.check_output([sys.executable, "-c", program, *arguments]))


def test_memory_in_use_throughout_moves_into_huge_pages_and_no_other_does():
    is_possible, more_kb, more_huge_kb, is_intact = output_of(COLLAPSING)
    if not is_possible:
        pytest.skip("huge pages are switched off, or this kernel has no MADV_COLLAPSE")
    assert is_intact and more_huge_kb >= 16_000 and more_kb < 2000


def test_holes_in_the_heap_go_back_to_the_kernel_except_in_a_large_manager():
    assert output_of(SCATTERING, "large", "manager") < 5
    assert output_of(SCATTERING, "small", "manager") > 35
    assert output_of(SCATTERING, "large", "access") > 35


def test_all_garbage_is_collected_hourly_in_a_small_manager_and_in_a_large_one_when_it_has_doubled(monkeypatch):
    collections, tender, hours = [], garbage.Garbage(0), []
    monkeypatch.setattr(garbage, "gc", SimpleNamespace(collect=lambda: collections.append(hours[-1])))
    for hour, millions in [(0.5, 0.5), (1, 0.5), (1.5, 0.5), (2, 0.5), (3, 3), (4, 5.9), (5, 6), (6, 6), (7, 0.9)]:
        hours.append(hour)
        monkeypatch.setattr(garbage, "sys", SimpleNamespace(getallocatedblocks=lambda count=millions: count * 1e6))
        tender.tend(0, hour * 3600)
    assert collections == [1, 2, 3, 5, 7]


def test_young_objects_do_not_pile_up_while_new_jobs_replace_old_ones():
    assert output_of(REPLACING, "tended") < 40_000 < output_of(REPLACING, "untended")
