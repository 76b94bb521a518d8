"""Messages on a byte stream: a four-byte length, then a packed message. A stream opens with a `Greeting`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from kuntur.protocol.message import MAX_MESSAGE_BYTES, Message, Packed, Refusal

HEADER_BYTES = 4
ACCESS_SOCKET = "access.sock"
"""The access point's socket, in the folder that RUN names."""

_decode = msgspec.msgpack.Decoder(Packed).decode


class Greeting(Message):
    """Sent just ahead of the first request, and not answered: a wrong version gets that request refused."""

    version: int


def frame(packed: Packed) -> bytes:
    body = body_of(packed)
    return len(body).to_bytes(HEADER_BYTES) + body


def body_of(packed: Packed) -> bytes:
    """For a carrier that states the length itself."""
    body = msgspec.msgpack.encode(packed)
    _within_limit(len(body))
    return body


def body_length(header: bytes) -> int:
    return _within_limit(int.from_bytes(header))


def unframe(body: bytes) -> Packed:
    try:
        packed: Packed = _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"That is not a Kuntur message: {error}.") from None
    return packed


def _within_limit(length: int) -> int:
    if length > MAX_MESSAGE_BYTES:
        raise Refusal(f"A message of {length} bytes is past the limit of {MAX_MESSAGE_BYTES}.")
    return length


@contextmanager
def socket_path(folder: str, name: str) -> Iterator[str]:
    """A short name for a Unix socket, to bind or connect to: the kernel takes only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)
