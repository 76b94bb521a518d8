"""Putting received files in place, so that each is either as it was or whole."""

import ctypes
import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from kuntur.durable import sync_folder_if_possible, write_all
from kuntur.transfer.failure import OUTPUT_TOO_LARGE
from kuntur.transfer.files import NULL, JobFiles, is_plain, prefixes, scheme_of, shown
from kuntur.transfer.records import Fault, File, Folder, Record, fault, read_body

Place = Callable[[bytes], tuple[bytes, bytes] | None]
"""Splits a name into a path that the user chose and the rest, which the sender chose; None if it may not be written."""

# Past this many, one sync of the file system costs less than one for each.
_SYNCED_SINGLY = 16
_libc = ctypes.CDLL(None, use_errno=True)


class Delivery:
    """Files wait under temporary names, on the file system of their destination, until `commit`.

    Those names come from `label`, so a repeat of a delivery that was killed clears away what it left.
    """

    def __init__(self, place: Place, label: str, most_bytes: int = -1) -> None:
        self.faults: list[Fault] = []
        self._place = place
        self._label = label.encode()
        self._most_bytes = most_bytes
        self._bytes = 0
        self._files: list[tuple[bytes, bytes]] = []
        self._folders: list[tuple[bytes, int]] = []
        self._resolved: dict[bytes, bytes] = {}
        self._footholds: dict[bytes, bytes] = {}

    def __enter__(self) -> "Delivery":
        return self

    def __exit__(self, *_: object) -> None:
        for waiting, _path in self._files:
            with suppress(OSError):  # Nothing more can be done about a folder that has gone or closed.
                os.unlink(waiting)

    def take(self, records: Iterator[Record]) -> None:
        """Hear a whole turn. A file that fails does not keep the others from arriving."""
        for record in records:
            if isinstance(record, Fault):
                self.faults.append(record)
            elif isinstance(record, (File, Folder)):
                path = record.name
                try:
                    path = self.destination(record.name)
                    if isinstance(record, Folder):
                        self._folders.append((path, record.mode & 0o777 | 0o700))
                    elif path != NULL and self._has_room(record):
                        self._stage(record, records, path)
                except OSError as error:
                    self.faults.append(fault("writing to file", path, error))

    def commit(self) -> None:
        is_bulk = len(self._files) > _SYNCED_SINGLY
        if is_bulk and not self._sync_file_systems():
            return
        for path, mode in self._folders:
            try:
                os.makedirs(path, mode, exist_ok=True)
            except OSError as error:
                self.faults.append(fault("creating folder", path, error))
        folders = {os.path.dirname(path) for _, path in self._files}
        self._files = [pair for pair in self._files if not self._rename(*pair)]
        if is_bulk:
            self._sync_file_systems()
        else:
            for folder in folders.union(self._footholds.values()):
                sync_folder_if_possible(folder)

    def destination(self, name: bytes) -> bytes:
        """Links are followed in the part of a path that the user chose, and never in the rest."""
        place = self._place(name) if is_plain(name) else None
        if place is None:
            raise OSError(errno.EPERM, "The job does not name it as an output")
        chosen, rest = place
        root = self._resolve(chosen)
        if not rest or root == NULL:
            return root
        path = os.path.join(root, rest)
        if self._resolve(os.path.dirname(path)) != os.path.dirname(path):
            raise OSError(errno.ELOOP, "A symbolic link on its way leads out of its destination")
        return path

    def _resolve(self, path: bytes) -> bytes:
        if path not in self._resolved:
            self._resolved[path] = os.path.realpath(path)
        return self._resolved[path]

    def _has_room(self, header: File) -> bool:
        if 0 <= self._most_bytes < self._bytes + header.size:
            reason = f"{shown(header.name)} takes the output past its limit of {self._most_bytes >> 20} MB"
            self.faults.append(
                Fault(f"{reason} (max_transfer_output_mb, MAX_TRANSFER_OUTPUT_MB)", code=OUTPUT_TOO_LARGE)
            )
            return False
        self._bytes += max(0, header.size)
        return True

    def _stage(self, header: File, records: Iterator[Record], path: bytes) -> None:
        with suppress(FileNotFoundError):
            kind = stat.S_IFMT(os.lstat(path).st_mode)
            if kind not in (stat.S_IFREG, stat.S_IFLNK):
                raise OSError(errno.EISDIR if kind == stat.S_IFDIR else errno.EINVAL, "It is not an ordinary file")
        waiting = b"%s/.kuntur-%s-%d" % (self._foothold(os.path.dirname(path)), self._label, len(self._files))
        file = create(waiting, header.mode)
        try:
            try:
                failure = read_body(header, records, partial(write_all, file))
                if header.size and len(self._files) < _SYNCED_SINGLY:
                    os.fsync(file)
            finally:
                os.close(file)
        except BaseException:
            os.unlink(waiting)
            raise
        if failure:
            os.unlink(waiting)
            self.faults.append(failure)
        else:
            self._files.append((waiting, path))

    def _foothold(self, folder: bytes) -> bytes:
        """The nearest folder that exists already: none is made for an attempt that may not count."""
        if folder not in self._footholds:
            nearest = folder
            while not os.path.lexists(nearest) and nearest != b"/":
                nearest = os.path.dirname(nearest)
            self._footholds[folder] = nearest
        return self._footholds[folder]

    def _rename(self, waiting: bytes, path: bytes) -> bool:
        try:
            try:
                os.rename(waiting, path)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.rename(waiting, path)
        except OSError as error:
            self.faults.append(fault("writing to file", path, error))
            return False
        return True

    def _sync_file_systems(self) -> bool:
        devices = {}
        try:
            for folder in set(self._footholds.values()):
                with suppress(FileNotFoundError, PermissionError, NotADirectoryError):  # Its files have failed already.
                    devices[os.stat(folder).st_dev] = folder
            for folder in devices.values():
                _sync_file_system(folder)
        except OSError as error:
            self.faults.append(fault("writing to folder", folder, error))
            return False
        return True


