"""What has been written to one user's logs, and what is about to be.

Two files take turns to hold the state, so a torn write spoils only the newer. Each is a header (version, sequence
number, length, checksum, and a byte that says "all of it was appended") and a `State` in MessagePack.
"""

import fcntl
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from kuntur.durable import write_all
from kuntur.errors import KunturError

Mark = tuple[int, int]
"""A place in the stream of a user's events: a parcel's serial, and a piece of that parcel."""

_VERSION = 1
_HEADER = struct.Struct("!HQII?")
_FINISHED_AT = _HEADER.size - 1
_KEPT_BYTES = 2**16


class Unsettled(msgspec.Struct):
    """A log that is being appended to, or that lags behind the others."""

    through: Mark
    """Its events up to here are in the log or in `entries`."""
    entries: list[bytes] = []
    inode: int = 0
    offset: int = 0
    """How long the log was before any of `entries` was written."""
    is_lagging: bool = True
    """If false, this record can go once `entries` is written."""


class State(msgspec.Struct):
    through: Mark = (0, 0)
    """The events up to here are written, in every log but those in `logs`."""
    logs: dict[str, Unsettled] = {}

    def settle(self) -> None:
        """All entries are written."""
        self.logs = {path: Unsettled(log.through) for path, log in self.logs.items() if log.is_lagging}


class Journal:
    def __init__(self, files: list[int]) -> None:
        self._files = files
        self._sequence = 0
        self.state = State()
        headers = [os.pread(file, _HEADER.size, 0).ljust(_HEADER.size, b"\0") for file in files]
        for version, sequence, length, checksum, is_finished in sorted(map(_HEADER.unpack, headers), reverse=True):
            if version > _VERSION:
                raise KunturError(f"The event journal has version {version}, from a later Kuntur than this one.")
            body = os.pread(files[sequence % 2], length, _HEADER.size)
            if version and zlib.crc32(body, sequence & 0xFFFFFFFF) == checksum:
                self._sequence = sequence
                self.state = msgspec.msgpack.decode(body, type=State)
                if is_finished:
                    self.state.settle()
                break

    def save(self) -> None:
        sequence = self._sequence + 1
        body = msgspec.msgpack.encode(self.state)
        record = _HEADER.pack(_VERSION, sequence, len(body), zlib.crc32(body, sequence & 0xFFFFFFFF), False) + body
        file = self._files[sequence % 2]
        # Space that the file already has needs no new block, so the usual save is quick and works on a full disk.
        size, wanted = os.fstat(file).st_size, max(_KEPT_BYTES, len(record))
        if size > 4 * wanted:
            os.ftruncate(file, wanted)
        write_all(file, record if size >= wanted else record.ljust(wanted, b"\0"), 0)
        os.fdatasync(file)
        self._sequence = sequence

    def finish(self) -> None:
        """Note that every entry is written. This needs no sync: if it is lost, the logs themselves tell."""
        os.pwrite(self._files[self._sequence % 2], b"\1", _FINISHED_AT)


@contextmanager
def open_journal(folder: str) -> Iterator[Journal]:
    """Waits until an earlier writer, which may be dying, has let go."""
    with ExitStack() as stack:
        files = []
        for number in range(2):
            files.append(os.open(f"{folder}/journal.{number}", os.O_RDWR | os.O_CREAT, 0o600))
            stack.callback(os.close, files[-1])
        fcntl.flock(files[0], fcntl.LOCK_EX)
        yield Journal(files)
