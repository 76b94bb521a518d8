"""A trace in the Standard Workload Format of the Parallel Workloads Archive."""

import math
import re
from functools import partial
from itertools import repeat

from kuntur.config.text import read_text
from kuntur.errors import InputError
from kuntur.simulator.workload import DOMAIN, MEMORY_PER_CORE, MOST_SLOTS, Arrival, Workload, job_ad, machine

_FIELDS = 18
_SUBMITTED, _RUN_TIME, _ALLOCATED, _REQUESTED, _REQUESTED_TIME, _STATUS, _USER = 1, 3, 4, 7, 8, 10, 11
_PARTIAL_RUNS = (2, 3, 4)
"""A job that was checkpointed has a line for each part of its run, beside the one for the whole."""


def read_trace(path: str, size: tuple[int, int] | None = None) -> Workload:
    """`size` is a number of machines and the cores of each. By default it comes from the trace's header."""
    text = read_text(path)
    count, cores = size or _size_in_header(text, path)
    if count > MOST_SLOTS:
        raise InputError(path, 0, f"{count:,} machines are past the limit of {MOST_SLOTS:,}.", "Use --machines.")
    lines = [(number, line.partition(";")[0].split()) for number, line in enumerate(text.split("\n"), 1)]
    rows = [_numbers(words, path, number) for number, words in lines if words]
    rows = [row for row in rows if row[_STATUS] not in _PARTIAL_RUNS]
    usable = [row for row in rows if row[_RUN_TIME] > 0 and row[_SUBMITTED] >= 0 and 0 < _width(row) <= count * cores]
    if not usable:
        raise InputError(path, 0, "It has no job with a run time and a width that fits the pool.", "Check --machines.")
    start = min(row[_SUBMITTED] for row in usable)
    names = [f"m{number:04}" for number in range(1, count + 1)]
    machines = {name: machine(name, cores, cores * MEMORY_PER_CORE, False, {}) for name in names}
    workload = Workload(machines, [_arrival(row, start, cores) for row in usable])
    if len(usable) < len(rows):
        workload.notes.append(f"Left out {len(rows) - len(usable)} jobs that never ran, or are wider than the pool.")
    return workload


def _size_in_header(text: str, path: str) -> tuple[int, int]:
    header = {
        key.lower(): int(n) for key, n in re.findall(r"(?im)^[ \t]*;[ \t]*Max(Nodes|Procs):[ \t]*(\d{1,9})", text)
    }
    cores = header.get("procs") or header.get("nodes")
    if not cores:
        raise InputError(
            path, 0, "Its header has neither MaxProcs nor MaxNodes.", "Give a pool, as in --machines 20x32."
        )
    count = header.get("nodes") or 1
    return count, math.ceil(cores / count)


def _numbers(words: list[str], path: str, line: int) -> list[float]:
    try:
        row = [float(word) for word in words]
    except ValueError:
        row = []
    if len(row) < _FIELDS or not all(abs(number) < 1e15 for number in row):
        remedy = "A job is a line of 18 numbers, and a comment begins with a semicolon."
        raise InputError(path, line, "This is not a line of the Standard Workload Format.", remedy)
    return row


def _width(row: list[float]) -> int:
    return int(row[_ALLOCATED] if row[_ALLOCATED] > 0 else row[_REQUESTED])


def _arrival(row: list[float], start: float, cores: int) -> Arrival:
    """A job wider than one machine becomes a gang of equal nodes, as large as divide it evenly."""
    width = _width(row)
    each = width if width <= cores else math.gcd(width, cores)
    ad = job_ad(each, 128, width // each if width > cores else 0)
    if row[_REQUESTED_TIME] > 0:
        ad["AllowedExecuteDuration"] = int(max(row[_REQUESTED_TIME], row[_RUN_TIME] + 1))
    owner = f"user{int(row[_USER])}" if row[_USER] >= 0 else "unknown"
    return Arrival(row[_SUBMITTED] - start, f"{owner}@{DOMAIN}", ad, 1, partial(repeat, row[_RUN_TIME]))
