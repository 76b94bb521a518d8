"""Frames between a daemon and a helper, and between a worker and an access point: a kind, a length and a payload.

The two ends take turns, so a daemon relays a conversation with one loop and holds one frame at a time.
"""

import struct
from typing import Any, Protocol

import msgspec

HEADER = struct.Struct("!BI")
MAX_FRAME_BYTES = 2**27
MAX_NETWORK_FRAME_BYTES = 2**20

TASK = 1
"""A daemon to its helper: do this."""
RESULT = 2
"""A helper to its daemon: the task is done."""
CRASH = 3
"""A helper to its daemon: the task raised this exception."""
OPEN = 4
"""Begins an exchange with an access point."""
DATA = 5
"""Records, with more to come."""
OVER = 6
"""The last records of this turn."""
CONFIRM = 7
"""A helper asks its daemon whether the ticket is still good, and is told that it is."""
REFUSED = 8
"""An access point ends the exchange, and the connection with it."""
PULSE = 9
"""A helper that is busy elsewhere sends this, to learn whether its task has been cancelled."""

encode = msgspec.msgpack.Encoder().encode


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def write(self, data: bytes, /) -> Any: ...
    def flush(self) -> None: ...


class Severed(Exception):
    """The other end has gone, or made no sense. It is no OSError, so it is never taken for a fault in a file."""


def parse_header(header: bytes, limit: int = MAX_FRAME_BYTES) -> tuple[int, int]:
    kind, length = HEADER.unpack(header)
    if length > limit:
        raise Severed(f"a frame of {length} bytes is past the limit of {limit}")
    return kind, length


class Wire:
    """The blocking end."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def send(self, kind: int, payload: bytes = b"", with_next: bool = False) -> None:
        """A frame that may leave `with_next` spares the other end a waking."""
        try:
            self._stream.write(HEADER.pack(kind, len(payload)) + payload)
            if not with_next:
                self._stream.flush()
        except OSError as error:
            raise Severed(str(error)) from error

    def receive(self) -> tuple[int, bytes]:
        kind, length = parse_header(self._read(HEADER.size))
        return kind, self._read(length)

    def _read(self, size: int) -> bytes:
        try:
            data = self._stream.read(size)
        except OSError as error:
            raise Severed(str(error)) from error
        if len(data) < size:
            raise Severed("the connection was closed")
        return data
