"""Large inputs that a helper keeps, so that they cross the network once for many jobs.

Each is a file with no name and no permissions, which only the helper's descriptor reaches. So no job can alter one, a
stranger who later gets the same slot user cannot read one, and none outlives the helper.
"""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

Key = tuple[str, bytes, str]
"""Whose it is, its path at the access point, and its stamp."""

_MOST_FILES = 2000
_SHARE_OF_FREE_DISK = 4


class Entry:
    def __init__(self, size: int) -> None:
        self.size = size
        self.file: int | None = None
        """Set once it is whole."""
        self.filling = threading.Lock()
        self.users = 0


class InputCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[Key, Entry] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    @contextmanager
    def entry(self, key: Key, size: int, most_bytes: int, folder: bytes) -> Iterator[Entry | None]:
        """The entry, filled or not, which stays for as long as it is used. None if there is no room for it."""
        disk = os.statvfs(folder)
        with self._lock:
            room = min(most_bytes, (disk.f_bavail * disk.f_frsize + self._bytes) // _SHARE_OF_FREE_DISK)
            entry = self._entries.get(key) or self._admit(key, size, room)
            if entry:
                entry.users += 1
                self._entries.move_to_end(key)
        try:
            yield entry
        finally:
            if entry:
                with self._lock:
                    entry.users -= 1
                    if entry.file is None and not entry.users:
                        self._drop(key)

    def _admit(self, key: Key, size: int, room: int) -> Entry | None:
        while size <= room and (self._bytes + size > room or len(self._entries) >= _MOST_FILES):
            oldest = next((key for key, entry in self._entries.items() if not entry.users), None)
            if oldest is None:
                return None
            self._drop(oldest)
        if size > room:
            return None
        self._bytes += size
        return self._entries.setdefault(key, Entry(size))

    def _drop(self, key: Key) -> None:
        entry = self._entries.pop(key)
        self._bytes -= entry.size
        if entry.file is not None:
            os.close(entry.file)


def nameless_file(folder: bytes) -> int:
    """Not O_TMPFILE, which some file systems lack."""
    path = os.path.join(folder, b"_condor_cache")
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0)
    os.unlink(path)
    return file
