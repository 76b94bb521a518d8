"""What running jobs ask through their workers: attributes and log lines, and notes for a job's other nodes."""

import asyncio
import time
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from kuntur.classad import UNDEFINED, unparse
from kuntur.eventlog import event
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.manager.callers import ticketed_run
from kuntur.manager.manager import Manager, handles
from kuntur.pool.dispatch import Run
from kuntur.protocol.inside import (
    AttributeText,
    AwaitNotes,
    GetAttribute,
    JobRequest,
    LogText,
    Notes,
    PostNote,
    SetAttribute,
)
from kuntur.protocol.message import Caller, Done, Refusal
from kuntur.protocol.pilots import PILOT_NAME
from kuntur.queue import steering
from kuntur.queue.attributes import check_names, check_values
from kuntur.queue.job import Job

MAX_LOG_TEXT = 1000
MAX_NOTE_BYTES = 2**16
MAX_NOTES_A_NODE = 1000
MAX_NOTE_BYTES_A_NODE = 2**21
_NOTES = "node_notes"
_WAIT_SECONDS = 30.0
_FIRST_LOOK, _LAST_LOOK = 0.02, 2.0
"""A note wakes those who wait for it. For a node's end they look, less and less often."""

_posted: WeakValueDictionary[tuple[int, str], asyncio.Event] = WeakValueDictionary()
"""By cluster and topic, while anyone waits."""


def _run_of(manager: Manager, request: JobRequest[Any]) -> Run:
    run = ticketed_run(manager, request.attempt, request.ticket)
    if run is None:
        raise Refusal("This run of the job no longer counts.", "denied")
    return run


def _job_of(manager: Manager, request: JobRequest[Any]) -> Job:
    """Every node of a parallel job reads and writes the ad of node 0."""
    job = _run_of(manager, request).job
    return next(iter(job.cluster.jobs.values())) if job.cluster.universe == PARALLEL_UNIVERSE else job


@handles(GetAttribute)
async def get_attribute(manager: Manager, caller: Caller, request: GetAttribute) -> AttributeText:
    value = _job_of(manager, request).ad.get(request.name)
    return AttributeText("UNDEFINED" if value is None or value is UNDEFINED else unparse(value))


@handles(SetAttribute)
async def set_attribute(manager: Manager, caller: Caller, request: SetAttribute) -> Done:
    manager.check_store()
    job, now, change = _job_of(manager, request), time.time(), {request.name: request.value}
    attempt = _run_of(manager, request).attempt
    if (attempt.away or attempt.worker.startswith(PILOT_NAME)) and not _may_set(job, request.name):
        raise Refusal("The job may not do that. Submit it with: want_io_proxy = true", "denied")
    check_names(change)
    check_values(change)
    manager.pool.access_points[job.cluster.access_point].rules.check_edit(job, change, False, now)
    # Unlike condor_qedit it leaves the timeline alone, which progress reports would fill.
    steering.set_attributes(manager.pool.queue, job, change, now)
    return Done()


def _may_set(job: Job, name: str) -> bool:
    """A worker checks this too, but a pilot or another pool is not trusted to."""
    return name.lower().startswith("chirp") or job.ad.boolean("WantRemoteUpdates", job.ad.boolean("WantIOProxy"))


@handles(LogText)
async def log_text(manager: Manager, caller: Caller, request: LogText) -> Done:
    manager.check_store()
    if len(request.text) > MAX_LOG_TEXT:
        raise Refusal(f"A line for the log has at most {MAX_LOG_TEXT} characters, and this has {len(request.text)}.")
    line = "".join(letter if letter.isprintable() else " " for letter in request.text)
    manager.pool.queue.log(_job_of(manager, request), event.GENERIC, time.time(), {"Info": line})
    return Done()


@handles(PostNote)
async def post_note(manager: Manager, caller: Caller, request: PostNote) -> Done:
    manager.check_store()
    run, notes = _run_of(manager, request), manager.pool.records(_NOTES)
    if run.job.cluster.universe != PARALLEL_UNIVERSE:
        raise Refusal("Only a parallel job has nodes.")
    own = notes.get(str(request.attempt), {}) | {request.topic: request.text}
    if len(request.topic + request.text) > MAX_NOTE_BYTES or len(own) > MAX_NOTES_A_NODE:
        raise Refusal(f"A node may leave {MAX_NOTES_A_NODE} notes of {MAX_NOTE_BYTES} characters.")
    if sum(map(len, (*own, *own.values()))) > MAX_NOTE_BYTES_A_NODE:
        raise Refusal(f"A node's notes may have {MAX_NOTE_BYTES_A_NODE} characters in all.")
    if run.attempt.node == 0 and len(own) == 1:
        for stale in [attempt for attempt in notes if int(attempt) not in manager.pool.dispatch.runs]:
            del notes[stale]
    notes[str(request.attempt)] = own
    if waiters := _posted.pop((run.job.cluster.id, request.topic), None):
        waiters.set()
    return Done()


@handles(AwaitNotes)
async def await_notes(manager: Manager, caller: Caller, request: AwaitNotes) -> Notes:
    deadline, pause = time.monotonic() + _WAIT_SECONDS, _FIRST_LOOK
    while True:
        run = _run_of(manager, request)
        news = _news(manager, run, request)
        if news.found or news.ended or time.monotonic() > deadline:
            return news
        posted = _posted.setdefault((run.job.cluster.id, request.topic), asyncio.Event())
        with suppress(TimeoutError):
            await asyncio.wait_for(posted.wait(), pause)
        pause = min(1.5 * pause, _LAST_LOOK)


def _news(manager: Manager, run: Run, request: AwaitNotes) -> Notes:
    notes, wanted, news = manager.pool.records(_NOTES), set(request.nodes), Notes()
    for attempt in run.job.cluster.attempts.values() if run.job.cluster.universe == PARALLEL_UNIVERSE else ():
        if attempt.node in wanted:
            if (text := notes.get(str(attempt.id), {}).get(request.topic)) is not None:
                news.found[attempt.node] = text
            elif attempt.outcome:
                news.ended.append(attempt.node)
    return news
