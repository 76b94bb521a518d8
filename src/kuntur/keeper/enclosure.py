"""What holds the processes of one attempt together. This kind needs no cgroup: it finds them by a mark.

The mark is the soft value of RLIMIT_LOCKS, which Linux has ignored since 2.4.25. Children inherit it through fork,
setsid, exec and an emptied environment, and anyone can read it without waiting for the process.
"""

import os
import signal

from kuntur.keeper import kernel

RLIMIT_LOCKS = 10
_ATTEMPT_BITS = 32
_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGESIZE")

Usage = dict[str, float]
"""`user` and `system` in seconds; `memory` and its `peak` in bytes; `processes`; `oom`, 1 after a kill for memory."""
Census = dict[int, list[int]]
"""The living processes that bear each mark."""


def mark_for(keeper: int, attempt: int) -> int:
    return keeper << _ATTEMPT_BITS | attempt % (1 << _ATTEMPT_BITS)


def keeper_of(mark: int) -> int:
    return mark >> _ATTEMPT_BITS


def mark_of(pid: int) -> int:
    try:
        limit = kernel.read(f"/proc/{pid}/limits").partition(b"Max file locks")[2].split(None, 1)
    except OSError:
        return 0
    return int(limit[0]) if limit and limit[0].isdigit() else 0


def _status(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on; none if the process has gone."""
    try:
        fields = kernel.read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    except OSError:
        return []
    # A process whose first thread has ended shows as a zombie while its other threads run.
    return fields if fields and (fields[0] != b"Z" or int(fields[17]) > 1) else []


def take_census() -> Census:
    census: Census = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and (mark := mark_of(int(name))) and _status(int(name)):
            census.setdefault(mark, []).append(int(name))
    return census


class Enclosure:
    """Its attributes are plain data, which a keeper hands to the version that replaces it."""

    needs_census = True

    def __init__(self) -> None:
        self.mark = 0
        self.doors: list[str] = []
        """The files to which a process writes 0 to enter."""
        self.user = self.system = 0.0
        self.peak = 0

    def members(self) -> list[int]:
        return take_census().get(self.mark, [])

    def is_empty(self, children: dict[int, int]) -> bool:
        """Asked once the processes that the keeper started here have ended; `children` are those it has elsewhere."""
        own = os.getpid()
        try:
            # Whatever is left hangs from an orphan, and orphans pass to the keeper.
            if all(int(pid) in children for pid in kernel.read(f"/proc/{own}/task/{own}/children").split()):
                return True
        except FileNotFoundError:
            pass  # This kernel does not list children.
        return not self.members()

    def kill(self) -> None:
        kernel.send_signal(self.members(), signal.SIGKILL)

    def freeze(self, is_frozen: bool) -> None:
        told: set[int] = set()
        for _ in range(5):  # One may have forked while the others were listed.
            if not (others := [pid for pid in self.members() if pid not in told]):
                break
            kernel.send_signal(others, signal.SIGSTOP if is_frozen else signal.SIGCONT)
            told.update(others)

    def reaped(self, user: float, system: float, resident: int) -> None:
        self.user += user
        self.system += system
        self.peak = max(self.peak, resident)

    def usage(self, census: Census) -> Usage:
        rows = [fields for pid in census.get(self.mark, []) if (fields := _status(pid))]
        memory = sum(int(row[21]) for row in rows) * _PAGE
        self.peak = max(self.peak, memory)
        return {
            "user": self.user + sum(int(row[11]) + int(row[13]) for row in rows) / _TICKS,
            "system": self.system + sum(int(row[12]) + int(row[14]) for row in rows) / _TICKS,
            "memory": memory,
            "peak": self.peak,
            "processes": len(rows),
        }

    def reset(self) -> bool:
        """Make it as good as new for another attempt, if that is cheap."""
        return False

    def remove(self) -> None:
        return
