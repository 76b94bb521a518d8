"""After a job changes: apply its policy, then send it on to the scheduler or to the history.

A job whose policy reads the clock is also looked at again, in sweeps, and one with a deadline when that comes.
No other is, until it next changes.
"""

import math
from collections import defaultdict
from itertools import islice

from kuntur.classad import is_true, reads
from kuntur.classad.meter import METER, SLICE_STEPS
from kuntur.job_terms import COMPLETED, IDLE, REMOVED
from kuntur.pool.access_points import AccessPoints
from kuntur.pool.actions import Actions
from kuntur.pool.dispatch import Dispatch
from kuntur.pool.factories import Factories
from kuntur.pool.outposts import Outposts
from kuntur.queue.job import Cluster, Job
from kuntur.queue.policy import Verdict
from kuntur.queue.state import Queue
from kuntur.scheduler import Scheduler

_SLICE = 150
_CHANGES_A_SLICE = 1000
_BYTES_A_SLICE = 8 * 2**20
_SWEEP_SECONDS_A_STEP = 0.000002
_SWEEP_SECONDS_A_JOB = 0.001
"""Sweeps of a long queue are spaced out, so that they take a few percent of the manager's time."""


class Steward:
    def __init__(
        self,
        queue: Queue,
        scheduler: Scheduler,
        dispatch: Dispatch,
        actions: Actions,
        factories: Factories,
        access_points: AccessPoints,
    ) -> None:
        self._factories = factories
        self._queue = queue
        self._scheduler = scheduler
        self._dispatch = dispatch
        self._actions = actions
        self._access_points = access_points
        self._timed: dict[Job, float] = {}
        """From when each of these jobs is to be swept."""
        self._first_due = math.inf
        self._sweep: list[Job] = []
        self._next_sweep = 0.0
        self.interval = 1.0
        self.outposts = Outposts(queue, scheduler.state.limits)

    def take_on(self, cluster: Cluster, now: float) -> None:
        """A cluster has been queued, or loaded from the store."""
        idle = [job for job in cluster.jobs.values() if job.status == IDLE and not job.attempts]
        self._offer(cluster, idle, now)
        self.review_soon(cluster)

    def review_soon(self, cluster: Cluster) -> None:
        policy = self._access_points[cluster.access_point].rules.policy
        jobs = reversed(cluster.jobs.values())
        if policy.concerns(cluster.ad, cluster.varying):
            self._sweep += jobs
        else:
            self._sweep += [job for job in jobs if not job.is_pristine]

    def _offer(self, cluster: Cluster, jobs: list[Job], now: float) -> None:
        if jobs and self.outposts:
            self.outposts.add(cluster, jobs)
        if jobs and cluster.takes_slots:
            self._scheduler.jobs_idle(jobs, now)
        elif not cluster.may_travel:
            for job in jobs:
                self._dispatch.local.add(job)

    def tend(self, now: float) -> None:
        self._sweep_slice(now)
        touched = self._queue.touched
        idle: dict[Cluster, list[Job]] = defaultdict(list)
        batch, size, last_step = [], 0, METER.end_of_slice()
        # Policy first, for all: what it does to one job may touch others.
        for job in list(islice(touched, _CHANGES_A_SLICE)):
            if METER.steps > last_step or size > _BYTES_A_SLICE:
                break
            self._review(job, now)
            batch.append(job)
            size += job.ad_bytes
        for job in batch:
            del touched[job]
            waiting = idle[job.cluster]
            if job.attempts:
                continue
            if job.status == IDLE:
                waiting.append(job)
            elif job.status in (COMPLETED, REMOVED):
                self._let_go(job, now)
        for cluster, jobs in idle.items():
            self._offer(cluster, jobs, now)
            if cluster.factory:
                self._factories.due[cluster] = None

    def _sweep_slice(self, now: float) -> None:
        if not self._sweep and now >= max(self._next_sweep, self._first_due):
            self._sweep = [job for job, due in reversed(self._timed.items()) if due <= now]
            self._timed = {job: due for job, due in self._timed.items() if due > now}
            self._first_due = min(self._timed.values(), default=math.inf)
            self._next_sweep = now + max(self.interval, len(self._sweep) * _SWEEP_SECONDS_A_JOB)
        first_step = METER.steps
        for _ in range(min(_SLICE, len(self._sweep))):
            if METER.steps > first_step + SLICE_STEPS:
                break
            job = self._sweep.pop()
            if job.proc in job.cluster.jobs and job not in self._queue.touched:
                self._review(job, now)
                if job.status in (COMPLETED, REMOVED):
                    self._queue.reconsider(job)
        self._next_sweep += (METER.steps - first_step) * _SWEEP_SECONDS_A_STEP

    def _review(self, job: Job, now: float) -> None:
        verdict, due = self._access_points[job.cluster.access_point].rules.policy.review(job, now)
        if verdict:
            self._enforce(job, verdict, now)
        self._look_again(job, due)

    def _look_again(self, job: Job, due: float) -> None:
        if due == math.inf:
            self._timed.pop(job, None)
        else:
            self._timed[job], self._first_due = due, min(self._first_due, due)

    def _enforce(self, job: Job, verdict: Verdict, now: float) -> None:
        match verdict.action:
            case "hold":
                self._actions.hold(job, verdict.reason, verdict.code, verdict.subcode, now)
            case "release":
                self._actions.release(job, verdict.reason, now)
            case "remove":
                self._actions.remove(job, verdict.reason, now)
            case "vacate":
                self._actions.vacate(job, "vacate", verdict.reason, verdict.code)

    def _let_go(self, job: Job, now: float) -> None:
        ad = job.ad
        if not is_true(ad.evaluate("LeaveJobInQueue", now=now)):
            self._timed.pop(job, None)
            self._actions.depart(job, now)
        elif reads(ad, ["LeaveJobInQueue"]).clock:
            self._look_again(job, now)

    def next_wake(self, now: float) -> float:
        if self._sweep or self._queue.touched:
            return now
        return max(self._next_sweep, self._first_due) if self._timed else math.inf
