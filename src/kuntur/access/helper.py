"""The program that an access point's helpers run."""

import os
import shutil
from contextlib import suppress

import msgspec

from kuntur.access import chirp, inputs, outputs, spool
from kuntur.access.tasks import FreeSpool, ServeExchange
from kuntur.eventlog.writer import Group, append_group
from kuntur.transfer.nursery import run_nursery
from kuntur.transfer.records import Talk
from kuntur.transfer.wire import Wire

_decode = msgspec.msgpack.Decoder(Group | ServeExchange | FreeSpool).decode
_SERVICES = {
    "inputs": inputs.send_inputs,
    "referenced": inputs.send_referenced,
    "credentials": inputs.send_credentials,
    "outputs": outputs.take_outputs,
    "checkpoint": outputs.take_checkpoint,
    "stream": outputs.take_streams,
    "spool": spool.take_inputs,
    "retrieve": spool.send_outputs,
    "chirp": chirp.serve_files,
}


def _perform(encoded: bytes, line: Wire) -> object:
    task: Group | ServeExchange | FreeSpool = _decode(encoded)
    if isinstance(task, Group):
        return append_group(task)
    if isinstance(task, ServeExchange):
        talk = Talk(line)
        _SERVICES[task.purpose](task, talk)
        talk.over(with_next=True)
    else:
        for path in task.paths:
            with suppress(FileNotFoundError):
                (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)
    return None


if __name__ == "__main__":
    run_nursery(_perform)
