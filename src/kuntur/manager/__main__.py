"""The manager daemon."""

import asyncio
import sys
from collections.abc import Awaitable
from contextlib import ExitStack

from kuntur.daemon import Daemon, run_daemon
from kuntur.daemon.imports import import_packages
from kuntur.manager import garbage
from kuntur.manager.huge_pages import keep_in_huge_pages
from kuntur.manager.manager import Manager
from kuntur.manager.server import serve
from kuntur.manager.succession import Succession
from kuntur.store.location import open_database
from kuntur.store.store import Store


async def _main(daemon: Daemon) -> None:
    stopped = asyncio.create_task(daemon.stopped())
    with ExitStack() as resources:
        store = Store(lambda: open_database(daemon.config), resources)
        succession = Succession(daemon, store)
        claim = asyncio.create_task(store.lead(succession.may_take_over))
        await asyncio.wait([claim, stopped], return_when=asyncio.FIRST_COMPLETED)
        if claim.done():
            term, manager = claim.result(), Manager(daemon, store)
            succession.take_office(manager.pool)
            await _lead(daemon, manager, term)
        claim.cancel()


async def _lead(daemon: Daemon, manager: Manager, term: Awaitable[None]) -> None:
    async def last_out_term() -> None:
        await term

    async with serve(daemon, manager), asyncio.TaskGroup() as group:
        duties = manager.engine.run(), manager.engine.prune(), keep_in_huge_pages(), last_out_term()
        tasks = [group.create_task(duty) for duty in duties]
        daemon.ready()
        await daemon.stopped()
        await manager.engine.finish()
        for task in tasks:
            task.cancel()


if __name__ == "__main__":
    import_packages("kuntur.manager.handlers")
    # The store's threads wait this long for the interpreter's lock, after every statement.
    sys.setswitchinterval(0.001)
    garbage.set_thresholds()
    sys.exit(run_daemon("NEGOTIATOR", _main))
