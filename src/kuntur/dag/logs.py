"""The logs that a run adds to: the .dagman.out file, and the job state log."""

from __future__ import annotations

import os
import time

from kuntur.dag import board as states
from kuntur.dag.board import Board, Run
from kuntur.eventlog import event

EVENT_NAMES = {
    event.SUBMIT: "SUBMIT",
    event.EXECUTE: "EXECUTE",
    event.EVICTED: "JOB_EVICTED",
    event.TERMINATED: "JOB_TERMINATED",
    event.ABORTED: "JOB_ABORTED",
    event.SUSPENDED: "JOB_SUSPENDED",
    event.UNSUSPENDED: "JOB_UNSUSPENDED",
    event.HELD: "JOB_HELD",
    event.RELEASED: "JOB_RELEASED",
}
_COLUMNS = (
    *((states.DONE, 5), (states.IN_PRE, 8), (states.SUBMITTED, 9), (states.IN_POST, 8)),
    *((states.READY, 8), (states.NOT_READY, 11), (states.FAILED, 9), (states.FUTILE, 9)),
)


class Diary:
    """Other programs read its progress table and its last line, so those are spaced as HTCondor's are."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "a", encoding="utf-8", errors="backslashreplace")  # noqa: SIM115

    def say(self, text: str) -> None:
        stamp = time.strftime("%m/%d/%y %H:%M:%S")
        self._file.write("".join(f"{stamp} {line}\n" for line in text.splitlines()))
        self._file.flush()

    def progress(self, board: Board) -> None:
        self.say(
            f"DAG status: {board.status}\n"
            f"Of {board.total} nodes total:\n"
            " Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile\n"
            "  ===     ===      ===     ===     ===        ===      ===      ===\n"
            + "".join(f" {board.counts[state]:{width - 1}}" for state, width in _COLUMNS)
            + f"\n{board.jobs.held} job proc(s) currently held"
        )

    def exiting(self, dag_id: int, exit_code: int) -> None:
        self.say(
            f"**** condor_scheduniv_exec.{dag_id}.0 (condor_DAGMAN) pid {os.getpid()} EXITING WITH STATUS {exit_code}"
        )


class StateLog:
    """Each try of a node has a sequence number, which goes on from the file's last."""

    def __init__(self, path: str, is_recovering: bool) -> None:
        self._file = open(path, "a+", encoding="utf-8", errors="replace", buffering=1)  # noqa: SIM115
        self._file.seek(0)
        rows = [row for row in map(str.split, self._file) if len(row) == 7 and row[6].isdecimal()]
        self._last = max((int(row[6]) for row in rows), default=0)
        earlier = rows if is_recovering else []
        self._numbers = {row[1]: int(row[6]) for row in earlier}
        self._tags = {row[1]: row[4] for row in earlier}
        self._logged = {(row[1], row[2], row[3], int(row[6])) for row in earlier}

    def internal(self, what: str) -> None:
        self._file.write(f"{int(time.time())} INTERNAL *** {what} ***\n")

    def recovered(self) -> None:
        self._logged.clear()
        self.internal("RECOVERY_FINISHED")

    def tag(self, run: Run, tag: str) -> None:
        self._tags[run.node.name] = "_".join(tag.split()) or "-"

    def retried(self, name: str) -> None:
        self._numbers.pop(name, None)

    def note(self, run: Run, what: str, subject: str) -> None:
        name = run.node.name
        if name not in self._numbers:
            self._last = self._numbers[name] = self._last + 1
        if (name, what, subject, number := self._numbers[name]) not in self._logged:
            self._file.write(f"{int(time.time())} {name} {what} {subject} {self._tags.get(name, '-')} - {number}\n")
