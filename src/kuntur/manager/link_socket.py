"""The manager's end of a link's WebSocket, from the handshake on. The frames are those of RFC 6455.

Each of thousands of links speaks too seldom to stay in the processor's cache, so a message costs about as much as the
objects that it touches. aiohttp's WebSocket wakes a task and a timer for each. This one only calls the link.
"""

import asyncio
import logging
import struct

from kuntur.manager.reading_line import ReadingLine
from kuntur.protocol.link import MAX_BATCH_BYTES
from kuntur.protocol.transport import BYTES_A_TURN, CLOSE_SECONDS, Take
from kuntur.protocol.websocket import HEARTBEAT_SECONDS

_CONTINUATION, _BINARY, _CLOSE, _PING, _PONG = 0, 2, 8, 9, 10
_FINAL = _MASKED = 0x80
_LONGEST_SHORT, _TWO_BYTE_SIZE, _EIGHT_BYTE_SIZE = 125, 126, 127
_SHORTEST_HEADER, _MASK_BYTES = 6, 4
_NORMAL_CLOSURE = (1000).to_bytes(2)
_EMPTY_PING = bytes([_FINAL | _PING, _MASKED])
_BACKLOG_BYTES = 2**18
_log = logging.getLogger(__name__)


class _BadFrameError(Exception):
    pass


class LinkSocket(asyncio.Protocol):
    """It takes the connection over from its HTTP handler, which hears only of its end."""

    __slots__ = (
        *("_alarm", "_connection", "_delivered", "_handler", "_heard_at", "_is_closing", "_is_resting"),
        *("_line", "_loop", "_pieces", "_room", "_take", "_unread", "lost"),
    )

    def __init__(self, connection: asyncio.Transport, line: ReadingLine) -> None:
        self._loop = asyncio.get_running_loop()
        self.lost: asyncio.Future[None] = self._loop.create_future()
        self._connection = connection
        self._line = line
        self._handler = connection.get_protocol()
        self._unread = bytearray()
        self._pieces: bytearray | None = None
        """Of a batch that comes in several frames."""
        self._take: Take | None = None
        self._delivered: asyncio.Future[None] = self._loop.create_future()
        self._room: asyncio.Future[None] | None = None
        self._is_resting = True
        """What arrives is kept for a later `_go_on`."""
        self._is_closing = False
        self._heard_at = self._loop.time()
        self._alarm = self._loop.call_later(HEARTBEAT_SECONDS, self._check_pulse)
        connection.set_protocol(self)

    def send(self, batch: bytes) -> asyncio.Future[None] | None:
        self._write(_BINARY, batch)
        return self._room

    async def deliver(self, take: Take) -> None:
        self._take = take
        try:
            self._go_on()
            await self._delivered
        finally:
            self._take = None

    def close(self) -> None:
        """The peer has a moment to close its end. Hanging up on what it still sends could lose what it has not read."""
        self._end_delivery()
        if not self._is_closing:
            self._write(_CLOSE, _NORMAL_CLOSURE)
            self._is_closing = True
            self._alarm.cancel()
            self._alarm = self._loop.call_later(CLOSE_SECONDS, self._connection.abort)

    def data_received(self, data: bytes) -> None:
        self._heard_at = self._loop.time()
        self._unread += data
        # A peer hangs up if its ping waits long in the line. One pong too many is allowed, so the test may be rough.
        if _EMPTY_PING in data and self._line.longest_wait:
            self._pong(b"")
        if not self._is_resting:
            self._rest()
        elif len(self._unread) > _BACKLOG_BYTES:
            self._connection.pause_reading()

    def pause_writing(self) -> None:
        self._room = self._loop.create_future()

    def resume_writing(self) -> None:
        if self._room and not self._room.done():
            self._room.set_result(None)
        self._room = None

    def connection_lost(self, error: Exception | None) -> None:
        self._is_closing = True
        self._alarm.cancel()
        self.lost.set_result(None)
        self.resume_writing()
        if not self._is_resting:
            self._end_delivery()
        self._handler.connection_lost(error)

    def _rest(self) -> None:
        self._is_resting = True
        self._line.join(self._go_on)

    def _go_on(self) -> None:
        self._is_resting = False
        self._read()
        if self._is_resting:
            return
        if self.lost.done():
            self._end_delivery()
        elif not self._connection.is_closing():
            self._connection.resume_reading()

    def _read(self) -> None:
        unread = self._unread
        rest_at = len(unread) - BYTES_A_TURN
        try:
            while len(unread) >= _SHORTEST_HEADER:
                if len(unread) < rest_at:
                    self._rest()
                    return
                if (frame := _cut_frame(unread, MAX_BATCH_BYTES - len(self._pieces or b""))) is None:
                    return
                self._hear(*frame)
        except _BadFrameError as error:
            _log.warning("Closing the link to %s: it sent %s.", self._connection.get_extra_info("peername"), error)
            self._hang_up()

    def _hear(self, kind: int, body: bytes) -> None:
        if kind == _FINAL | _BINARY and self._pieces is None:
            self._hand_over(body)
        elif kind == _BINARY and self._pieces is None:
            self._pieces = bytearray(body)
        elif kind in (_CONTINUATION, _FINAL | _CONTINUATION) and self._pieces is not None:
            self._pieces += body
            if kind & _FINAL:
                batch, self._pieces = bytes(self._pieces), None
                self._hand_over(batch)
        elif kind == _FINAL | _PING and len(body) <= _LONGEST_SHORT:
            self._pong(body)
        elif kind == _FINAL | _CLOSE:
            self._hang_up()
        elif kind != _FINAL | _PONG:
            raise _BadFrameError(f"a frame of the kind {kind:#x} out of place")

    def _pong(self, body: bytes) -> None:
        """Answers to a peer that does not read would pile up. One that reads is hearing from us anyway."""
        if self._room is None:
            self._write(_PONG, body)

    def _hand_over(self, batch: bytes) -> None:
        try:
            if self._take and not self._take(batch):
                self._end_delivery()
        except Exception as error:
            self._delivered.set_exception(error)
            self._end_delivery()

    def _end_delivery(self) -> None:
        self._take = None
        if not self._delivered.done():
            self._delivered.set_result(None)

    def _hang_up(self) -> None:
        self._unread.clear()
        self.close()
        self._connection.close()

    def _write(self, kind: int, body: bytes) -> None:
        if not (self._is_closing or self._connection.is_closing()):
            self._connection.write(_header(kind, len(body)) + body)

    def _check_pulse(self, has_pinged: bool = False) -> None:
        silence = self._loop.time() - self._heard_at
        if silence < HEARTBEAT_SECONDS:
            self._alarm = self._loop.call_later(HEARTBEAT_SECONDS - silence, self._check_pulse)
        elif has_pinged:
            self._connection.abort()
        else:
            self._write(_PING, b"")
            self._alarm = self._loop.call_later(HEARTBEAT_SECONDS / 2, self._check_pulse, True)


