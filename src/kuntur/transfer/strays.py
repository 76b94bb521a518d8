"""Ends what a transfer plugin leaves running, which is in no job's cgroup and could meet a stranger's job."""

import ctypes
import os
import signal
from collections.abc import Container
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """From now on, a descendant whose parent ends becomes a child of this process."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def end_children(spared: Container[int] = ()) -> None:
    """Each one that ends hands its own children to us, so this goes on until there are none."""
    while strays := [pid for pid in _children() if pid not in spared]:
        for pid in strays:
            try:
                os.kill(pid, signal.SIGKILL)
            except PermissionError:  # It has run a setuid program. The nursery ends it when this helper does.
                return
        for pid in strays:
            os.waitpid(pid, 0)


def _children() -> list[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as status:  # It has ended, or is hidden from us.
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found
