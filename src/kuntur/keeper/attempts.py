"""The record of each attempt, and the life of its processes. The public methods of `Attempts` serve the worker."""

import errno
import marshal
import os
import select
import signal
import time

from kuntur.keeper import cleanups, kernel
from kuntur.keeper.cgroups import Limits
from kuntur.keeper.confinement import PATIENCE, Confinement
from kuntur.keeper.enclosure import Census, Enclosure, mark_of, take_census
from kuntur.keeper.spawn import failure_in, spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.keeper.spawn import Launch

_BRIEF = 0.01
"""A start is reported only after this long, so that a very short job wakes every daemon once, not twice."""


class Record:
    """Apart from the enclosure its attributes are plain data, which a keeper hands to the version that replaces it."""

    def __init__(self, id: int = 0, order: bytes = b"", lease: float = 0.0, deadline: float = 0.0) -> None:
        self.id = id
        self.order = order
        self.note = b""
        self.lease = lease
        self.deadline = deadline
        self.is_expired = False
        self.enclosure: Enclosure | None = None
        self.name = ""
        self.pid = 0
        self.report = -1
        self.forked_at = self.started_at = 0.0
        self.guests: dict[int, tuple[int, bool]] = {}
        """Further processes by pid: the worker's number for each, and whether the attempt waits for it."""
        self.killed_at = 0.0
        self.cleanup: Launch | None = None
        self.cleaner = 0
        """The pid of its cleanup, while that runs."""
        self.result: dict[str, object] = {}
        self.is_over = False


