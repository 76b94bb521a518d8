"""The cgroup files that each short job needs, kept open, as finding one costs more than using it."""

import os

_MOST = 128
_descriptors: dict[str, int] = {}  # The least recently used comes first.


def descriptor(path: str, flags: int = os.O_RDWR) -> int:
    """It stays open while a hundred others are asked for. A file must always be asked for with the same flags."""
    found = _descriptors.pop(path, None)
    if found is None:
        if len(_descriptors) >= _MOST:
            os.close(_descriptors.pop(next(iter(_descriptors))))
        found = os.open(path, flags)
    _descriptors[path] = found
    return found


def read_number(path: str, flags: int = os.O_RDWR) -> int:
    return int(os.pread(descriptor(path, flags), 64, 0))


def write_zero(path: str) -> None:
    os.write(descriptor(path), b"0")


def close_in(folders: set[str]) -> None:
    for path in [path for path in _descriptors if path.rpartition("/")[0] in folders]:
        os.close(_descriptors.pop(path))
