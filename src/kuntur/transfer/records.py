"""The records that files travel as. A file is a `File`, its `Chunk`s, and a `Checksum` or a `Fault`."""

import errno
import os
import zlib
from collections.abc import Callable, Iterator

import msgspec

from kuntur.protocol.message import Refusal, Refused
from kuntur.transfer import wire
from kuntur.transfer.files import shown
from kuntur.transfer.wire import Severed, Wire

CHUNK_BYTES = 2**18
_OVERHEAD_BYTES = 16


class _Record(msgspec.Struct, array_like=True, tag=True, gc=False):
    pass


class Folder(_Record):
    name: bytes
    mode: int


class File(_Record):
    name: bytes
    mode: int
    size: int
    stamp: str = ""
    offset: int = 0
    """Where the chunks begin, in a stream of output."""


class Chunk(_Record):
    data: bytes


class Checksum(_Record):
    crc: int


class Fault(_Record):
    reason: str
    errno: int = 0
    code: int = 0
    """The hold code, if it is not the usual one for the direction."""


class Reference(_Record):
    """Stands for a large input, which the worker asks for unless it has that `path` with that `stamp` already."""

    name: bytes
    mode: int
    size: int
    path: bytes
    stamp: str
    seal: bytes
    """Shows the access point that it offered `path` to this attempt."""


class Restoring(_Record):
    """What follows is the job's checkpoint."""


Record = Folder | File | Chunk | Checksum | Fault | Reference | Restoring

_decode = msgspec.msgpack.Decoder(list[Record]).decode


class Talk:
    """One side of an exchange. Small records share a frame."""

    def __init__(self, line: Wire) -> None:
        self.line = line
        self._unsent: list[Record] = []
        self._unsent_bytes = 0

    def put(self, record: Record) -> None:
        self._unsent.append(record)
        self._unsent_bytes += len(record.data if isinstance(record, Chunk) else wire.encode(record)) + _OVERHEAD_BYTES
        if self._unsent_bytes >= CHUNK_BYTES:
            self._flush(wire.DATA)

    def over(self, with_next: bool = False) -> None:
        self._flush(wire.OVER, with_next)

    def listen(self) -> Iterator[Record]:
        """The other side's turn, which must be heard to its end."""
        kind = wire.DATA
        while kind == wire.DATA:
            kind, payload = self.line.receive()
            if kind == wire.REFUSED:
                raise refusal_in(payload)
            if kind not in (wire.DATA, wire.OVER):
                raise Severed(f"a frame of kind {kind} came out of turn")
            try:
                records = _decode(payload)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise Severed(f"a record is malformed: {error}") from None
            yield from records

    def hear_nothing(self) -> None:
        if any(True for _ in self.listen()):
            raise Severed("records came that have no place in this exchange")

    def _flush(self, kind: int, with_next: bool = False) -> None:
        self.line.send(kind, wire.encode(self._unsent), with_next)
        self._unsent, self._unsent_bytes = [], 0


def refusal_in(payload: bytes) -> Refusal:
    refused = msgspec.msgpack.decode(payload, type=Refused)
    return Refusal(refused.reason, refused.code)


def read_body(header: File, records: Iterator[Record], write: Callable[[bytes], object]) -> Fault | None:
    """Pass a file's contents to `write`. Returns the sender's fault if it could not read them all."""
    crc = size = 0
    for record in records:
        if isinstance(record, Fault):
            return record
        if isinstance(record, Checksum) and record.crc == crc:
            return None
        if not isinstance(record, Chunk) or (size := size + len(record.data)) > header.size:
            break
        crc = zlib.crc32(record.data, crc)
        write(record.data)
    raise Severed(f"{shown(header.name)} was damaged on its way")


def fault(doing: str, path: bytes, error: OSError) -> Fault:
    """`doing` is such as "reading from file". The wording is the one that scripts look for in a hold reason."""
    number = error.errno or errno.EIO
    return Fault(f"{doing} {shown(path)}: (errno {number}) {error.strerror or os.strerror(number)}", number)
