"""A user's helper takes a job's outputs. The job's ad says what may be written; the worker only proposes."""

import errno
import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakValueDictionary

from kuntur.access.tasks import ServeExchange
from kuntur.durable import sync_folder_if_possible, write_all
from kuntur.transfer import wire
from kuntur.transfer.delivery import Delivery, output_places, summary
from kuntur.transfer.records import Fault, File, Record, Talk, fault, read_body

_writers: "WeakValueDictionary[tuple[str, str], threading.Lock]" = WeakValueDictionary()
_writers_lock = threading.Lock()


def take_outputs(task: ServeExchange, talk: Talk) -> None:
    with _alone(task), Delivery(output_places(task.files), task.job, task.most_bytes) as delivery:
        delivery.take(talk.listen())
        _confirm(talk)
        delivery.commit()
    _report(delivery.faults, talk)


def take_checkpoint(task: ServeExchange, talk: Talk) -> None:
    take_folder(task, talk, task.checkpoint)


def take_folder(task: ServeExchange, talk: Talk, folder: bytes) -> None:
    """What comes replaces `folder` whole, or not at all."""
    coming = folder + b".new"
    with _alone(task), Delivery(lambda name: (coming, name), task.job, task.most_bytes) as delivery:
        shutil.rmtree(coming, ignore_errors=True)
        with _noting(delivery.faults, "creating folder", coming):
            os.makedirs(coming)
        delivery.take(talk.listen())
        if not delivery.faults:
            _confirm(talk)
            delivery.commit()
        if not delivery.faults:
            with _noting(delivery.faults, "replacing folder", folder):
                _replace_folder(coming, folder)
    _report(delivery.faults, talk)


def take_streams(task: ServeExchange, talk: Talk) -> None:
    """Bytes go to their own offsets, so sending them twice does no harm."""
    files = task.files
    faults: list[Fault] = []
    records = talk.listen()
    with _alone(task):
        for record in records:
            if isinstance(record, Fault):
                faults.append(record)
            elif isinstance(record, File) and record.name in files.streamed:
                path = os.path.join(files.iwd, files.output_directory, files.streams[record.name])
                with _noting(faults, "writing to file", path):
                    faults += filter(None, [_extend(path, record, records, task.most_bytes)])
    _report(faults, talk)


def _extend(path: bytes, header: File, records: Iterator[Record], most_bytes: int) -> Fault | None:
    if header.offset < 0 or 0 <= most_bytes < header.offset + header.size:
        raise OSError(errno.EFBIG, "It is past the limit on output (max_transfer_output_mb, MAX_TRANSFER_OUTPUT_MB)")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
    try:
        is_regular = stat.S_ISREG(os.fstat(file).st_mode)
        if is_regular:
            os.lseek(file, header.offset, os.SEEK_SET)
        failure = read_body(header, records, partial(write_all, file))
        if is_regular and not header.offset:
            os.ftruncate(file, os.lseek(file, 0, os.SEEK_CUR))
        return failure
    finally:
        os.close(file)


def _replace_folder(new: bytes, folder: bytes) -> None:
    old = folder + b".old"
    if os.path.isdir(folder):
        shutil.rmtree(old, ignore_errors=True)
        os.rename(folder, old)
    os.rename(new, folder)
    sync_folder_if_possible(os.path.dirname(folder))
    shutil.rmtree(old, ignore_errors=True)


def _confirm(talk: Talk) -> None:
    """Have the daemon ask the manager again. If the attempt no longer counts, the line closes and this raises."""
    talk.line.send(wire.CONFIRM)
    talk.line.receive()


def _report(faults: list[Fault], talk: Talk) -> None:
    if failure := summary(faults):
        talk.put(failure)


def _alone(task: ServeExchange) -> threading.Lock:
    """A repeat waits until the try before it has cleared up, as the two use the same temporary names."""
    with _writers_lock:
        return _writers.setdefault((task.job, task.purpose), threading.Lock())


@contextmanager
def _noting(faults: list[Fault], doing: str, path: bytes) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        faults.append(fault(doing, path, error))
