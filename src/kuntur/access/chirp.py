"""The files that a running job fetches, puts and removes with condor_chirp. This runs in its owner's helper."""

import errno
import os
import stat
from collections.abc import Iterator

import msgspec

from kuntur.access.tasks import ServeExchange
from kuntur.protocol.inside import REMOTE_SPOOL, FileOrder
from kuntur.transfer.records import CHUNK_BYTES, Chunk, Record, Talk, fault
from kuntur.transfer.wire import Severed

_FLAGS = {"a": os.O_APPEND, "c": os.O_CREAT, "t": os.O_TRUNC, "x": os.O_EXCL}


def serve_files(task: ServeExchange, talk: Talk) -> None:
    """The job sends a `FileOrder` and, for a put, the contents. It gets the contents of a fetch, or a `Fault`."""
    chunks = _chunks(talk.listen())
    try:
        order = msgspec.msgpack.decode(next(chunks, b""), type=FileOrder)
    except msgspec.DecodeError as error:
        raise Severed(f"an order is malformed: {error}") from None
    try:
        path = _path(task, order.path)
        if order.action == "put":
            _put(path, order, chunks)
        _hear_out(chunks)
        if order.action == "fetch":
            _fetch(path, talk)
        elif order.action == "remove":
            os.unlink(path)
    except OSError as error:
        _hear_out(chunks)
        talk.put(fault(f"The access point cannot {order.action}", order.path, error))


def _chunks(records: Iterator[Record]) -> Iterator[bytes]:
    for record in records:
        if not isinstance(record, Chunk):
            raise Severed("records came that have no place in this exchange")
        yield record.data


def _hear_out(chunks: Iterator[bytes]) -> None:
    for _ in chunks:
        pass


def _path(task: ServeExchange, name: bytes) -> bytes:
    if b"\0" in name:
        raise OSError(errno.EINVAL, "The name has a NUL in it")
    if not name.startswith(spool := REMOTE_SPOOL.encode() + b"/"):
        return os.path.join(task.files.iwd, name)
    folder = task.folder.rpartition(b".")[0] + b".0"  # All nodes share that of the first job of their cluster.
    os.makedirs(folder, 0o700, exist_ok=True)
    return b"%s/%s" % (folder, name.removeprefix(spool))


def _open(path: bytes, flags: int, permissions: int = 0) -> int:
    """A pipe or a device could hold the helper for ever."""
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, permissions)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file")
    return descriptor


def _fetch(path: bytes, talk: Talk) -> None:
    with open(_open(path, os.O_RDONLY), "rb") as file:
        while data := file.read(CHUNK_BYTES):
            talk.put(Chunk(data))


def _put(path: bytes, order: FileOrder, chunks: Iterator[bytes]) -> None:
    flags = os.O_WRONLY | sum(flag for letter, flag in _FLAGS.items() if letter in order.mode)
    with open(_open(path, flags, order.permissions & 0o777), "wb") as file:
        for data in chunks:
            file.write(data)
            file.flush()
