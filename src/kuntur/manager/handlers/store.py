"""Requests about the store."""

import time

from kuntur.manager.manager import Manager, handles
from kuntur.protocol.message import Caller, Done
from kuntur.protocol.store import TouchStore


@handles(TouchStore)
async def touch_store(manager: Manager, caller: Caller, request: TouchStore) -> Done:
    manager.pool.records("store")["touched_at"] = time.time()
    return Done()
