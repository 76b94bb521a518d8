"""Following a job event log."""

import math
import os
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from enum import IntEnum

from kuntur._api.ads import JobId
from kuntur.eventlog import event as codes
from kuntur.eventlog.reader import EventLogReader, LoggedEvent


class EventCode(IntEnum):
    """The events that Kuntur logs, with HTCondor's numbers."""

    SUBMIT = codes.SUBMIT
    EXECUTE = codes.EXECUTE
    EVICTED = codes.EVICTED
    TERMINATED = codes.TERMINATED
    IMAGE_SIZE = codes.IMAGE_SIZE
    GENERIC = codes.GENERIC
    ABORTED = codes.ABORTED
    SUSPENDED = codes.SUSPENDED
    UNSUSPENDED = codes.UNSUSPENDED
    HELD = codes.HELD
    RELEASED = codes.RELEASED
    NODE_EXECUTE = codes.NODE_EXECUTE
    NODE_TERMINATED = codes.NODE_TERMINATED
    GRID_SUBMIT = codes.GRID_SUBMIT
    CLUSTER_SUBMIT = codes.CLUSTER_SUBMIT
    CLUSTER_REMOVE = codes.CLUSTER_REMOVE
    FACTORY_PAUSED = codes.FACTORY_PAUSED
    FACTORY_RESUMED = codes.FACTORY_RESUMED


_CODES = {code.value: code for code in EventCode}


@dataclass(frozen=True, kw_only=True)
class Event:
    code: int
    """An EventCode, if it has one of that number."""
    job: JobId
    time: float | None
    exit_code: int | None
    signal: int | None
    reason: str
    """Why the job was held, released, removed or evicted."""
    text: str = field(repr=False)
    """The whole event, as it stands in the log."""


def follow(log: str | os.PathLike[str], *, timeout: float | None = None) -> Generator[Event, None, None]:
    """The events of a log from its start, and then each as it comes.

    It ends when every job that the log has seen submitted has ended, and no more are to materialise. With `timeout`,
    it ends after that many seconds at the latest; 0 gives what is there now.
    """
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    unfinished: set[JobId] = set()
    has_seen_a_job = False
    with EventLogReader(os.fspath(log)) as reader:
        while True:
            for event in map(_event, reader.events()):
                if event.code in (EventCode.SUBMIT, EventCode.CLUSTER_SUBMIT):
                    unfinished.add(event.job)
                    has_seen_a_job = True
                elif event.code in (EventCode.TERMINATED, EventCode.ABORTED, EventCode.CLUSTER_REMOVE):
                    unfinished.discard(event.job)
                yield event
            if (has_seen_a_job and not unfinished) or (left := deadline - time.monotonic()) <= 0:
                return
            reader.wait(left)


def _event(logged: LoggedEvent) -> Event:
    return Event(
        code=_CODES.get(logged.code, logged.code),
        job=JobId(logged.cluster, logged.proc),
        time=logged.at,
        exit_code=logged.exit_code,
        signal=logged.signal,
        reason=logged.reason,
        text=logged.text,
    )
