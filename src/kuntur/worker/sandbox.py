"""Looking into a scratch directory, and removing one. No link inside one is ever followed."""

import asyncio
import contextlib
import logging
import os
import shutil
import stat
import subprocess

from kuntur.transfer.account import Account

JOB_AD, MACHINE_AD, WRAPPER_ERROR = ".job.ad", ".machine.ad", "_condor_wrapper_error"
OWN_FILES = {JOB_AD, MACHINE_AD}
FEW_FILES = 64
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_log = logging.getLogger(__name__)


def quick_size(path: str) -> int | None:
    """The KB of a job's own files if they are few; otherwise None, and `sizes` can tell."""
    total, count, opened = 0, 0, []
    try:
        opened.append(os.open(path, FOLDER))
        for folder in opened:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (count := count + 1) > FEW_FILES:
                        return None
                    if entry.is_dir(follow_symlinks=False):
                        opened.append(os.open(entry.name, FOLDER, dir_fd=folder))
                    elif entry.name not in OWN_FILES or folder != opened[0]:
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
        stack.callback(os.close, opened := os.open(f"{path}/{folder}", FOLDER))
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


def remove_tree(path: str) -> None:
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