def output_places(files: JobFiles) -> Place:
    """What a job's ad lets be written, and where."""
    listed = None if files.outputs is None else set(map(files.arrival_name, files.outputs))
    root = os.path.join(files.iwd, files.output_directory)

    def place(name: bytes) -> tuple[bytes, bytes] | None:
        steps = prefixes(name)
        is_output = len(steps) == 1 if listed is None else not listed.isdisjoint([b"", *steps])
        if not (is_output or name in files.streams) or scheme_of(files.remapped(name)):
            return None
        chosen = next((step for step in steps if step in files.remaps or step in (listed or ())), b"")
        chosen = name if name in files.streams else chosen
        return os.path.join(root, chosen and files.remapped(chosen)), name[len(chosen) :].lstrip(b"/")

    return place


def _sync_file_system(path: bytes) -> None:
    try:
        folder = os.open(path, os.O_RDONLY)
    except PermissionError:  # A drop box, which can be written but not read.
        os.sync()
        return
    try:
        if _libc.syncfs(folder):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(folder)


def create(path: bytes, mode: int) -> int:
    """A new file with these permissions, and no setuid bit, in place of any that has its name."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        file = os.open(path, flags, mode & 0o777)
    except FileExistsError:
        os.unlink(path)
        file = os.open(path, flags, mode & 0o777)
    if mode & 0o022:
        with suppress(PermissionError):  # Some file systems have no modes.
            os.fchmod(file, mode & 0o777)
    return file


def summary(faults: list[Fault]) -> Fault | None:
    if len(faults) < 2:
        return faults[0] if faults else None
    return Fault(f"{faults[0].reason} (the first of {len(faults)} failures)", faults[0].errno, faults[0].code)
