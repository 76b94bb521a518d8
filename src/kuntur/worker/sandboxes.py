"""Making scratch directories, passing them on and removing them. No link inside one is ever followed."""

import asyncio
import contextlib
import os
import stat
import time
from typing import NamedTuple

from kuntur.transfer.account import Account
from kuntur.worker.sandbox import FEW_FILES, FOLDER, OWN_FILES, remove_tree
from kuntur.worker.tasks import Tasks

_SMALL_BYTES = 2**16
_SPARE_SECONDS = 0.5
_MOST_RECENT, _MOST_SPARE = 100, 50
"""Each has its ads open."""
_TOP_MODE, _FOLDER_MODE, _FILE_MODE = 0o700, 0o755, 0o644


class Kind(NamedTuple):
    """A sandbox passes only to a job that needs the same."""

    account: Account
    owner: str
    execute: str
    folders: tuple[str, ...]
    """They are made below it, and each begins with a slash."""


class _Sandbox:
    __slots__ = ("files", "kind", "path", "spare_since")

    def __init__(self, path: str, kind: Kind) -> None:
        self.path = path
        self.kind = kind
        self.files: dict[str, tuple[int, int]] = {}
        """The descriptor and size of each of the worker's files. A job could put anything under their names."""
        self.spare_since = 0.0

    def make(self) -> None:
        os.mkdir(self.path, _TOP_MODE)
        account = self.kind.account
        for folder in sorted(_with_parents(self.kind.folders)):
            os.mkdir(self.path + folder)
            os.chmod(self.path + folder, _FOLDER_MODE)
            os.chown(self.path + folder, account.uid, account.gid)

    def write(self, name: str, content: bytes) -> None:
        if name not in self.files:
            self.files[name] = os.open(f"{self.path}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, _FILE_MODE), 0
            os.fchmod(self.files[name][0], _FILE_MODE)
        (descriptor, size), written = self.files[name], 0
        while written < len(content):
            written += os.pwrite(descriptor, content[written:], written)
        if size > written:
            os.ftruncate(descriptor, written)
        self.files[name] = descriptor, written

    def close(self) -> None:
        while self.files:
            os.close(self.files.popitem()[1][0])

    def renew(self) -> bool:
        """Whether it is now as good as new."""
        try:
            return self._empty(self.path, "", _with_parents(self.kind.folders))
        except OSError:  # It has a folder of the job's, for one.
            return False

    def _empty(self, folder: str | int, below: str, wanted: set[str]) -> bool:
        """The top is named by its path, which its user cannot change."""
        mode = _FOLDER_MODE if below else _TOP_MODE
        if stat.S_IMODE(os.stat(folder).st_mode) != mode or set(os.listxattr(folder)) - {"security.selinux"}:
            return False
        parent = folder if isinstance(folder, int) else None
        intact = 0
        with os.scandir(folder) as entries:
            for count, entry in enumerate(entries):
                is_own = not below and entry.name in OWN_FILES
                if is_own and entry.name in self.files:
                    if not self._is_intact(entry):
                        return False
                    intact += 1
                elif (inner := f"{below}/{entry.name}") in wanted:
                    wanted.remove(inner)
                    opened = os.open(entry.path, FOLDER, dir_fd=parent)
                    try:
                        if not self._empty(opened, inner, wanted):
                            return False
                    finally:
                        os.close(opened)
                elif count <= FEW_FILES and (is_own or entry.stat(follow_symlinks=False).st_size <= _SMALL_BYTES):
                    os.unlink(entry.path, dir_fd=parent)
                else:
                    return False
        return bool(below) or (intact == len(self.files) and not wanted)

    def _is_intact(self, entry: os.DirEntry[str]) -> bool:
        descriptor, size = self.files[entry.name]
        facts = os.fstat(descriptor)
        found = facts.st_ino, facts.st_nlink, facts.st_size, stat.S_IMODE(facts.st_mode)
        return found == (entry.inode(), 1, size, _FILE_MODE)


def _with_parents(folders: tuple[str, ...]) -> set[str]:
    return {folder[:end] for folder in folders for end, letter in enumerate(folder + "/") if end and letter == "/"}


class Sandboxes:
    """Making and removing files costs more than a short job does, and removing a folder can wait on the disk.

    So an emptied one passes to the same user's next job, and the others are removed in threads.
    """

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._recent: dict[str, _Sandbox] = {}
        """The latest to be given to jobs. The job of any other is not a short one."""
        self._spare: dict[Kind, list[_Sandbox]] = {}
        self._sweep: asyncio.TimerHandle | None = None
        self._removals: set[asyncio.Task[None]] = set()

    def create(self, path: str, kind: Kind, files: dict[str, bytes]) -> None:
        """Raises OSError, and then `remove` is due."""
        if len(self._recent) >= _MOST_RECENT:
            self._recent.pop(next(iter(self._recent))).close()
        if spare := self._spare.get(kind):
            self._recent[path] = sandbox = spare.pop()
            os.rename(sandbox.path, path)
            sandbox.path, is_new = path, False
        else:
            self._recent[path] = sandbox = _Sandbox(path, kind)
            sandbox.make()
            is_new = True
        for name, content in files.items():
            sandbox.write(name, content)
        if is_new and kind.account.uid != os.getuid():
            os.chown(path, kind.account.uid, kind.account.gid)  # Last, so that its user could change nothing meanwhile.

    def recycle(self, path: str) -> None:
        """For one in which nothing runs or writes any more."""
        sandbox = self._recent.get(path)
        if not sandbox or sum(map(len, self._spare.values())) >= _MOST_SPARE or not sandbox.renew():
            self.remove(path)
            return
        sandbox.spare_since = time.monotonic()
        self._spare.setdefault(sandbox.kind, []).append(self._recent.pop(path))
        self._sweep_soon()

    def remove(self, path: str) -> None:
        if sandbox := self._recent.pop(path, None):
            self._discard(sandbox)
            return
        with contextlib.suppress(OSError):  # Its account may pass to a stranger before it is gone.
            os.chown(path, os.getuid(), -1, follow_symlinks=False)
        self._removals.add(task := self._tasks.start(asyncio.to_thread(remove_tree, path)))
        task.add_done_callback(self._removals.discard)

    async def finish(self, seconds: float) -> None:
        """What is left after `seconds` falls to the next worker."""
        await asyncio.sleep(0)
        self._remove_spares(0.0)
        if self._removals:
            await asyncio.wait(self._removals, timeout=seconds)

    def _discard(self, sandbox: _Sandbox) -> None:
        sandbox.close()
        self.remove(sandbox.path)

    def _sweep_soon(self) -> None:
        if self._spare and not self._sweep:
            self._sweep = asyncio.get_running_loop().call_later(_SPARE_SECONDS, self._remove_spares, _SPARE_SECONDS / 2)

    def _remove_spares(self, age: float) -> None:
        for kind, spare in list(self._spare.items()):
            while spare and spare[0].spare_since <= time.monotonic() - age:
                self._discard(spare.pop(0))
            if not spare:
                del self._spare[kind]
        self._sweep = None
        self._sweep_soon()
