"""Joins a user's connection to one that the worker of their running job dials back, for tail and ssh."""

import asyncio
import secrets
from contextlib import closing

from kuntur.access.uplink import Uplink
from kuntur.protocol.access import RequestChannel
from kuntur.protocol.dashboard import PEEK_BYTES, PeekAtOutput
from kuntur.protocol.files import OpenChannel, ReadTails, Tails
from kuntur.protocol.frames import frame
from kuntur.protocol.message import Caller, Done, Packed, Refusal, pack, reply_to, unpack
from kuntur.protocol.stream import read_message, splice
from kuntur.transfer.line import Line

_DIAL_SECONDS = 30


class Channels:
    def __init__(self, uplink: Uplink) -> None:
        self._uplink = uplink
        self._awaited: dict[str, asyncio.Future[Line]] = {}

    async def connect(
        self, packed: Packed, caller: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Serve an `OpenChannel`, until either end hangs up."""
        request = unpack(packed)
        assert isinstance(request, OpenChannel)
        worker = await self._summon(request, caller)
        with closing(worker.writer):
            if writer.is_closing():
                return
            writer.write(frame(pack(Done())))
            await splice((reader, writer), (worker.reader, worker.writer))

    async def peek(self, request: PeekAtOutput, caller: Caller) -> Tails:
        """Read a job's output once, for the manager's dashboard."""
        worker = await self._summon(OpenChannel(request.cluster, request.proc, "tail", node=request.node), caller)
        read = ReadTails(True, True, [], [], PEEK_BYTES)
        with closing(worker.writer):
            try:
                async with asyncio.timeout(_DIAL_SECONDS):
                    worker.writer.write(frame(pack(read)))
                    return reply_to(read, await read_message(worker.reader))
            except (OSError, EOFError):
                raise Refusal(f"The worker of job {request.cluster}.{request.proc} sent no output.") from None

    def arrive(self, secret: str, worker: Line) -> bool:
        """Whether a user was waiting for this connection, and now has it. A secret serves once."""
        awaited = self._awaited.pop(secret, None)
        if awaited is None or awaited.done():
            return False
        awaited.set_result(worker)
        return True

    async def _summon(self, request: OpenChannel, caller: Caller) -> Line:
        secret = secrets.token_urlsafe()
        arrival: asyncio.Future[Line] = asyncio.get_running_loop().create_future()
        self._awaited[secret] = arrival
        try:
            order = RequestChannel(
                request.cluster, request.proc, request.purpose, request.options, secret, request.node
            )
            await (await self._uplink.link()).ask(order, caller)
            return await asyncio.wait_for(arrival, _DIAL_SECONDS)
        except TimeoutError:
            job = f"{request.cluster}.{request.proc}"
            raise Refusal(f"The worker of job {job} did not call back in {_DIAL_SECONDS} s.", "unavailable") from None
        finally:
            self._awaited.pop(secret, None)
