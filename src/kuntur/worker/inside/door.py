"""The Unix socket that this worker's jobs call. A connection carries a job's key and one request."""

import asyncio
import hmac
import logging
import math
import os
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING

from kuntur.daemon.sockets import bind_local, peer_uid
from kuntur.protocol import inside
from kuntur.protocol.frames import unframe
from kuntur.protocol.message import Done, Message, Refusal, Refused, pack, unpack
from kuntur.slots.run import Run
from kuntur.transfer import wire
from kuntur.transfer.line import BUFFER_BYTES, HelperCrashed, Line
from kuntur.transfer.wire import Severed
from kuntur.worker.inside.chirp import Chirps, ask_manager
from kuntur.worker.inside.keys import door_path, key_of

if TYPE_CHECKING:
    from kuntur.worker.worker import Worker

MAX_REQUEST_BYTES = 2**20
_KEY_BYTES = 128
_OPENING_SECONDS = 30
_CONNECTIONS_A_JOB = 32
_log = logging.getLogger(__name__)


async def serve_jobs(worker: "Worker") -> None:
    listener = bind_local(*os.path.split(door_path(worker.daemon.config, worker.is_local)), worker.daemon.is_shared)
    with closing(await asyncio.start_unix_server(_Door(worker).attend, sock=listener, limit=BUFFER_BYTES)):
        await asyncio.Future()


class _Door:
    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._chirps = Chirps(worker)
        self._connections: Counter[int] = Counter()

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid, line = peer_uid(writer), Line(reader, writer)
        line.patience, line.limit = _OPENING_SECONDS, _KEY_BYTES
        self._connections[uid] += 1
        try:
            with closing(writer):
                await self._converse(uid, line)
        except (Severed, HelperCrashed, OSError) as error:
            _log.debug("A job's call has ended: %s", error)
        finally:
            self._connections -= Counter([uid])

    async def _converse(self, uid: int, line: Line) -> None:
        try:
            if self._connections[uid] > _CONNECTIONS_A_JOB * (len(self._worker.node.active) + 1):
                raise Refusal("Your jobs have too many calls open at this worker.", "unavailable")
            run = self._admit(uid, (await line.receive())[1])
            line.limit = MAX_REQUEST_BYTES
            request = unpack(unframe((await line.receive())[1]))
            line.patience = None
            if isinstance(request, inside.ReachFiles):
                await self._relay(run, line)
            else:
                await line.send(wire.RESULT, wire.encode(pack(await self._answer(run, request))))
        except Refusal as refusal:
            await line.send(wire.REFUSED, wire.encode(Refused(str(refusal), refusal.code)))

    def _admit(self, uid: int, key: bytes) -> Run:
        attempt = key.partition(b":")[0]
        placement = self._worker.execution.placements.get(int(attempt)) if attempt.isdigit() else None
        if placement and uid == placement.order.account.uid:
            run = self._worker.node.active.get(int(attempt))
            if run and hmac.compare_digest(key, key_of(placement.order.start).encode()):
                return run
        raise Refusal("This process belongs to no job that is running here.", "denied")

    async def _answer(self, run: Run, request: Message) -> Message:
        worker = self._worker
        match request:
            case inside.GetAttribute() | inside.SetAttribute() | inside.LogText():
                return await self._chirps.answer(run, request)
            case inside.PostNote() | inside.AwaitNotes():
                return await ask_manager(worker, run, request)
            case inside.Locate() if run.claim:
                cpus = max(1, math.ceil(run.claim.resources.get("Cpus", 1)))
                return inside.Whereabouts(worker.node.machine.slot_name(run.claim), cpus, worker.daemon.public_host)
        raise Refusal(f"A worker does not answer {type(request).__name__} for this job.", "unsupported")

    async def _relay(self, run: Run, line: Line) -> None:
        self._chirps.check(run, "IO")
        plan = self._worker.execution.placements[run.id].plan
        await line.send(wire.RESULT, wire.encode(pack(Done())))
        try:
            await self._worker.courier.relay(plan, "chirp", line)
        except Severed as error:
            raise Refusal(f"The access point at {plan.start.files_at} is out of reach: {error}.") from None
