"""The manager's loop on a real store, with the test as its outlet."""

import asyncio
import time
from contextlib import ExitStack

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


def commits_that_fill_a_pool(path):
    """For each commit, how many starts it released, and how many were stored by then."""

    async def run(resources):
        store, outlet, virtual = Store(lambda: Sqlite(path), resources), Outlet(path), VirtualPool()
        await store.lead()
        engine = Engine(lambda: virtual.config, store, outlet)
        virtual.core, virtual.now = engine.pool, time.time()
        engine.pool.access_point_joined(ACCESS_POINT, "127.0.0.1:1", virtual.config.to_wire(), False)
        virtual.join(cpus=JOBS)
        virtual.submit(JOBS)
        running = asyncio.create_task(engine.run())
        async with asyncio.timeout(60):
            while sum(count for count, _ in outlet.commits) < JOBS:
                await asyncio.sleep(0.01)
        running.cancel()
        return outlet.commits

    with ExitStack() as resources:
        return asyncio.run(run(resources))


def test_many_starts_share_a_commit_but_the_first_do_not_wait_for_the_last(tmp_path, monkeypatch):
    commits = commits_that_fill_a_pool(str(tmp_path / "usual"))
    monkeypatch.setattr(engines, "_SLICES_A_COMMIT", 1)
    slices = commits_that_fill_a_pool(str(tmp_path / "sliced"))
    assert 3 <= len(commits) < len(slices) / 3

    released = 0
    for count, stored in commits:
        released += count
        assert stored == released
