"""The master's Unix socket. The kernel says who calls."""

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from kuntur.daemon.sockets import bind_local, peer_uid
from kuntur.identity import name_of
from kuntur.protocol.admin import MASTER_SOCKET
from kuntur.protocol.frames import HEADER_BYTES, Greeting, frame, unframe
from kuntur.protocol.link import respond
from kuntur.protocol.message import PROTOCOL_VERSION, Message, Refusal, Request, unpack

MAX_REQUEST_BYTES = 2**20
MAX_CONNECTIONS_PER_USER = 32
_IDLE_SECONDS = 60

Answer = Callable[[str, bool, Request[Any]], Awaitable[Message]]
"""Takes the caller's name, whether they are root or the master's owner, and their request."""


class Control:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._connections: Counter[int] = Counter()

    async def open(self, folder: str, is_shared: bool) -> asyncio.Server:
        listener = bind_local(folder, MASTER_SOCKET, is_shared)
        return await asyncio.start_unix_server(self._serve, sock=listener)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = peer_uid(writer)
        self._connections[uid] += 1
        # A caller that hangs up, stalls or sends nonsense loses its connection, and so does any when the master ends.
        endings = (asyncio.IncompleteReadError, asyncio.CancelledError, OSError, Refusal)
        try:
            with contextlib.suppress(*endings):
                if self._connections[uid] <= MAX_CONNECTIONS_PER_USER:
                    await self._converse(uid, reader, writer)
        finally:
            self._connections[uid] -= 1
            writer.close()

    async def _converse(self, uid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        greeting = unpack(unframe(await _read(reader)))

        async def decide(request: Request[Any]) -> Message:
            if greeting != Greeting(PROTOCOL_VERSION):
                raise Refusal("This command and the master are of versions that cannot talk.", "unsupported")
            return await self._answer(name_of(uid) or str(uid), uid in (0, os.geteuid()), request)

        while True:
            writer.write(frame(await respond(unframe(await _read(reader)), decide)))
            await asyncio.wait_for(writer.drain(), _IDLE_SECONDS)


async def _read(reader: asyncio.StreamReader) -> bytes:
    async with asyncio.timeout(_IDLE_SECONDS):
        length = int.from_bytes(await reader.readexactly(HEADER_BYTES))
        if length > MAX_REQUEST_BYTES:
            raise Refusal("The request is too long.")
        return await reader.readexactly(length)
