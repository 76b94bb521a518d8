"""What submission asks of the file system. Many jobs name the same files, so answers are remembered."""

from __future__ import annotations

import os
import stat
from functools import lru_cache

_REMEMBERED = 4096


class Files:
    def __init__(self) -> None:
        self.kilobytes = lru_cache(_REMEMBERED)(_kilobytes)
        self.start = lru_cache(_REMEMBERED)(_start)
        self.is_folder = lru_cache(_REMEMBERED)(_is_folder)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.X_OK)


def _start(path: str) -> bytes | None:
    """The first bytes of a regular file; None for anything else, or if it cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        return file.read(256)


def _kilobytes(path: str) -> int:
    """The size of a file or of a whole folder. One that is not there yet counts as empty."""
    try:
        status = os.stat(path)
    except OSError:
        return 0
    return -(-(_folder_bytes(path) if stat.S_ISDIR(status.st_mode) else status.st_size) // 1024)


def _folder_bytes(top: str) -> int:
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path) and not os.path.islink(path))


def can_write(path: str) -> bool:
    if os.path.exists(path):
        return os.access(path, os.W_OK)
    return os.access(os.path.dirname(path), os.W_OK | os.X_OK)
