"""Reading files and folders into records."""

import errno
import os
import stat
import zlib
from collections.abc import Callable, Iterator

import msgspec

from kuntur.transfer.files import JobFiles, last_name, scheme_of
from kuntur.transfer.records import CHUNK_BYTES, Checksum, Chunk, Fault, File, Folder, Talk, fault

Skips = Callable[[os.DirEntry[bytes]], bool]

_PROC_DEVICE = os.stat("/proc/self").st_dev
_PROGRAM_MODE = 0o755
_LINK_TO_FOLDER = "A symbolic link to a folder is not followed inside a folder; list it by itself"


class Source(msgspec.Struct, gc=False):
    """A file at `path`, which travels as `name`."""

    path: bytes
    name: bytes
    status: os.stat_result


def walk(path: bytes, name: bytes, skips: Skips | None = None) -> Iterator[Source | Folder | Fault]:
    """A file, or a folder and all beneath it. A link stands for its file. `skips` sees the entries at the top."""
    try:
        status = os.stat(path)
    except OSError as error:
        yield fault("reading from file", path, error)
        return
    if not stat.S_ISDIR(status.st_mode):
        yield Source(path, name, status)
        return
    folders = [(path, name, status)]
    while folders:
        folder, prefix, status = folders.pop()
        if prefix:
            yield Folder(prefix, stat.S_IMODE(status.st_mode))
        for found in _entries(folder, prefix, skips if folder == path else None):
            if isinstance(found, Source) and stat.S_ISDIR(found.status.st_mode):
                folders.append((found.path, found.name, found.status))
            else:
                yield found


def _entries(folder: bytes, prefix: bytes, skips: Skips | None) -> Iterator[Source | Fault]:
    """Sockets, pipes and devices are left behind."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if skips and skips(entry):
                    continue
                try:
                    status = entry.stat()
                    if stat.S_ISDIR(status.st_mode) and entry.is_symlink():
                        raise OSError(errno.ELOOP, _LINK_TO_FOLDER)
                except OSError as error:
                    yield fault("reading from file", entry.path, error)
                    continue
                if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
                    yield Source(entry.path, os.path.join(prefix, entry.name), status)
    except OSError as error:
        yield fault("reading from folder", folder, error)


def input_sources(files: JobFiles) -> Iterator[tuple[Source | Folder | Fault, int | None]]:
    """A job's inputs but for URLs, each with the mode that it must have, if any.

    Programs come last, so that they can be run even if they are listed as inputs too.
    """
    programs = {files.executable, *files.plugins.values()}
    listed = [(entry, files.arrival_name(entry)) for entry in files.inputs]
    for entry, name in listed + [(entry, last_name(entry)) for entry in (*files.flat_inputs, files.executable)]:
        if entry and not scheme_of(entry):
            for found in walk(os.path.join(files.iwd, entry), name):
                yield found, _PROGRAM_MODE if entry in programs else None


def open_regular(path: bytes) -> tuple[int, os.stat_result]:
    """Open a file to read. A pipe would block, and /proc/self would show the helper's own memory."""
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    status = os.fstat(file)
    is_null = stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 3)
    if not (stat.S_ISREG(status.st_mode) or is_null) or status.st_dev == _PROC_DEVICE:
        os.close(file)
        raise OSError(errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL, "It is not an ordinary file")
    return file, status


def stamp_of(status: os.stat_result) -> str:
    """Changes whenever the file does. No user can set a ctime."""
    return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def send_file(talk: Talk, path: bytes, name: bytes, mode: int | None = None, offset: int = 0) -> int | Fault:
    """Send what the file holds now, from `offset`, and return how many bytes that was. A fault is sent too."""
    try:
        file, status = open_regular(path)
        try:
            size = max(0, status.st_size - offset)
            talk.put(File(name, stat.S_IMODE(status.st_mode) if mode is None else mode, size, stamp_of(status), offset))
            sent = crc = 0
            while sent < size and (data := os.pread(file, min(CHUNK_BYTES, size - sent), offset + sent)):
                talk.put(Chunk(data))
                sent, crc = sent + len(data), zlib.crc32(data, crc)
        finally:
            os.close(file)
    except OSError as error:
        failure = fault("reading from file", path, error)
        talk.put(failure)
        return failure
    talk.put(Checksum(crc))
    return sent
