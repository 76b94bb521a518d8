"""Scratch directories: making, measuring and removing them. No link inside one is ever followed."""

import asyncio
import contextlib
import logging
import os
import shutil
import stat
import subprocess
from collections import defaultdict

from kuntur.transfer.account import Account
from kuntur.worker.tasks import Tasks

JOB_AD, MACHINE_AD, WRAPPER_ERROR = ".job.ad", ".machine.ad", "_condor_wrapper_error"
_OWN_FILES = {JOB_AD, MACHINE_AD}
_FEW_FILES = 64
_SMALL_BYTES = 2**16
_SPARE_SECONDS = 0.5
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_log = logging.getLogger(__name__)


class Sandboxes:
    """Removing a folder can wait on the disk for longer than a short job runs.

    So an emptied one passes to the same account's next job, and the others are removed in threads.
    """

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._spare: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._removals: set[asyncio.Task[None]] = set()

    def create(self, path: str, account: Account, files: dict[str, bytes], folders: list[str]) -> None:
        """`folders` are made below it. Raises OSError."""
        spare = None if folders else self._spare.get((account.uid, os.path.dirname(path)))
        if spare:
            os.rename(spare.pop(), path)
            _write(path, files)
            return
        os.mkdir(path, 0o700)
        _write(path, files)
        for folder in folders:
            os.makedirs(path + folder, exist_ok=True)
            while folder != "/":
                os.chown(path + folder, account.uid, account.gid)
                folder = os.path.dirname(folder)
        if account.uid != os.getuid():
            os.chown(path, account.uid, account.gid)  # Last, so that its user could change nothing meanwhile.

    def recycle(self, path: str, account: Account) -> None:
        """For one in which nothing runs or writes any more."""
        if not _empty_if_small(path):
            self.remove(path)
            return
        if not self._spare:
            asyncio.get_running_loop().call_later(_SPARE_SECONDS, self.remove_spares)
        self._spare[account.uid, os.path.dirname(path)].append(path)

    def remove(self, path: str) -> None:
        with contextlib.suppress(OSError):  # Its account may pass to a stranger before it is gone.
            os.chown(path, os.getuid(), -1, follow_symlinks=False)
        self._removals.add(task := self._tasks.start(asyncio.to_thread(_remove, path)))
        task.add_done_callback(self._removals.discard)

    def remove_spares(self) -> None:
        while self._spare:
            for path in self._spare.popitem()[1]:
                self.remove(path)

    async def finish(self, seconds: float) -> None:
        """What is left after `seconds` falls to the next worker."""
        await asyncio.sleep(0)
        self.remove_spares()
        if self._removals:
            await asyncio.wait(self._removals, timeout=seconds)


def _write(path: str, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        descriptor = os.open(f"{path}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
            os.fchmod(descriptor, 0o644)
        finally:
            os.close(descriptor)


def _empty_if_small(path: str) -> bool:
    """Whether it is now as good as new."""
    try:
        if stat.S_IMODE(os.lstat(path).st_mode) != 0o700 or set(os.listxattr(path)) - {"security.selinux"}:
            return False
        with os.scandir(path) as entries:
            for count, entry in enumerate(entries):
                is_small = entry.name in _OWN_FILES or entry.stat(follow_symlinks=False).st_size <= _SMALL_BYTES
                if count > _FEW_FILES or not is_small:
                    return False
                os.unlink(entry.path)
    except OSError:  # It has a subfolder, for one.
        return False
    return True


def quick_size(path: str) -> int | None:
    """The KB of a job's own files if they are few; otherwise None, and `sizes` can tell."""
    total, count, opened = 0, 0, []
    try:
        opened.append(os.open(path, _FOLDER))
        for folder in opened:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (count := count + 1) > _FEW_FILES:
                        return None
                    if entry.is_dir(follow_symlinks=False):
                        opened.append(os.open(entry.name, _FOLDER, dir_fd=folder))
                    elif entry.name not in _OWN_FILES or folder != opened[0]:
                        facts = entry.stat(follow_symlinks=False)
                        total += min(facts.st_size, facts.st_blocks * 512)
    except OSError:
        return None
    finally:
        for folder in opened:
            os.close(folder)
    return -(-total // 1024)


async def sizes(paths: list[str]) -> dict[str, int]:
    """In KB. One that cannot be read is left out."""
    said = await asyncio.to_thread(_run, "du", "-sxk0", "--", *paths)
    rows = (os.fsdecode(row).partition("\t") for row in said.stdout.split(b"\0") if row)
    return {path: int(size) for size, _, path in rows}


def has_file(path: str, folder: str, name: str) -> bool:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        stack.callback(os.close, opened := os.open(f"{path}/{folder}", _FOLDER))
        os.lstat(name, dir_fd=opened)
        return True
    return False


def wrapper_error(path: str, account: Account) -> str:
    """What a USER_JOB_WRAPPER wrote to say that it failed."""
    try:
        descriptor = os.open(f"{path}/{WRAPPER_ERROR}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return ""
    try:
        facts = os.fstat(descriptor)
        is_own = stat.S_ISREG(facts.st_mode) and facts.st_uid == account.uid
        return " ".join(os.read(descriptor, 1000).decode(errors="replace").split()) if is_own else ""
    finally:
        os.close(descriptor)


def _remove(path: str) -> None:
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # These programs cope with any depth. Root needs no permission, and must not change any through a hard link.
        if os.getuid() != 0:
            _run("chmod", "-R", "u+rwX", "--", path)
        _run("rm", "-rf", "--one-file-system", "--", path)
    if os.path.lexists(path):
        _log.warning("The scratch directory %s could not be removed.", path)


def _run(*argv: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={"PATH": os.defpath}, check=False)
