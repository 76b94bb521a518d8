"""The live attempts: ordering them, stopping them and letting them go."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from kuntur.classad import ClassAd
from kuntur.job_terms import PARALLEL_UNIVERSE, RUNNING
from kuntur.pool.access_points import AccessPoints
from kuntur.pool.leases import Leases, sound_lease
from kuntur.pool.local import LocalJobs
from kuntur.pool.orders import Order, PauseOrder, StartOrder, reminders
from kuntur.queue import runs
from kuntur.queue.job import Attempt, Away, Job
from kuntur.queue.state import Queue
from kuntur.scheduler import Match, Scheduler
from kuntur.scheduler.inventory import USUAL_WEIGHT
from kuntur.scheduler.limits import Draws, draws_of
from kuntur.slots.outcome import StopMode, is_harsher


@dataclass(slots=True)
class Worker:
    """A worker that is connected."""

    name: str
    instance: str
    address: str
    access_point: str
    is_outpost: bool = False


class Run(msgspec.Struct, eq=False, gc=False):
    attempt: Attempt
    job: Job
    match: Match | None
    draws: Draws = ()
    """On the concurrency limits, by a run in another system. A match has its own."""


class Dispatch:
    def __init__(
        self, queue: Queue, scheduler: Scheduler, access_points: AccessPoints, new_ticket: Callable[[], str]
    ) -> None:
        self._queue = queue
        self._scheduler = scheduler
        self._access_points = access_points
        self._new_ticket = new_ticket
        self.workers: dict[str, Worker] = {}
        self.runs: dict[int, Run] = {}
        self.leases = Leases()
        self.local = LocalJobs()
        self.orders: list[Order] = []
        self.has_freed_slots = False
        """Since the orders were last taken."""
        self._to_start: list[Run] = []

    def restore(self, attempt: Attempt, now: float, ticks: float) -> None:
        """Take up a stored attempt. Its whole lease starts again, as renewals are not stored."""
        job = self._queue.clusters[attempt.cluster].jobs[attempt.proc]
        claim = None if attempt.away else attempt.claim
        match = Match(job, attempt.worker, claim, attempt.node) if claim else None
        self._track(Run(attempt, job, match), ticks)
        job.stored_as(job.row)
        if match and attempt.outcome is None:
            self._scheduler.adopt(match, bool(attempt.began_at), now)

    def start(
        self, job: Job, worker: Worker, match: Match | None, now: float, ticks: float, away: Away | None = None
    ) -> Run:
        lease = 0 if away and not away.is_leased else sound_lease(job.ad.integer("JobLeaseDuration", now=now))
        serial, ticket = self._queue.take_serial(), self._new_ticket()
        attempt = Attempt(serial, job.cluster.id, job.proc, worker.name, worker.instance, lease, ticket, now)
        attempt.slot_name, attempt.away = worker.access_point, away
        if match:
            attempt.claim, attempt.node = match.claim, match.node
            attempt.slot_name = self._scheduler.machines[match.machine].slot_name(match.claim)
        run = Run(attempt, job, match)
        self._track(run, ticks)
        self._to_start.append(run)
        self.store(attempt)
        return run

    def _track(self, run: Run, ticks: float) -> None:
        attempt, job = run.attempt, run.job
        self.runs[attempt.id] = run
        job.open_ad = job.ad
        job.attempts += (attempt,)
        job.cluster.enlist(attempt)
        if attempt.outcome is None:
            self.leases.grant((attempt.worker, attempt.instance), attempt.id, attempt.lease or math.inf, ticks)
            if attempt.away:
                run.draws = draws_of(job.ad, attempt.ordered_at)
                self._scheduler.state.limits.draw(run.draws, 1)
            elif run.match is None:
                self.local.count(job, 1)

    def store(self, attempt: Attempt) -> None:
        self._queue.unstored_attempts[attempt.id] = attempt

    def fellows(self, job: Job) -> list[Job]:
        """The jobs that run and stop together with this one: all of a parallel cluster."""
        return list(job.cluster.jobs.values()) if job.cluster.universe == PARALLEL_UNIVERSE else [job]

    def gang(self, job: Job) -> list[Run]:
        return [self.runs[attempt.id] for fellow in self.fellows(job) for attempt in fellow.attempts]

    def slot_ad(self, run: Run, now: float) -> ClassAd | None:
        machine = run.match and self._scheduler.machines.get(run.match.machine)
        if not (run.match and machine and machine.tenancy(run.match.claim)):
            return None
        return machine.claim_ad(run.match.claim, now)

    def cores_as_weight(self, match: Match) -> float | None:
        """The cores of a claim in use, if they are its SlotWeight too. It is far cheaper than the slot's ad."""
        machine, claim = self._scheduler.machines.get(match.machine), match.claim
        slot = machine and machine.slots.get(claim.slot)
        is_usual = slot and claim.number in slot.claims and slot.ad.get("SlotWeight") == USUAL_WEIGHT
        return claim.resources.get("Cpus") if is_usual else None

    def stop(self, attempt: Attempt, mode: StopMode, reason: str, code: int = 0) -> None:
        if attempt.outcome is None and is_harsher(mode, attempt.stop_mode):
            attempt.stop_mode, attempt.stop_reason, attempt.stop_code = mode, reason, code
            self.store(attempt)
            self.orders += reminders(attempt)

    def pause(self, attempt: Attempt, is_paused: bool) -> None:
        attempt.is_paused = is_paused
        self.store(attempt)
        self.orders.append(PauseOrder(attempt.worker, attempt.id, is_paused))

    def free(self, run: Run, now: float, declined: str = "") -> None:
        """Give back the lease and the slot of an attempt that is over."""
        attempt = run.attempt
        self.leases.end((attempt.worker, attempt.instance), attempt.id)
        if run.match:
            seconds = attempt.outcome.at - attempt.began_at if attempt.outcome and attempt.began_at else None
            self._scheduler.ended(run.match, now, declined, seconds)
            self.has_freed_slots = True
        elif attempt.away is None:
            self.local.count(run.job, -1)
        elif run.draws:
            self._scheduler.state.limits.draw(run.draws, -1)
            self._scheduler.look_again()

    def drop(self, run: Run) -> None:
        del self.runs[run.attempt.id], run.job.cluster.attempts[run.attempt.id]
        place = run.job.attempts.index(run.attempt)
        run.job.attempts = run.job.attempts[:place] + run.job.attempts[place + 1 :]
        self._queue.unstored_attempts.pop(run.attempt.id, None)
        self._queue.changes.dropped_attempts.append((run.attempt.id, run.attempt.cluster, run.attempt.proc))

    def take_orders(self) -> list[Order]:
        starts = [self._start_order(run) for run in self._to_start if run.attempt.id in self.runs]
        orders: list[Order] = [*starts, *self.orders]
        self._to_start, self.orders, self.has_freed_slots = [], [], False
        return orders

    def _start_order(self, run: Run) -> StartOrder:
        attempt, job = run.attempt, run.job
        own, began = job.own(), int(attempt.ordered_at)
        own |= runs.provisioned(attempt)
        own |= attempt.expanded
        own["JobStatus"], own["RemoteHost"], own["JobCurrentStartDate"] = RUNNING, attempt.slot_name, began
        own.setdefault("JobStartDate", began)
        nodes = 0
        if job.cluster.universe == PARALLEL_UNIVERSE:
            slots = [node.attempt.slot_name for node in self.gang(job)]
            own["AllRemoteHosts"], nodes = ",".join(slots), len(slots)
        files_at = self._access_points[job.cluster.access_point].files_at
        return StartOrder(attempt.worker, attempt, job.cluster.shared, own, files_at, nodes)
