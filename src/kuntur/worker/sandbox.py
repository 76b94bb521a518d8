"""Scratch directories: making, measuring and removing them. No link inside one is ever followed."""

import asyncio
import logging
import os
import stat
import subprocess
from collections.abc import Iterable

from kuntur.classad import ClassAd, unparse
from kuntur.classad.printer import name_text
from kuntur.transfer.account import Account

JOB_AD, MACHINE_AD, WRAPPER_ERROR = ".job.ad", ".machine.ad", "_condor_wrapper_error"
_OWN_FILES = {JOB_AD, MACHINE_AD}
_FEW_FILES = 64
_MOST_LINES = 5000
_log = logging.getLogger(__name__)


class AdWriter:
    """Ads that follow each other are nearly the same, so it remembers the line of each attribute."""

    def __init__(self) -> None:
        self._lines: dict[str, tuple[object, bytes]] = {}

    def text(self, ad: ClassAd) -> bytes:
        known, lines = self._lines, []
        if len(known) > _MOST_LINES:
            known.clear()
        names: dict[str, str] = {}
        for key, value in (ad.parent.own | ad.own if ad.parent else ad.own).items():
            last = known.get(key)
            if last is None or last[0] is not value:
                name = last[1].partition(b" = ")[0].decode() if last and key.isidentifier() else ""
                if not name:
                    names = names or {name.lower(): name_text(name) for name in ad}
                    name = names[key]
                last = known[key] = value, f"{name} = {unparse(value)}\n".encode(errors="replace")
            lines.append(last[1])
        return b"".join(lines)


def create(path: str, account: Account, files: dict[str, bytes], folders: Iterable[str] = ()) -> None:
    """It becomes the account's only once all is in place."""
    os.mkdir(path, 0o700)
    for name, content in files.items():
        descriptor = os.open(f"{path}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
        try:
            if os.write(descriptor, content) < len(content):
                os.write(descriptor, b"\n")  # A short write means a full disk; this one raises.
            os.fchmod(descriptor, 0o644)
        finally:
            os.close(descriptor)
    for folder in folders:
        os.makedirs(f"{path}/{folder}", exist_ok=True)
        while folder:
            os.chown(f"{path}/{folder}", account.uid, account.gid)
            folder = os.path.dirname(folder)
    if account.uid != os.getuid():
        os.chown(path, account.uid, account.gid)


def quick_size(path: str) -> int | None:
    """The KB of a job's own files if they are few and in no subfolder; otherwise None, and `sizes` can tell."""
    total = 0
    try:
        with os.scandir(path) as entries:
            for count, entry in enumerate(entries):
                if entry.name in _OWN_FILES:
                    continue
                if count > _FEW_FILES or entry.is_dir(follow_symlinks=False):
                    return None
                total += entry.stat(follow_symlinks=False).st_size
    except OSError:
        return None
    return -(-total // 1024)


async def sizes(paths: list[str]) -> dict[str, int]:
    """In KB. One that cannot be read is left out."""
    said = await asyncio.to_thread(_run, "du", "-sxk0", "--", *paths)
    rows = (os.fsdecode(row).partition("\t") for row in said.stdout.split(b"\0") if row)
    return {path: int(size) for size, _, path in rows}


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


def remove_if_small(path: str) -> bool:
    """Whether it is gone. Otherwise it takes `remove`."""
    try:
        with os.scandir(path) as entries:
            for count, entry in enumerate(entries):
                if count > _FEW_FILES or (
                    entry.name not in _OWN_FILES and entry.stat(follow_symlinks=False).st_size > 2**20
                ):
                    return False
                os.unlink(entry.path)
        os.rmdir(path)
    except FileNotFoundError:
        return not os.path.lexists(path)
    except OSError:
        return False
    return True


def remove(path: str) -> None:
    """Blocks. `rm` copes with any depth, and stays off other file systems."""
    command = ("rm", "-rf", "--one-file-system", "--", path)
    if _run(*command).returncode and os.getuid() != 0:
        _run("chmod", "-R", "u+rwX", "--", path)
        _run(*command)
    if os.path.lexists(path):
        _log.warning("The scratch directory %s could not be removed.", path)


def _run(*argv: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={"PATH": os.defpath}, check=False)
