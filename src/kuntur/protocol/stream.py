"""Messages on an asyncio stream, and a link's batches between the master and a daemon that it started."""

import asyncio
import socket
from contextlib import suppress

from kuntur.protocol.frames import HEADER_BYTES, body_length, unframe
from kuntur.protocol.message import Packed
from kuntur.protocol.transport import Take, deliver_from

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_COPY_BYTES = 2**18


async def read_message(reader: asyncio.StreamReader) -> Packed:
    """Raises EOFError if the other end has hung up."""
    return unframe(await reader.readexactly(body_length(await reader.readexactly(HEADER_BYTES))))


async def splice(one: Stream, other: Stream) -> None:
    """Carry bytes both ways, until either end hangs up."""
    copies = [asyncio.create_task(_copy(*way)) for way in ((one[0], other[1]), (other[0], one[1]))]
    try:
        await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for copy in copies:
            copy.cancel()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):  # An end that is lost has hung up.
        while (data := await reader.read(_COPY_BYTES)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()


class StreamTransport:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def open(cls, channel: socket.socket) -> "StreamTransport":
        return cls(*await asyncio.open_unix_connection(sock=channel))

    def post(self, body: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError("the socket is closed")
        self._writer.write(len(body).to_bytes(HEADER_BYTES) + body)

    async def send(self, batch: bytes) -> None:
        self.post(batch)
        await self._writer.drain()

    async def deliver(self, take: Take) -> None:
        await deliver_from(self.receive, take)

    async def receive(self) -> bytes | None:
        try:
            return await self._reader.readexactly(int.from_bytes(await self._reader.readexactly(HEADER_BYTES)))
        except (asyncio.IncompleteReadError, OSError):
            return None

    def close(self) -> None:
        self._writer.close()
