import asyncio
import itertools
from functools import partial
from types import SimpleNamespace

import pytest

from kuntur.manager import reading_line
from kuntur.manager.reading_line import ReadingLine


def rounds_of(join):
    """What is read in each round of the event loop, after `join(line, read)`."""

    async def run():
        rounds = []
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: rounds[-1].append("fault"))
        join(ReadingLine(), lambda name: rounds[-1].append(name))
        while not rounds or rounds[-1]:
            rounds.append([])
            await asyncio.sleep(0)
        return rounds[:-1]

    return asyncio.run(run())


def test_a_long_line_is_read_in_order_and_lets_the_event_loop_go_round(monkeypatch):
    four_milliseconds_each = itertools.count(0, 0.004)
    monkeypatch.setattr(reading_line, "time", SimpleNamespace(monotonic=lambda: next(four_milliseconds_each)))
    rounds = rounds_of(lambda line, read: [line.join(partial(read, number)) for number in range(7)])
    assert rounds == [[0, 1, 2], [3, 4, 5], [6]]


def test_a_link_with_more_to_say_goes_to_the_back_and_a_fault_stops_no_other(monkeypatch):
    monkeypatch.setattr(reading_line, "_SECONDS_A_ROUND", 3600)

    def join(line, read):
        line.join(lambda: (read("long"), line.join(partial(read, "long again"))))
        line.join(lambda: 1 / 0)
        line.join(partial(read, "short"))

    assert rounds_of(join) == [["long", "fault"], ["short", "long again"]]


def test_the_longest_wait_is_that_of_the_first_in_line(monkeypatch):
    clock, waits = SimpleNamespace(now=0), []
    monkeypatch.setattr(reading_line, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def join(line, read):
        for clock.now in (1, 3, 7):
            line.join(lambda: waits.append(line.longest_wait))
        waits.append(line.longest_wait)

    rounds_of(join)
    assert waits == [6, 4, 0, 0]


@pytest.mark.parametrize("is_committing", [True, False])
def test_reading_slows_down_while_no_commit_begins_but_does_not_stop(monkeypatch, is_committing):
    clock, reads, rests = SimpleNamespace(now=0), [], []
    monkeypatch.setattr(reading_line, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def run():
        line, loop, done = ReadingLine(), asyncio.get_running_loop(), asyncio.Event()
        loop.call_later = lambda seconds, serve: (rests.append(len(reads)), loop.call_soon(serve))

        def read():
            clock.now += 0.04
            reads.append(1)
            if is_committing:
                line.commit_begins()

        for step in [read] * 6 + [done.set]:
            line.join(step)
        await done.wait()

    asyncio.run(run())
    assert (len(reads), rests) == (6, [] if is_committing else [3, 4, 5, 6])
