"""A bar on a terminal, and a line now and then anywhere else."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[int, int, int], None]
"""Takes the numbers of running, idle and held jobs."""

_LINE_SECONDS = 2
_STUCK_SECONDS = 15


@contextmanager
def progress_display(total: int, clusters: list[int]) -> Iterator[Show]:
    last_ran = time.monotonic()
    with _bar(total) if sys.stdout.isatty() else _lines(total) as draw:

        def show(running: int, idle: int, held: int) -> None:
            nonlocal last_ran
            numbers = {"running": running, "idle": idle, "held": held}
            draw(total - running - idle - held, ", ".join(f"{n} {state}" for state, n in numbers.items() if n))
            if running and last_ran != math.inf:
                last_ran = time.monotonic()
            elif idle and time.monotonic() - last_ran > _STUCK_SECONDS:
                last_ran = math.inf
                print(f"No job is running. 'kuntur why {clusters[0]}' says what they wait for.", file=sys.stderr)

        yield show


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int, str], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(*columns, refresh_per_second=5) as progress:
        task = progress.add_task("", total=total)
        yield lambda done, states: progress.update(task, completed=done, description=states)


@contextmanager
def _lines(total: int) -> Iterator[Callable[[int, str], None]]:
    began = time.monotonic()
    due, printed = began + _LINE_SECONDS, ""

    def draw(done: int, states: str) -> None:
        nonlocal due, printed
        line, now = f"{done} of {total} ended; {states}", time.monotonic()
        if states and line != printed and now >= due:
            print(line, flush=True)
            # A run of days should not fill a log.
            due, printed = now + max(_LINE_SECONDS, (now - began) / 20), line

    yield draw
