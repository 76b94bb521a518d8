"""A daemon's end of a connection that carries frames."""

import asyncio
import socket
from typing import TypeVar

import msgspec

from kuntur.transfer import wire
from kuntur.transfer.wire import Severed

T = TypeVar("T")

BUFFER_BYTES = 2**19
_SMALL_BYTES = 2**12


class HelperCrashed(Exception):
    """A task raised an exception that it did not expect. The text is its traceback."""

    @property
    def summary(self) -> str:
        return str(self).strip().rpartition("\n")[2]


class Line:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self.patience: float | None = None
        """How many seconds to wait for a frame, or for room to send one."""
        self.limit = wire.MAX_FRAME_BYTES
        self.is_speaking = False
        """Whether the other end is in the middle of its turn."""

    @property
    def is_open(self) -> bool:
        return not (self.reader.at_eof() or self.writer.is_closing())

    async def send(self, kind: int, payload: bytes = b"") -> None:
        if self.writer.is_closing():
            raise Severed("the connection was closed")
        self.writer.write(wire.HEADER.pack(kind, len(payload)) + payload)
        if self.writer.transport.get_write_buffer_size() or len(payload) > _SMALL_BYTES:
            try:
                async with asyncio.timeout(self.patience):
                    await self.writer.drain()
            except OSError as error:
                raise _severed(error) from error

    async def receive(self) -> tuple[int, bytes]:
        try:
            if self.patience is None:
                return await self._read()
            async with asyncio.timeout(self.patience):
                return await self._read()
        except (OSError, EOFError) as error:
            raise _severed(error) from error

    async def _read(self) -> tuple[int, bytes]:
        while True:
            kind, length = wire.parse_header(await self.reader.readexactly(wire.HEADER.size), self.limit)
            payload = await self.reader.readexactly(length)
            if kind != wire.PULSE:
                self.is_speaking = kind in (wire.OPEN, wire.DATA)
                return kind, payload

    async def relay_turn(self, to: "Line") -> tuple[int, bytes]:
        """Pass records on until the turn is over. Returns the frame that ended it, which is passed on only if OVER."""
        while True:
            kind, payload = await self.receive()
            if kind in (wire.DATA, wire.OVER):
                await to.send(kind, payload)
            if kind != wire.DATA:
                return kind, payload

    async def perform(self, task: msgspec.Struct, result: type[T]) -> T:
        """Have the helper at the other end do a task that needs no conversation."""
        await self.send(wire.TASK, wire.encode(task))
        return result_of(*await self.receive(), result)

    def close(self) -> None:
        self.writer.transport.abort()


def result_of(kind: int, payload: bytes, result: type[T]) -> T:
    if kind == wire.CRASH:
        raise HelperCrashed(payload.decode())
    if kind != wire.RESULT:
        raise Severed(f"a frame of kind {kind} came out of turn")
    return msgspec.msgpack.decode(payload, type=result)


def notice_silent_loss(writer: asyncio.StreamWriter) -> None:
    """Have the kernel close a TCP connection within two minutes of its peer vanishing."""
    connection = writer.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in ((socket.TCP_KEEPIDLE, 60), (socket.TCP_KEEPINTVL, 15), (socket.TCP_KEEPCNT, 4)):
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def _severed(error: Exception) -> Severed:
    return Severed("the other end fell silent" if isinstance(error, TimeoutError) else "the connection was closed")
