"""Passes administrators' requests on to the worker that they name."""

import asyncio
import re
import time
from typing import Any

from kuntur.manager.manager import Manager, handles
from kuntur.protocol.maintenance import CancelDrain, Drain, ListTenants, VacateSlots
from kuntur.protocol.message import Caller, Done, Message, Refusal

_PATIENCE = 20.0


def _worker_named(manager: Manager, name: str) -> str:
    """A slot stands for its worker, and a host may go without its domain."""
    wanted = re.sub(r"^slot[0-9_]+@", "", name.lower())
    workers = [worker for worker in manager.workers if worker in manager.pool.scheduler.machines]
    found = [worker for worker in workers if worker.lower() == wanted] or [
        worker
        for worker in workers
        if any(f"{part}.".startswith(f"{wanted}.") for part in (worker.lower(), worker.lower().rpartition("@")[2]))
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise Refusal(f"{name} could mean {' or '.join(sorted(found)[:5])}. Give one of those names.")
    raise Refusal(f"No worker named {name} is connected. condor_status lists those that are.", "not_found")


async def _pass_on(manager: Manager, caller: Caller, request: Any) -> Message:
    worker = _worker_named(manager, request.name)
    try:
        reply: Message = await asyncio.wait_for(manager.workers[worker].ask(request), _PATIENCE)
    except TimeoutError:
        raise Refusal(f"{worker} did not answer within {_PATIENCE:g} seconds.", "unavailable") from None
    return reply


@handles(CancelDrain)
async def cancel_drain(manager: Manager, caller: Caller, request: CancelDrain) -> Message:
    """It is also how an administrator says that a worker which failed every job is mended."""
    worker = _worker_named(manager, request.name)
    reply = await _pass_on(manager, caller, request)
    if not request.request_id and manager.pool.reopen(worker, time.time()):
        manager.engine.wake()
        return Done()
    return reply


for _kind in (Drain, VacateSlots, ListTenants):
    handles(_kind)(_pass_on)