def _header(kind: int, size: int) -> bytes:
    if size <= _LONGEST_SHORT:
        return struct.pack("!BB", _FINAL | kind, size)
    if size < 2**16:
        return struct.pack("!BBH", _FINAL | kind, _TWO_BYTE_SIZE, size)
    return struct.pack("!BBQ", _FINAL | kind, _EIGHT_BYTE_SIZE, size)


def _cut_frame(unread: bytearray, most_bytes: int) -> tuple[int, bytes] | None:
    """Take out the first frame, if all of it is there. Returns its first byte and its body."""
    kind, size, start = unread[0], unread[1] - _MASKED, _SHORTEST_HEADER
    if size < 0:
        raise _BadFrameError("a frame with no mask")
    if size > _LONGEST_SHORT:
        start += 2 if size == _TWO_BYTE_SIZE else 8
        size = int.from_bytes(unread[2 : start - _MASK_BYTES])
    if size > most_bytes:
        raise _BadFrameError(f"a batch past the limit of {MAX_BATCH_BYTES} bytes")
    if len(unread) < start + size:
        return None
    mask = (unread[start - _MASK_BYTES : start] * (size // _MASK_BYTES + 1))[:size]
    body = (int.from_bytes(unread[start : start + size]) ^ int.from_bytes(mask)).to_bytes(size)
    del unread[: start + size]
    return kind, body
