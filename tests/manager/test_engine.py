"""The manager's loop on a real store, with the test as its outlet."""

import asyncio
import time
from contextlib import ExitStack
from types import SimpleNamespace

from harness.virtual import ACCESS_POINT, VirtualPool

from kuntur.manager import engine as engines
from kuntur.manager.engine import Engine
from kuntur.pool.orders import StartOrder
from kuntur.store.sqlite import Sqlite
from kuntur.store.store import Store

JOBS = 2000


class Outlet:
    def __init__(self, path):
        self.path, self.commits = path, []

    def start_over(self, parcels):
        assert not parcels

    def address(self, orders, parcels):
        starts = [order for order in orders if isinstance(order, StartOrder)]
        return lambda: starts and self.commits.append((len(starts), self.stored_attempts()))

    def stored_attempts(self):
        database = Sqlite(self.path)
        ((count,),) = database.rows("SELECT count(*) FROM attempts")
        database.close()
        return count


def with_engine(path, use):
    """Run `use(engine, outlet, virtual)` beside the engine. `virtual` acts on the engine's core."""

    async def run(resources):
        store, outlet, virtual = Store(lambda: Sqlite(path), resources), Outlet(path), VirtualPool()
        await store.lead()
        engine = Engine(lambda: virtual.config, store, outlet)
        virtual.core, virtual.now = engine.pool, time.time()
        engine.pool.access_point_joined(ACCESS_POINT, "127.0.0.1:1", virtual.config.to_wire(), False)
        running = asyncio.create_task(engine.run())
        async with asyncio.timeout(60):
            result = await use(engine, outlet, virtual)
        running.cancel()
        return result

    with ExitStack() as resources:
        return asyncio.run(run(resources))


async def fill(engine, outlet, virtual, jobs=JOBS):
    """For each commit, how many starts it released, and how many were stored by then."""
    virtual.join(cpus=jobs)
    virtual.submit(jobs)
    while sum(count for count, _ in outlet.commits) < jobs:
        await asyncio.sleep(0.01)
    return outlet.commits


def test_many_starts_share_a_commit_but_the_first_do_not_wait_for_the_last(tmp_path, monkeypatch):
    commits = with_engine(str(tmp_path / "usual"), fill)
    monkeypatch.setattr(engines, "_SLICES_A_COMMIT", 1)
    slices = with_engine(str(tmp_path / "sliced"), fill)
    assert 3 <= len(commits) < len(slices) / 3

    released = 0
    for count, stored in commits:
        released += count
        assert stored == released


def test_a_lease_does_not_end_while_what_the_worker_said_in_time_may_be_waiting_to_be_read(tmp_path, monkeypatch):
    async def use(engine, outlet, virtual):
        await fill(engine, outlet, virtual, jobs=1)
        past_the_lease, attempts = engines.ticks() + 110, []
        monkeypatch.setattr(engines, "ticks", lambda: past_the_lease)
        virtual.core.worker_left("w", virtual.now)
        for wait in (20, 5):
            engine.lines["worker"] = SimpleNamespace(longest_wait=wait, commit_begins=lambda: None)
            await engine.committed()
            attempts.append(outlet.stored_attempts())
        return attempts

    assert with_engine(str(tmp_path / "store"), use) == [1, 0]