class Attempts:
    def __init__(self, confinement: Confinement, poller: select.epoll) -> None:
        self.records: dict[int, Record] = {}
        self.events: list[tuple[object, ...]] = []
        self._confinement = confinement
        self._poller = poller
        self._children: dict[int, int] = {}  # The attempt of each pid.
        self._fresh: dict[int, float] = {}  # When to start watching each report pipe.
        self._reports: dict[int, Record] = {}
        self._dying: dict[int, Record] = {}
        self._next_round = 0.0
        self._first_deadline = float("inf")

    def adopt(self, record: Record) -> None:
        self.records[record.id] = record
        self._first_deadline = min(self._first_deadline, record.deadline)
        self._children.update({pid: record.id for pid in (record.pid, record.cleaner, *record.guests) if pid})
        if record.report >= 0:
            self._reports[record.report] = record
            self._fresh[record.report] = 0.0
        if record.killed_at and not record.is_over:
            self._dying[record.id] = record

    def keep(self, id: int, order: bytes, lease: float, renewed_at: float) -> None:
        self.adopt(Record(id, order, lease, renewed_at + lease))

    def note(self, id: int, note: bytes) -> None:
        self.records[id].note = note

    def forget(self, id: int) -> None:
        self.kill(id)
        self.records.pop(id)

    def renew(self, asked_at: float, spent: dict[int, float]) -> None:
        self._expire(kernel.boot_time())
        for record in self.records.values():
            record.deadline = max(record.deadline, asked_at + record.lease - spent.get(record.id, 0.0))

    def spawn(self, id: int, name: str, limits: Limits, launch: "Launch") -> None:
        record, now = self.records[id], kernel.boot_time()
        record.result, record.is_over, record.killed_at, record.started_at = {}, False, 0.0, 0.0
        record.name, record.forked_at = name, time.time()
        if now >= record.deadline or record.is_expired:
            self._expire(now)
            record.result["was_stopped"] = True
            self._finish(record, now)
            return
        try:
            if "cleanup" in launch:
                cleanups.store(id, launch["cleanup"])
                record.cleanup = launch["cleanup"]
            record.enclosure = self._confinement.enclose(id, name, limits)
            record.pid, record.report = spawn(launch, record.enclosure)
        except OSError as error:
            record.result["failure"] = ("confine", error.errno or errno.EINVAL, str(error.filename or ""))
            self._finish(record, now)
            return
        self._children[record.pid] = id
        self._reports[record.report] = record
        self._fresh[record.report] = now + _BRIEF

    def join(self, id: int, number: int, launch: "Launch") -> None:
        """Start a further process in a running attempt. Its wait status comes back under `number`; -1 for none."""
        record = self.records[id]
        if record.enclosure and not record.killed_at:
            try:
                pid, report = spawn(launch, record.enclosure)
            except OSError as error:
                print(f"No further process could start in attempt {id}: {error}", flush=True)
            else:
                os.close(report)
                self._children[pid] = id
                record.guests[pid] = number, bool(launch.get("lingers"))
                return
        self.events.append(("left", number, -1))

    def signal(self, id: int, number: int) -> None:
        self.reap()
        record = self.records[id]
        if record.pid:
            record.result["was_stopped"] = True
            kernel.send_signal([record.pid], number)
        else:
            self.kill(id)

    def kill(self, id: int) -> None:
        record = self.records[id]
        if record.enclosure:
            self.reap()
        if record.enclosure and not record.killed_at:
            self._kill(record, kernel.boot_time())

    def pause(self, id: int, is_paused: bool) -> None:
        record = self.records[id]
        if record.enclosure and not record.killed_at:
            record.enclosure.freeze(is_paused)
            if record.pid and type(record.enclosure) is Enclosure:  # It may not bear its mark yet.
                kernel.send_signal([record.pid], signal.SIGSTOP if is_paused else signal.SIGCONT)

    def measure(self) -> None:
        running = {id: record.enclosure for id, record in self.records.items() if record.enclosure}
        census: Census = take_census() if any(each.needs_census for each in running.values()) else {}
        self.events.append(("measured", {id: enclosure.usage(census) for id, enclosure in running.items()}))

    def reap(self) -> None:
        while ended := _ended_child():
            id = self._children.pop(ended, None)
            record = self._owner_of_orphan(ended) if id is None else self.records.get(id)
            _, status, used = os.wait4(ended, 0)
            if id in self._dying and ended == self._dying[id].cleaner:
                self._cleaned(self._dying[id], status)
            elif record and record.enclosure:
                record.enclosure.reaped(used.ru_utime, used.ru_stime, used.ru_maxrss * 1024)
                self._ended(record, ended, status)

    def report_is_ready(self, report: int) -> None:
        """The poller's news may be of a pipe that was closed earlier in the round, and whose number a new one has."""
        if report not in self._fresh:
            self._read_report(report)

    def _read_report(self, report: int) -> None:
        record = self._reports.pop(report, None)
        if record is None:
            return
        if self._fresh.pop(report, None) is None:
            self._poller.unregister(report)
            record.forked_at = time.time()
        try:
            data = os.read(report, 8192)
        except BlockingIOError:  # It is stuck in the kernel, and given up for dead.
            data = marshal.dumps(("confine", errno.ETIMEDOUT, ""))
        os.close(report)
        record.report = -1
        if data:
            record.result["failure"] = failure_in(data)
        else:
            record.started_at = record.forked_at
            self.events.append(("started", record.id, record.started_at, record.pid))

    def run_timers(self, now: float) -> float:
        """Returns when to call it again."""
        if now >= self._first_deadline:
            self._expire(now)
        for report in [report for report, due in self._fresh.items() if due <= now]:
            del self._fresh[report]
            self._poller.register(report, select.EPOLLIN)
        if self._dying and now >= self._next_round:
            self._kill_again(now)
        due = min(self._first_deadline, next(iter(self._fresh.values()), self._first_deadline))
        return min(due, self._next_round) if self._dying else due

    def _owner_of_orphan(self, pid: int) -> Record | None:
        mark = mark_of(pid)
        return next((r for r in self.records.values() if r.enclosure and r.enclosure.mark == mark), None)

    def _ended(self, record: Record, pid: int, status: int) -> None:
        if pid == record.pid:
            self._read_report(record.report)
            record.pid = 0
            record.result.update(status=status, at=time.time())
            if record.killed_at and status == signal.SIGKILL:  # Otherwise it was already ending by itself.
                record.result["was_stopped"] = True
        elif pid in record.guests:
            self.events.append(("left", record.guests.pop(pid)[0], status))
        if record.pid or not record.enclosure:
            return
        if any(lingers for _, lingers in record.guests.values()) and not record.result.get("was_stopped"):
            record.result.pop("at", None)  # It ends, and is charged, when the last of them does.
            return
        now = kernel.boot_time()
        if not record.guests and record.enclosure.is_empty(self._children):
            self._finish(record, now)
        elif not record.killed_at:
            self._kill(record, now)

    def _kill(self, record: Record, now: float) -> None:
        record.killed_at = now
        self._dying[record.id] = record
        self._next_round = now + 0.005
        # A child that was only just forked has not entered its enclosure yet.
        kernel.send_signal([pid for pid in (record.pid, *record.guests) if pid], signal.SIGKILL)
        if record.enclosure and record.cleanup:
            record.enclosure.freeze(False)
            self._clean(record, record.cleanup, now)
        elif record.enclosure:
            record.enclosure.kill()

    def _kill_again(self, now: float) -> None:
        self._next_round = now + 0.05
        for record in list(self._dying.values()):
            enclosure = record.enclosure
            is_gone = not enclosure or not (record.pid or record.guests or enclosure.members())
            if record.cleaner:
                if now > record.killed_at + PATIENCE:
                    kernel.send_signal([record.cleaner], signal.SIGKILL)
                    self._cleaned(record, signal.SIGKILL)
            elif is_gone or now > record.killed_at + PATIENCE or record.id not in self.records:
                self._finish(record, now)
            elif enclosure:
                enclosure.kill()

    def _clean(self, record: Record, cleanup: "Launch", now: float) -> None:
        record.cleaner, record.killed_at = cleanups.start(cleanup), now
        self._dying[record.id] = record
        if record.cleaner:
            self._children[record.cleaner] = record.id

    def _cleaned(self, record: Record, status: int) -> None:
        record.cleaner, record.killed_at = 0, kernel.boot_time()
        if not record.cleanup:
            cleanups.ended(record.id, status)
            self._finish(record, record.killed_at)

    def _finish(self, record: Record, now: float) -> None:
        if record.cleanup and not record.cleaner:
            self._clean(record, record.cleanup, now)
            record.cleanup = None
        if record.cleaner:
            return
        self._read_report(record.report)
        self.events += [("left", number, int(signal.SIGKILL)) for number, _ in record.guests.values()]
        if record.pid:  # It was killed, and is stuck in the kernel.
            record.result["was_stopped"] = True
        record.pid, record.guests, record.is_over = 0, {}, True
        record.result = {"status": int(signal.SIGKILL), "at": time.time(), **record.result}
        if record.enclosure:
            record.result["usage"] = record.enclosure.usage({})
            self._confinement.give_back(record.name, record.enclosure, now)
            record.enclosure = None
        self._dying.pop(record.id, None)
        self.events.append(("exited", record.id, record.result))

    def _expire(self, now: float) -> None:
        for record in list(self.records.values()):
            if record.deadline <= now and not record.is_expired:
                record.is_expired = True
                self.events.append(("expired", record.id))
                self.kill(record.id)
        live = (record.deadline for record in self.records.values() if not record.is_expired)
        self._first_deadline = min(live, default=float("inf"))


def _ended_child() -> int:
    """The pid of a child that has ended, left unreaped so that its mark can still be read; 0 if there is none."""
    try:
        found = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return 0
    return found.si_pid if found else 0
