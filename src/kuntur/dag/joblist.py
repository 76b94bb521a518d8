"""The jobs of one try of a node."""

from __future__ import annotations

from kuntur.eventlog import event
from kuntur.exit_status import ending_in_words

SUBMIT_FAILED, REMOVED, NOT_SUBMITTED = -1001, -1002, -1004
"""What $RETURN is when there is no exit status."""


class JobList:
    """Events may be repeated: a job that has ended stays so."""

    __slots__ = ("cluster", "ends", "held", "hold_count", "is_queued", "made", "running", "size", "status")

    def __init__(self, cluster: int, size: int) -> None:
        self.cluster = cluster
        self.size = size
        self.made = size
        """Fewer, while its jobs materialise late."""
        self.is_queued = False
        """The queue is known to have taken it."""
        self.running: set[int] = set()
        self.held: set[int] = set()
        self.ends: dict[int, int] = {}
        self.hold_count = 0
        self.status = 0
        """That of the first job to fail."""

    @property
    def left(self) -> int:
        return self.size - len(self.ends)

    @property
    def idle(self) -> int:
        return max(0, self.made - len(self.ends) - len(self.running) - len(self.held))

    def is_live(self, proc: int) -> bool:
        return 0 <= proc < self.size and proc not in self.ends

    def note(self, proc: int, code: int, status: int) -> None:
        self.made = max(self.made, proc + 1)
        if code in (event.EVICTED, event.HELD, event.RELEASED, event.TERMINATED, event.ABORTED):
            self.running.discard(proc)
            self.held.discard(proc)
        if code in (event.EXECUTE, event.NODE_EXECUTE):
            self.held.discard(proc)
            self.running.add(proc)
        elif code == event.HELD:
            self.held.add(proc)
            self.hold_count += 1
        elif code in (event.TERMINATED, event.ABORTED):
            self.ends[proc] = REMOVED if code == event.ABORTED else status
            self.status = self.status or self.ends[proc]


def ending(status: int) -> str:
    if status == REMOVED:
        return "was removed"
    return ending_in_words(status)
