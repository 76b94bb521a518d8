"""The program that an access point's helpers run."""

import shutil
from contextlib import suppress

import msgspec

from kuntur.access import inputs, outputs
from kuntur.access.tasks import RemoveFolders, ServeExchange
from kuntur.eventlog.writer import Group, append_group
from kuntur.transfer.nursery import run_nursery
from kuntur.transfer.records import Talk
from kuntur.transfer.wire import Wire

_decode = msgspec.msgpack.Decoder(Group | ServeExchange | RemoveFolders).decode
_SERVICES = {
    "inputs": inputs.send_inputs,
    "referenced": inputs.send_referenced,
    "credentials": inputs.send_credentials,
    "outputs": outputs.take_outputs,
    "checkpoint": outputs.take_checkpoint,
    "stream": outputs.take_streams,
}


def _perform(encoded: bytes, line: Wire) -> object:
    task: Group | ServeExchange | RemoveFolders = _decode(encoded)
    if isinstance(task, Group):
        return append_group(task)
    if isinstance(task, ServeExchange):
        talk = Talk(line)
        _SERVICES[task.purpose](task, talk)
        talk.over()
    else:
        for path in task.paths:
            with suppress(FileNotFoundError):
                shutil.rmtree(path)
    return None


if __name__ == "__main__":
    run_nursery(_perform)
