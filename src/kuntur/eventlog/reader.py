"""Follows a job event log, text or XML, as it grows."""

from __future__ import annotations

import errno
import os
import re
import select
from collections.abc import Iterator

from kuntur.errors import InputError
from kuntur.eventlog.event import ABORTED, HELD, RELEASED

_READ_BYTES = 2**18
_MAX_EVENT_BYTES = 2**22
# Another machine's writes to a network file system raise no inotify event.
RECHECK_SECONDS = 1.0
_IN_MODIFY, _IN_ATTRIB, _IN_MOVE_SELF = 0x2, 0x4, 0x800

_END = re.compile(rb"^(?:\.\.\.|</c>)[ \t]*\r?(?:\n|\Z)", re.MULTILINE)
_HEAD = re.compile(r"^(\d{3}) \((-?\d+)\.(-?\d+)\.(-?\d+)\) ", re.MULTILINE)


class LoggedEvent:
    """`text` is the whole event as it stands in the log, and `end` the offset just after it."""

    __slots__ = ("cluster", "code", "end", "proc", "subproc", "text")

    def __init__(self, code: int, cluster: int, proc: int, subproc: int, text: str, end: int) -> None:
        self.code = code
        self.cluster = cluster
        self.proc = proc
        self.subproc = subproc
        self.text = text
        self.end = end

    @property
    def exit_code(self) -> int | None:
        found = self._find(r"^\t\(1\) Normal termination \(return value (-?\d+)\)", "ReturnValue")
        return int(found) if found else None

    @property
    def signal(self) -> int | None:
        found = self._find(r"^\t\(0\) Abnormal termination \(signal (\d+)\)", "TerminatedBySignal")
        return int(found) if found else None

    @property
    def host(self) -> str:
        """Where an execute event says that the job runs."""
        return self._find(r"\A.* executing on host: (.*)", "ExecuteHost")

    @property
    def notes(self) -> str:
        """The first note of a submit event, such as `DAG Node: A`."""
        return self._find(r"\A.*\n    (.*)", "LogNotes")

    @property
    def at(self) -> float | None:
        """When it happened. An old log gives no year, and the latest one that is not in the future is taken."""
        from datetime import datetime, timedelta

        stamp = self._find(r"\A\S+ \S+ ([\d/-]+[ T]\S+)", "EventTime").replace("/", "-")
        try:
            if stamp[2:3] != "-":
                return datetime.fromisoformat(stamp).timestamp()
            tomorrow = datetime.now() + timedelta(days=1)
            year = tomorrow.year - (stamp[:5] > f"{tomorrow:%m-%d}")
            return datetime.fromisoformat(f"{year}-{stamp}").timestamp()
        except ValueError:
            return None

    @property
    def reason(self) -> str:
        """Why the job was held, released, removed or evicted."""
        if self.code in (HELD, RELEASED, ABORTED):
            return self._find(r"\A.*\n\t(.*)", "HoldReason" if self.code == HELD else "Reason")
        return self._find(r"^\tReason: (.*)", "Reason")

    @property
    def hold_code(self) -> int | None:
        found = self._find(r"\A.*\n.*\n\tCode (\d+) Subcode", "HoldReasonCode")
        return int(found) if found else None

    @property
    def cpu_seconds(self) -> int:
        """What the run that this event ends has used, in user and system time together."""
        usage = self._find(r"^\t\t(Usr .*) -  Run Remote Usage", "RunRemoteUsage")
        spans = (map(int, span) for span in re.findall(r"(\d+) (\d+):(\d+):(\d+)", usage))
        return sum(((days * 24 + hours) * 60 + minutes) * 60 + seconds for days, hours, minutes, seconds in spans)

    def _find(self, pattern: str, attribute: str) -> str:
        if self.text.startswith("<"):
            return _xml_value(self.text, attribute)
        found = re.search(pattern, self.text, re.MULTILINE)
        return found[1] if found else ""


class EventLogReader:
    """Reads from `offset`. A log that is truncated or replaced is read again from its start."""

    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self._offset = offset
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        self._file = os.open(path, os.O_RDONLY)
        self._notices: int | None = None

    def __enter__(self) -> EventLogReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def events(self) -> Iterator[LoggedEvent]:
        """The whole events that have not been read yet. One that is half written is left for the next call."""
        self._drain_notices()
        if os.fstat(self._file).st_size < self._offset:
            self._offset = 0
        yield from self._read_on()
        if self._reopen_if_replaced():
            yield from self._read_on()

    def watch(self) -> int | None:
        """A descriptor that is readable when the log has changed, or None if the user has no inotify instance left.

        Call `events` after it is first asked for, and every RECHECK_SECONDS in any case.
        """
        import ctypes

        libc = ctypes.CDLL(None)
        if self._notices is None:
            descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            if descriptor < 0:
                return None
            self._notices = descriptor
        libc.inotify_add_watch(self._notices, b"/proc/self/fd/%d" % self._file, _IN_MODIFY | _IN_ATTRIB | _IN_MOVE_SELF)
        return self._notices

    def wait(self, seconds: float = RECHECK_SECONDS) -> None:
        """Return when there may be new events, or after `seconds`."""
        if self._notices is None and self.watch() is not None:
            return
        poller = select.poll()
        if self._notices is not None:
            poller.register(self._notices, select.POLLIN)
        poller.poll(1000 * min(seconds, RECHECK_SECONDS))

    def close(self) -> None:
        os.close(self._file)
        if self._notices is not None:
            os.close(self._notices)

    def _read_on(self) -> Iterator[LoggedEvent]:
        rest = b""
        while more := os.pread(self._file, _READ_BYTES, self._offset + len(rest)):
            data, start = rest + more, 0
            for end in _END.finditer(data):
                self._offset += end.end() - start
                event = _parse(data[start : end.end()], self._offset)
                start = end.end()
                if event:
                    yield event
            rest = data[start:]
            if len(rest) > _MAX_EVENT_BYTES:
                problem = f"No event ends within {_MAX_EVENT_BYTES >> 20} MiB of byte {self._offset}."
                raise InputError(self.path, 0, problem, "Name the file that the submit file's `log` command names.")

    def _reopen_if_replaced(self) -> bool:
        try:
            if os.path.samestat(os.stat(self.path), os.fstat(self._file)):
                return False
            file = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            return False
        os.close(self._file)
        self._file, self._offset = file, 0
        if self._notices is not None:
            self.watch()
        return True

    def _drain_notices(self) -> None:
        if self._notices is not None:
            try:
                os.read(self._notices, _READ_BYTES)
            except BlockingIOError:
                return


def _parse(data: bytes, end: int) -> LoggedEvent | None:
    """None for what is no event, such as the rest of one whose start was truncated away."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip() + "\n"
    if heads := list(_HEAD.finditer(text)):
        code, cluster, proc, subproc = map(int, heads[-1].groups())
        return LoggedEvent(code, cluster, proc, subproc, text[heads[-1].start() :], end)
    numbers = [_xml_value(text, name) for name in ("EventTypeNumber", "Cluster", "Proc", "Subproc")]
    if "<c>" not in text or not all(number.removeprefix("-").isdecimal() for number in numbers):
        return None
    code, cluster, proc, subproc = map(int, numbers)
    return LoggedEvent(code, cluster, proc, subproc, text[text.index("<c>") :], end)


def _xml_value(text: str, name: str) -> str:
    from html import unescape

    found = re.search(f'<a n="{name}"><[is]>([^<]*)<', text)
    return unescape(found[1]) if found else ""
