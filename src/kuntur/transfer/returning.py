"""The worker's helper sends back what a job has made."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from kuntur.transfer.delivery import summary
from kuntur.transfer.fetching import begin
from kuntur.transfer.files import JobFiles, is_plain, last_name, scheme_of
from kuntur.transfer.records import Fault, Folder, Talk, fault
from kuntur.transfer.sending import Source, send_file, walk
from kuntur.transfer.tasks import Manifest, Moved, SendCheckpoint, SendOutputs, SendStreams, is_workers_own
from kuntur.transfer.urls import move_urls
from kuntur.transfer.wire import Wire

Found = Source | Folder | Fault


def send_outputs(task: SendOutputs, line: Wire) -> Moved:
    files = task.files
    found: Iterable[Found] = _streams(task.scratch, [name for name in files.streams if name not in files.streamed])
    if not task.only_streams:
        listed = None if files.outputs is None else [(entry, files.arrival_name(entry)) for entry in files.outputs]
        found = chain(found, _products(task.scratch, files, listed, task.manifest))
    uploads: list[tuple[bytes, bytes]] = []
    moved = _send(_divert_to_urls(found, files, uploads), line, "outputs")
    uploaded = move_urls(uploads, task.scratch, files, task.site, line, is_upload=True)
    return Moved(moved.size + uploaded.size, moved.fault or uploaded.fault)


def send_checkpoint(task: SendCheckpoint, line: Wire) -> Moved:
    """Its files keep their places in the sandbox. Only those that the job has promised must be there."""
    files = task.files
    entries = files.outputs if files.checkpoint is None else files.checkpoint
    listed = None if entries is None else [(entry, _place_in_sandbox(entry)) for entry in entries]
    found = _products(task.scratch, files, listed, task.manifest)
    if files.checkpoint is None or task.is_eviction:
        found = (each for each in found if not (isinstance(each, Fault) and each.errno == errno.ENOENT))
    return _send(chain(found, _streams(task.scratch, files.streams if task.keeps_streams else ())), line, "checkpoint")


def send_streams(task: SendStreams, line: Wire) -> Moved:
    talk = begin(line, "stream")
    moved = Moved()
    for source in _streams(task.scratch, task.files.streamed):
        offset = task.offsets.get(source.name, 0)
        offset = offset if offset <= source.status.st_size else 0
        sent = send_file(talk, source.path, source.name, offset=offset)
        if isinstance(sent, int):
            moved.offsets[source.name] = offset + sent
    moved.fault = _verdict(talk)
    return moved


def _place_in_sandbox(entry: bytes) -> bytes:
    path = os.path.normpath(entry)
    return path if is_plain(path) else b"" if path == b"." else os.path.basename(path)


def _streams(scratch: bytes, names: Iterable[bytes]) -> Iterator[Source]:
    """A job that never began has none."""
    for name in names:
        path = os.path.join(scratch, name)
        with suppress(FileNotFoundError):
            yield Source(path, name, os.lstat(path))


def _products(
    scratch: bytes, files: JobFiles, listed: list[tuple[bytes, bytes]] | None, manifest: Manifest
) -> Iterator[Found]:
    credentials = set(map(last_name, files.credentials.values()))

    def is_kept_back(entry: os.DirEntry[bytes]) -> bool:
        return is_workers_own(entry) or entry.name in credentials

    if listed is not None:
        for entry, name in listed:
            is_sandbox = os.path.normpath(entry) == b"."
            yield from walk(os.path.join(scratch, entry), name, is_kept_back if is_sandbox else None)
        return
    try:
        with os.scandir(scratch) as entries:
            for each in entries:
                if not is_kept_back(each) and each.name != last_name(files.executable):
                    yield from _if_changed(each, manifest)
    except OSError as error:
        yield fault("reading from folder", scratch, error)


def _if_changed(entry: os.DirEntry[bytes], manifest: Manifest) -> Iterator[Source]:
    if os.path.isfile(entry.path):
        status = entry.stat()
        if manifest.stamps.get(entry.name) != (status.st_ino, status.st_size, status.st_mtime_ns):
            yield Source(entry.path, entry.name, status)


def _divert_to_urls(found: Iterable[Found], files: JobFiles, uploads: list[tuple[bytes, bytes]]) -> Iterator[Found]:
    for each in found:
        if isinstance(each, Fault) or not scheme_of(place := files.remapped(each.name)):
            yield each
        elif isinstance(each, Source):
            uploads.append((place, each.path))


def _send(found: Iterable[Found], line: Wire, purpose: str) -> Moved:
    """The access point is dialled only if there is something to say. It hears every fault, and answers with all."""
    talk, size = None, 0
    faults: list[Fault] = []
    for each in found:
        if isinstance(each, Fault) and talk is None:
            faults.append(each)
            continue
        if talk is None:
            talk = begin(line, purpose)
            for failure in faults:
                talk.put(failure)
        if isinstance(each, Source):
            sent = send_file(talk, each.path, each.name)
            size += sent if isinstance(sent, int) else 0
        else:
            talk.put(each)
    return Moved(size, _verdict(talk) if talk else summary(faults))


def _verdict(talk: Talk) -> Fault | None:
    talk.over()
    return summary([record for record in talk.listen() if isinstance(record, Fault)])
