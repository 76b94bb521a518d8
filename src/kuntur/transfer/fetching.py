"""The worker's helper fills a sandbox."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from kuntur.durable import write_all
from kuntur.system_calls import copy_range
from kuntur.transfer import wire
from kuntur.transfer.cache import Entry, InputCache, nameless_file
from kuntur.transfer.delivery import create
from kuntur.transfer.files import is_plain, last_name, scheme_of
from kuntur.transfer.records import Fault, File, Folder, Record, Reference, Restoring, Talk, fault, read_body
from kuntur.transfer.tasks import MANIFEST_VERSION, FetchCredentials, FetchInputs, Manifest, Moved, is_workers_own
from kuntur.transfer.urls import move_urls
from kuntur.transfer.wire import Wire

_COPY_BYTES = 2**26
# Longer than a tick of any file system's clock.
_AGE_NS = 2 * 10**9
_cache = InputCache()


class _Failed(Exception):
    def __init__(self, failure: Fault) -> None:
        self.fault = failure


def begin(line: Wire, purpose: str) -> Talk:
    """Have the daemon open an exchange with the access point."""
    line.send(wire.OPEN, purpose.encode(), with_next=True)
    return Talk(line)


def fetch_inputs(task: FetchInputs, line: Wire) -> Moved:
    fetch = _Fetch(task, line)
    try:
        fetch.run()
    except _Failed as failed:
        return Moved(fault=failed.fault)
    return Moved(manifest=Manifest(MANIFEST_VERSION, fetch.size, _stamps(task.scratch, fetch.restored)))


class _Fetch:
    def __init__(self, task: FetchInputs, line: Wire) -> None:
        self._task = task
        self._line = line
        self._references: dict[bytes, Reference] = {}
        self.restored: set[bytes] = set()
        self.size = 0

    def run(self) -> None:
        files = self._task.files
        entries = [files.executable, *files.flat_inputs, *files.inputs]
        urls = [entry for entry in entries if scheme_of(entry)]
        if files.has_checkpoints or any(entry and not scheme_of(entry) for entry in entries):
            talk = begin(self._line, "inputs")
            talk.over()
            self._hear(talk.listen())
        for reference in self._references.values():
            try:
                self._follow(reference)
            except OSError as error:
                raise _Failed(fault("writing to file", self._path(reference.name), error)) from None
        if files.credentials and (failure := _fetch_credentials(self._task.scratch, self._line)):
            raise _Failed(failure)
        self._download([url for url in urls if last_name(url) not in self.restored])

    def _hear(self, records: Iterator[Record]) -> None:
        is_restoring = False
        try:
            for record in records:
                if isinstance(record, Fault):
                    raise _Failed(record)
                is_restoring |= isinstance(record, Restoring)
                if isinstance(record, (Folder, File, Reference)):
                    self._references.pop(record.name, None)
                    self._take(record, records)
                    if is_restoring:
                        self.restored.add(record.name)
        except _Failed:
            _skip(records)
            raise

    def _take(self, record: Folder | File | Reference, records: Iterator[Record]) -> None:
        path = self._path(record.name)
        try:
            if not is_plain(record.name):
                raise OSError(errno.EPERM, "It is outside the sandbox")
            if isinstance(record, Folder):
                os.makedirs(path, record.mode & 0o777 | 0o700, exist_ok=True)
            elif isinstance(record, Reference):
                self._references[record.name] = record
            else:
                with open(_create(path, record.mode), "wb", buffering=0) as file:
                    self._fill(file.fileno(), record, records)
        except OSError as error:
            raise _Failed(fault("writing to file", path, error)) from None

    def _fill(self, file: int, header: File, records: Iterator[Record]) -> None:
        if failure := read_body(header, records, partial(write_all, file)):
            raise _Failed(failure)
        self.size += header.size

    def _follow(self, reference: Reference) -> None:
        """Of the jobs that want an input at once, the first fetches it and the others wait for it."""
        task = self._task
        key = task.origin, reference.path, reference.stamp
        with (
            open(_create(self._path(reference.name), reference.mode), "wb", buffering=0) as file,
            _cache.entry(key, reference.size, task.site.cache_bytes, task.scratch) as entry,
        ):
            if entry is None:
                self._ask_for(reference, file.fileno())
                return
            with entry.filling:
                if entry.file is None:
                    self._fill_entry(entry, reference, file.fileno())
                    return
            self._copy(entry.file, file.fileno())

    def _fill_entry(self, entry: Entry, reference: Reference, target: int) -> None:
        kept = nameless_file(self._task.scratch)
        try:
            stamp = self._ask_for(reference, kept)
            self._copy(kept, target)
            if stamp == reference.stamp:
                entry.file = kept
        finally:
            if entry.file is None:
                os.close(kept)

    def _ask_for(self, reference: Reference, file: int) -> str:
        """Returns the stamp of what came, as the file may have changed since it was offered."""
        talk = begin(self._line, "referenced")
        talk.put(reference)
        talk.over()
        records = talk.listen()
        header = next(records)
        try:
            if not isinstance(header, File):
                assert isinstance(header, Fault)
                raise _Failed(header)
            self._fill(file, header, records)
        except (_Failed, OSError):
            _skip(records)
            raise
        _skip(records)
        return header.stamp

    def _copy(self, source: int, target: int) -> None:
        """On XFS and Btrfs the two files then share their blocks."""
        offset = 0
        while copied := _copy_range(source, target, offset):
            offset += copied
            self._line.send(wire.PULSE)

    def _download(self, urls: list[bytes]) -> None:
        task = self._task
        pairs = [(url, self._path(last_name(url))) for url in urls]
        moved = move_urls(pairs, task.scratch, task.files, task.site, self._line, is_upload=False)
        if moved.fault:
            raise _Failed(moved.fault)
        self.size += moved.size
        if task.files.executable in urls:
            os.chmod(self._path(last_name(task.files.executable)), 0o755)

    def _path(self, name: bytes) -> bytes:
        return b"%s/%s" % (self._task.scratch, name)


def _copy_range(source: int, target: int, offset: int) -> int:
    try:
        return copy_range(source, target, offset, _COPY_BYTES)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EOPNOTSUPP, errno.EINVAL):
            raise
    return os.sendfile(target, source, offset, _COPY_BYTES)


def _create(path: bytes, mode: int) -> int:
    try:
        return create(path, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return create(path, mode)


def _skip(records: Iterator[Record]) -> None:
    for _ in records:
        pass


def _stamps(scratch: bytes, restored: set[bytes]) -> dict[bytes, tuple[int, int, int]]:
    """Inputs are made a little older, so that a change shows however soon it comes. A checkpoint is the job's work."""
    stamps = {}
    earlier = time.time_ns() - _AGE_NS
    with os.scandir(scratch) as entries:
        for entry in entries:
            if entry.is_file() and entry.name not in restored and not is_workers_own(entry):
                with suppress(PermissionError):  # It is not an input, but a file that the site has put here.
                    os.utime(entry.path, ns=(earlier, earlier))
                status = entry.stat()
                stamps[entry.name] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps


def fetch_credentials(task: FetchCredentials, line: Wire) -> Moved:
    return Moved(fault=_fetch_credentials(task.scratch, line))


def _fetch_credentials(scratch: bytes, line: Wire) -> Fault | None:
    talk = begin(line, "credentials")
    talk.over()
    records, failure = talk.listen(), None
    for record in records:
        if isinstance(record, Fault):
            failure = record
        elif isinstance(record, File) and is_plain(record.name):
            content = bytearray()
            failure = read_body(record, records, content.extend) or _renew(scratch, record.name, content) or failure
    return failure


def _renew(scratch: bytes, name: bytes, content: bytearray) -> Fault | None:
    """The job sees the old credential or the new. An empty one is taken to be in the middle of its renewal."""
    path, waiting = os.path.join(scratch, name), os.path.join(scratch, b"_condor_credential")
    try:
        with suppress(FileNotFoundError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as old:
            is_private = not os.fstat(old.fileno()).st_mode & 0o077
            if not content or (is_private and old.read(len(content) + 1) == content):
                return None
        with open(create(waiting, 0o600), "wb") as file:
            file.write(content)
        os.rename(waiting, path)
    except OSError as error:
        return fault("writing to file", path, error)
    return None
