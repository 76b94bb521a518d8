"""A user's helper sends a job's inputs."""

import errno
import hmac
import os
import stat
import time

from kuntur.access.tasks import ServeExchange
from kuntur.transfer.failure import INPUT_TOO_LARGE
from kuntur.transfer.files import last_name, shown
from kuntur.transfer.records import Fault, Folder, Reference, Restoring, Talk, fault
from kuntur.transfer.sending import Source, input_sources, open_regular, send_file, stamp_of, walk
from kuntur.transfer.wire import Severed

# A smaller file costs less to send again than to ask about.
_REFERENCE_BYTES = 2**17
# A file written within one tick of the kernel's clock could change again and keep its stamp.
_SETTLED_NS = 20 * 10**6
_MOST_CREDENTIAL_BYTES = 2**20


def send_inputs(task: ServeExchange, talk: Talk) -> None:
    """It stops at the first fault, as the job cannot run."""
    talk.hear_nothing()
    size = 0
    for found, mode in input_sources(task.files):
        if isinstance(found, Source):
            size += found.status.st_size
            if 0 <= task.most_bytes < size:
                reason = f"{shown(found.path)} takes the input past its limit of {task.most_bytes >> 20} MB"
                found = Fault(f"{reason} (max_transfer_input_mb, MAX_TRANSFER_INPUT_MB)", code=INPUT_TOO_LARGE)
        if not _send(found, mode, talk, task.seal_key):
            return
    if task.files.has_checkpoints and (folder := _last_checkpoint(task.checkpoint)):
        talk.put(Restoring())
        all(_send(found, None, talk, None) for found in walk(folder, b""))


def send_referenced(task: ServeExchange, talk: Talk) -> None:
    match list(talk.listen()):
        case [Reference() as wanted] if hmac.compare_digest(wanted.seal, _seal(task.seal_key, wanted.path)):
            send_file(talk, wanted.path, wanted.name)
        case _:
            # The key changes when the access point restarts. The worker then begins again.
            raise Severed("the worker asked for a file that it was not offered")


def send_credentials(task: ServeExchange, talk: Talk) -> None:
    talk.hear_nothing()
    for credential in task.files.credentials.values():
        path = os.path.join(task.files.iwd, credential)
        if os.path.isfile(path) and os.path.getsize(path) > _MOST_CREDENTIAL_BYTES:
            talk.put(Fault(f"{shown(path)} is too large to be a credential: the limit is 1 MiB", errno.EFBIG))
        else:
            send_file(talk, path, last_name(path), 0o600)


def _send(found: Source | Folder | Fault, mode: int | None, talk: Talk, seal_key: bytes | None) -> bool:
    if isinstance(found, Source):
        is_settled = abs(time.time_ns() - found.status.st_ctime_ns) > _SETTLED_NS
        if not (seal_key and is_settled and found.status.st_size >= _REFERENCE_BYTES):
            return isinstance(send_file(talk, found.path, found.name, mode), int)
        record = _offer(found, mode, seal_key)
        talk.put(record)
        return isinstance(record, Reference)
    talk.put(found)
    return isinstance(found, Folder)


def _offer(source: Source, mode: int | None, seal_key: bytes) -> Reference | Fault:
    """The file is opened, which shows that its owner can still read it, and makes NFS look at it afresh."""
    try:
        file, status = open_regular(source.path)
    except OSError as error:
        return fault("reading from file", source.path, error)
    os.close(file)
    mode = stat.S_IMODE(status.st_mode) if mode is None else mode
    return Reference(source.name, mode, status.st_size, source.path, stamp_of(status), _seal(seal_key, source.path))


def _seal(key: bytes, path: bytes) -> bytes:
    return hmac.digest(key, path, "sha256")


def _last_checkpoint(folder: bytes) -> bytes | None:
    """The one before, if a crash came between moving that aside and putting the next in its place."""
    return next(filter(os.path.isdir, (folder, folder + b".old")), None)
