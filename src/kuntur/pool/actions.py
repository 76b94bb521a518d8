"""What users and policy do to jobs: each action changes the job, and tells its attempts."""

from typing import Literal

from kuntur.classad import ParseError, parse
from kuntur.classad.wire import WireAd
from kuntur.job_terms import ACTIVE, COMPLETED, HELD, IDLE, REMOVED, RUNNING, SUSPENDED
from kuntur.pool.access_points import AccessPoints
from kuntur.pool.dispatch import Dispatch
from kuntur.pool.orders import StopOrder
from kuntur.queue import codes, steering, timeline
from kuntur.queue.job import Job
from kuntur.queue.recurring import Recurring
from kuntur.queue.state import Queue
from kuntur.slots.outcome import StopMode

Fate = Literal["done", "already_done", "wrong_status"]

_LONGEST_REQUIREMENTS = 10_000
_SPOOLING = ("CheckpointExitCode", "SuccessCheckpointExitCode", "JobRequiresSandbox", "StageInStart", "StageInFinish")
_may_have_spool = Recurring(
    ["WhenToTransferOutput", *_SPOOLING],
    lambda ad, now: ad.string("WhenToTransferOutput") == "ON_EXIT_OR_EVICT" or any(name in ad for name in _SPOOLING),
)


class Actions:
    def __init__(self, queue: Queue, dispatch: Dispatch, access_points: AccessPoints) -> None:
        self._queue = queue
        self._dispatch = dispatch
        self._access_points = access_points
        self.dependants: dict[tuple[str, str], str] = {}
        """By owner and constraint, why other jobs are to go too, as a DAG's nodes go with their DAG."""

    def hold(self, job: Job, reason: str, code: int, subcode: int, now: float) -> Fate:
        if job.status in (HELD, REMOVED, COMPLETED):
            return "already_done" if job.status == HELD else "wrong_status"
        for fellow in self._dispatch.fellows(job):
            if fellow.status in (IDLE, *ACTIVE):
                steering.hold(self._queue, fellow, reason, code, subcode, now)
                self._void(fellow, "hold", reason, code)
        return "done"

    def release(self, job: Job, reason: str, now: float) -> Fate:
        if job.status != HELD:
            return "wrong_status"
        for fellow in self._dispatch.fellows(job):
            if fellow.status == HELD:
                steering.release(self._queue, fellow, reason, now)
        return "done"

    def remove(self, job: Job, reason: str, now: float) -> Fate:
        if job.status == REMOVED:
            return "already_done"
        for fellow in self._dispatch.fellows(job):
            if fellow.status != REMOVED:
                steering.remove(self._queue, fellow, reason, now)
                self._void(fellow, "remove", reason, codes.JOB_REMOVED)
                self._note_dependants(fellow, reason, now)
        return "done"

    def _note_dependants(self, job: Job, reason: str, now: float) -> None:
        if text := job.ad.string("OtherJobRemoveRequirements", now=now):
            try:
                if len(text) > _LONGEST_REQUIREMENTS:
                    raise ParseError(f"It is longer than the limit of {_LONGEST_REQUIREMENTS} characters.")
                self.dependants[job.cluster.owner, str(parse(text))] = reason
            except ParseError as error:
                timeline.note(self._queue.edit(job), now, f"OtherJobRemoveRequirements removed nothing: {error}")

    def _void(self, job: Job, mode: StopMode, reason: str, code: int) -> None:
        for attempt in job.attempts:
            attempt.is_void = True
            self._dispatch.store(attempt)
            self._dispatch.stop(attempt, mode, reason, code)

    def force_remove(self, job: Job, now: float) -> Fate:
        """Take a removed job out of the queue without waiting to hear that it has stopped."""
        if job.status != REMOVED:
            return "wrong_status"
        fellows, gang = self._dispatch.fellows(job), self._dispatch.gang(job)
        for fellow in fellows:
            if fellow.attempts:
                steering.log_abort(self._queue, fellow, now)
        for run in gang:
            if run.attempt.outcome is None:
                self._dispatch.orders.append(
                    StopOrder(run.attempt.worker, run.attempt.id, "kill", "It was removed.", 0)
                )
                self._dispatch.free(run, now)
            self._dispatch.drop(run)
        for fellow in fellows:
            self.depart(fellow, now)
        return "done"

    def depart(self, job: Job, now: float) -> None:
        may_have_spool = _may_have_spool(job.cluster, job.ad, now)
        access_point = self._access_points[job.cluster.access_point]
        self._queue.depart(job, now, may_have_spool or access_point.wants_every_departure)

    def vacate(self, job: Job, mode: StopMode, reason: str, code: int) -> Fate:
        if job.status not in ACTIVE:
            return "wrong_status"
        for run in self._dispatch.gang(job):
            self._dispatch.stop(run.attempt, mode, reason, code)
        return "done"

    def pause(self, job: Job, is_paused: bool) -> Fate:
        if job.status not in (RUNNING, SUSPENDED):
            return "wrong_status"
        if (job.status == SUSPENDED) == is_paused:
            return "already_done"
        for run in self._dispatch.gang(job):
            self._dispatch.pause(run.attempt, is_paused)
        return "done"

    def edit(self, job: Job, attributes: WireAd, who: str, now: float) -> Fate:
        steering.edit(self._queue, job, attributes, who, now)
        for attempt in job.attempts:
            if not attempt.began_at:
                self._dispatch.stop(attempt, "recall", "The job was edited.")
        return "done"
