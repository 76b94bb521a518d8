"""Writing files so that no reader sees half of one, and a crash loses none."""

import os
from collections.abc import Iterable
from contextlib import suppress


def write_whole(path: str, text: str, mode: int, *, replace: bool = True) -> None:
    """Without `replace`, a file that is there already wins, and FileExistsError is raised."""
    try:
        _write_by_way_of_a_draft(path, text, mode, replace)
    except OSError as error:
        # The draft's name would mean nothing to whoever reads of the error.
        raise OSError(error.errno, error.strerror, path) from None


def _write_by_way_of_a_draft(path: str, text: str, mode: int, replace: bool) -> None:
    import tempfile

    folder = os.path.dirname(path) or "."
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=folder)
    try:
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        (os.replace if replace else os.link)(draft, path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
    sync_folder(folder)


def sync_folder(path: str | bytes) -> None:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def sync_folder_if_possible(path: str | bytes) -> None:
    """A user's folder may be one that they cannot read, or on a file system that syncs no folders."""
    with suppress(OSError):
        sync_folder(path)


def write_all(file: int, data: bytes, offset: int | None = None) -> None:
    if offset is not None:
        os.lseek(file, offset, os.SEEK_SET)
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(file, rest) :]


def write_in_parts(path: str, parts: Iterable[str]) -> None:
    """As `write_whole`, but the umask gives the mode, and the text need not fit in memory."""
    with open(f"{path}.tmp", "w", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)
