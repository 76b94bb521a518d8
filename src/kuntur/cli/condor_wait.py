"""condor_wait: wait until the jobs in an event log have ended."""

from __future__ import annotations

import re
import sys
import time

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.errors import KunturError
from kuntur.eventlog.event import ABORTED, CLUSTER_REMOVE, CLUSTER_SUBMIT, EXECUTE, SUBMIT, TERMINATED
from kuntur.eventlog.reader import EventLogReader, LoggedEvent
from kuntur.version import print_version

COMMAND = Command(
    "condor_wait",
    "Wait until the jobs in an event log have completed or been removed.",
    "[options] LOG [CLUSTER[.PROC]]",
    [
        Option("wait", "Give up after this long, with exit status 1; 0 reads the log once", "SECONDS"),
        Option("num", "Wait for only this many jobs to end", "COUNT"),
        Option("log", "The event log, in place of the first word", "FILE"),
        Option("status", "Print a line as each job is submitted, starts and ends"),
        Option("echo", "Print each event as it stands in the log", modifiers=True),
        Option("all|events", "Go on to the end of the log, though every job has ended"),
        Option("event-id", "Wait for an event with this code; -event-id:N waits for N of them", "CODE", modifiers=True),
        Option("d|ebug", "Print the lines of -status on standard error", modifiers=True),
        Option("version", "Show the version"),
    ],
    "condor_wait -wait 3600 run.log 40.1",
)

_WORDS = {SUBMIT: "submitted", TERMINATED: "completed", ABORTED: "aborted"}


class _Tally:
    """Counts events, and says when the wait is over."""

    def __init__(self, arguments: Arguments, job: tuple[int, ...]) -> None:
        self._job = job
        self._wanted_ends = arguments.integer("num")
        self._wanted_code = arguments.integer("event-id")
        self._wanted_events = _event_count(arguments)
        self._echoes = "echo" in arguments
        self._status = sys.stderr if "debug" in arguments else sys.stdout if "status" in arguments else None
        self._awaits_all = not any(name in arguments for name in ("num", "event-id", "allevents"))
        self._unfinished: set[str] = set()
        self._factories: set[int] = set()
        """The clusters in which a job that is awaited may yet materialise."""
        self._ends = self._events = 0
        self.has_seen_a_job = False
        if self._wanted_ends is not None and (self._wanted_ends < 1 or "allevents" in arguments):
            raise UsageError("-num needs a number above 0, and cannot be used with -allevents.")

    def count(self, event: LoggedEvent) -> str:
        """Returns the closing line if this event ends the wait."""
        if event.code == CLUSTER_SUBMIT and self._job[:1] in ((), (event.cluster,)):
            self._factories.add(event.cluster)
        elif event.code == CLUSTER_REMOVE or (event.cluster, event.proc) == self._job[:2]:
            self._factories.discard(event.cluster)
        if (event.cluster, event.proc, event.subproc)[: len(self._job)] != self._job:
            return ""
        name = f"{event.cluster}.{event.proc}.{event.subproc}"
        self._show(name, event)
        self.has_seen_a_job = True
        if event.code == SUBMIT:
            self._unfinished.add(name)
        elif event.code in (TERMINATED, ABORTED):
            self._unfinished.discard(name)
            self._ends += 1
        self._events += event.code == self._wanted_code
        if self._ends == self._wanted_ends:
            return f"Specifed number of jobs ({self._ends}) done."  # HTCondor's spelling, which scripts match.
        if self._wanted_code is not None and self._events >= self._wanted_events:
            return f"Got {self._events} events of id {self._wanted_code}"
        return ""

    def at_end_of_log(self) -> str:
        return "All jobs done." if self._awaits_all and not (self._unfinished or self._factories) else ""

    def _show(self, name: str, event: LoggedEvent) -> None:
        if self._echoes:
            sys.stdout.write(event.text)
        if self._status is None:
            return
        if event.code in _WORDS:
            print(name, _WORDS[event.code], file=self._status)
        elif event.code == EXECUTE:
            print(name, "executing on host", event.host, file=self._status)
        elif event.code == self._wanted_code:
            print(name, f"event {event.code} found", file=self._status)


def _event_count(arguments: Arguments) -> int:
    count = next((given.modifiers for given in arguments.every("event-id")), "") or "1"
    if not count.isdecimal():
        raise UsageError(f"-event-id:{count} needs a whole number after the colon.")
    return int(count)


def _log_and_job(arguments: Arguments) -> tuple[str, tuple[int, ...]]:
    words = arguments.values("log") + arguments.words
    if not 1 <= len(words) <= 2:
        raise UsageError("Name one event log, and at most one job. Run 'condor_wait -help' for an example.")
    if words[1:] in ([], ["-1"]):
        return words[0], ()
    if not re.fullmatch(r"\d+(\.\d+){0,2}\.?", words[1]):
        raise UsageError(f"{words[1]!r} is not a job id such as 40 or 40.1.")
    return words[0], tuple(map(int, words[1].rstrip(".").split(".")))


def _follow(log: EventLogReader, tally: _Tally, seconds: int | None) -> int:
    deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
    while True:
        if closing := next(filter(None, map(tally.count, log.events())), "") or tally.at_end_of_log():
            print(closing)
            if not tally.has_seen_a_job:
                print(f"WARNING: {log.path} mentions no such job, so there was nothing to wait for.", file=sys.stderr)
            return 0
        if seconds == 0:
            return 0
        if time.monotonic() >= deadline:
            print("Time expired.")
            return 1
        sys.stdout.flush()
        log.wait(max(0, deadline - time.monotonic()))


def _wait(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    path, job = _log_and_job(arguments)
    tally = _Tally(arguments, job)
    seconds = arguments.integer("wait")
    for given in arguments.every("echo"):
        if given.modifiers:
            raise UsageError(f"-echo:{given.modifiers} is not supported: -echo prints events as the log has them.")
    try:
        log = EventLogReader(path)
    except OSError as error:
        raise KunturError(f"Couldn't open {path}: {error.strerror}") from None
    with log:
        return _follow(log, tally, 0 if seconds is None and "allevents" in arguments else seconds)


def main() -> int:
    return COMMAND.run(_wait)
