"""The program that a worker's helpers run."""

import os

import msgspec

from kuntur.protocol.files import Tailed
from kuntur.transfer import tasks
from kuntur.transfer.fetching import fetch_credentials, fetch_inputs
from kuntur.transfer.files import shown
from kuntur.transfer.nursery import run_nursery
from kuntur.transfer.returning import send_checkpoint, send_outputs, send_streams
from kuntur.transfer.sending import open_regular
from kuntur.transfer.wire import Wire

_decode = msgspec.msgpack.Decoder(tasks.Task).decode


def _perform(encoded: bytes, line: Wire) -> object:
    task: tasks.Task = _decode(encoded)
    match task:
        case tasks.FetchInputs():
            return fetch_inputs(task, line)
        case tasks.FetchCredentials():
            return fetch_credentials(task, line)
        case tasks.SendOutputs():
            return send_outputs(task, line)
        case tasks.SendCheckpoint():
            return send_checkpoint(task, line)
        case tasks.SendStreams():
            return send_streams(task, line)
        case tasks.Tail():
            return [_tail(path, offset, task.most_bytes) for path, offset in zip(task.paths, task.offsets, strict=True)]


def _tail(path: bytes, offset: int, most_bytes: int) -> Tailed:
    """The last bytes after `offset`; a file that has shrunk is read afresh."""
    try:
        file, status = open_regular(path)
        try:
            start = max(offset if 0 <= offset <= status.st_size else 0, status.st_size - most_bytes)
            data = os.pread(file, most_bytes, start)
        finally:
            os.close(file)
    except OSError as error:
        return Tailed(problem=f"Cannot read {shown(path)}: {error.strerror}.")
    return Tailed(data, start + len(data))


if __name__ == "__main__":
    run_nursery(_perform)
