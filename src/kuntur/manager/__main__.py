"""The manager daemon."""

import asyncio
import gc
import importlib
import os
import pkgutil
import sys
from contextlib import closing

from kuntur.daemon import Daemon, run_daemon
from kuntur.manager.manager import Manager
from kuntur.manager.server import serve
from kuntur.store.store import Store

STORE_FILE = "queue.sqlite"


async def _main(daemon: Daemon) -> None:
    with closing(Store(os.path.join(daemon.state_folder, STORE_FILE))) as store:
        manager = Manager(daemon, store)
        async with serve(daemon, manager), asyncio.TaskGroup() as group:
            tasks = [group.create_task(manager.engine.run()), group.create_task(manager.engine.prune())]
            daemon.ready()
            await daemon.stopped()
            await manager.engine.finish()
            for task in tasks:
                task.cancel()


def _import_all(package: str) -> None:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)


if __name__ == "__main__":
    _import_all("kuntur.manager.handlers")
    # The store's threads wait this long for the interpreter's lock, after every statement.
    sys.setswitchinterval(0.001)
    # Most objects here are jobs, which last. Looking for cycles as often as usual would stall a long queue.
    gc.set_threshold(20_000, 20, 1000)
    sys.exit(run_daemon("NEGOTIATOR", _main))
