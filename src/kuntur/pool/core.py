"""The pool as the manager and the simulator see it."""

import math
from collections.abc import Callable
from typing import Any

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.pool import match_macros
from kuntur.pool.access_points import AccessPoints
from kuntur.pool.actions import Actions
from kuntur.pool.black_holes import BlackHoles
from kuntur.pool.dispatch import Dispatch, Run, Worker
from kuntur.pool.errands import Errands
from kuntur.pool.factories import Factories
from kuntur.pool.guests import Guests
from kuntur.pool.orders import HangUpOrder, Order, RetractOrder, StartOrder, StopOrder, reminders
from kuntur.pool.records import Records
from kuntur.pool.reports import Reports
from kuntur.pool.steward import Steward
from kuntur.queue import codes
from kuntur.queue.admission import Admission
from kuntur.queue.changes import Changes, MachineRow, Snapshot
from kuntur.queue.job import Attempt, Away, Job
from kuntur.queue.outbox import LogEvents
from kuntur.queue.state import Queue
from kuntur.scheduler import Match, Preemption, Scheduler
from kuntur.slots.claim import Claim, SlotSpec
from kuntur.slots.outcome import Outcome

_LOCAL_RETRY_SECONDS = 5.0


class Pool:
    """Call its parts for each event, then `settle`, then commit what `take_effects` gives and send its orders.

    `now` is the time of day. `ticks` is in seconds too, from a clock that nobody sets.
    """

    def __init__(self, config: Config, snapshot: Snapshot, now: float, ticks: float, new_ticket: Callable[[], str]):
        self._records = {kind: Records(values) for kind, values in snapshot.records.items()}
        snapshot.clusters = list(snapshot.clusters)
        self.queue = Queue(snapshot, now, self._withdraw)
        self.admission = Admission(self.queue, snapshot.clusters)
        self.access_points = AccessPoints(self.records("access_point"))
        self.queue.has_site_log = lambda name: self.access_points[name].has_site_log
        self.scheduler = Scheduler(config, self.records("scheduler"), now)
        for name, access_point in self.access_points.items():
            self.scheduler.limit_running(name, access_point.rules.most_running)
        self.dispatch = Dispatch(self.queue, self.scheduler, self.access_points, new_ticket)
        self._black_holes = BlackHoles(config, self.scheduler, self.records("black_hole"), now)
        self.reports = Reports(self.queue, self.scheduler, self.dispatch, self.access_points, self._black_holes)
        self.actions = Actions(self.queue, self.dispatch, self.access_points)
        self.factories = Factories(self.queue, self.access_points)
        self.errands = Errands(self.queue, self.actions, self.factories, self.records("removal"))
        self._steward = Steward(
            self.queue, self.scheduler, self.dispatch, self.actions, self.factories, self.access_points
        )
        self.guests = Guests(self.queue, self.scheduler, self.dispatch, self.records("guest"))
        self._read_config(config)
        self.outposts = self._steward.outposts
        self._local_workers: dict[str, Worker] = {}
        self._next_local_look = 0.0
        self.is_filling_slots = False
        """The last slice ended with more to try, and it started jobs, or slots were freed since the last commit."""
        for attempt in snapshot.attempts:
            self.dispatch.restore(attempt, now, ticks)
        self.guests.restore(now, ticks)
        for cluster in self.queue.clusters.values():
            self._steward.take_on(cluster, now)
        for run in [run for run in self.dispatch.runs.values() if run.attempt.outcome]:
            self.reports.conclude(run, now)

    def records(self, kind: str) -> Records:
        if kind not in self._records:
            self._records[kind] = Records({})
        return self._records[kind]

    def reconfigure(self, config: Config, now: float) -> None:
        self._read_config(config)
        for cluster in self.queue.clusters.values():
            cluster.answers.clear()  # They may rest on a userMap().
        self._black_holes.reconfigure(config)
        self.scheduler.reconfigure(config, now)

    def _read_config(self, config: Config) -> None:
        self._steward.interval = config.number("PERIODIC_EXPR_INTERVAL")
        self.queue.mailroom.most_an_hour = config.integer("MAIL_MAX_PER_HOUR")
        self.guests.lobby.runs_as_owner = config.boolean("FLOCK_RUN_AS_OWNER")

    def _withdraw(self, job: Job, taken_by: str = "") -> None:
        if self.outposts:
            self.outposts.withdraw(job, taken_by)
        if job.cluster.takes_slots:
            self.scheduler.job_withdrawn(job)
        else:
            self.dispatch.local.withdraw(job)

    def access_point_joined(self, name: str, files_at: str, config: Any, wants_every_departure: bool) -> None:
        if self.access_points.announce(name, files_at, config, wants_every_departure):
            self.dispatch.local.may_start = True
            self.scheduler.limit_running(name, self.access_points[name].rules.most_running)
            for cluster in self.queue.clusters.values():
                if cluster.access_point == name:
                    self._steward.review_soon(cluster)

    def queue_clusters(self, ids: list[int], now: float) -> set[int]:
        """Queue staged clusters, all or none. Returns the serials of the parcels with their submit events."""
        clusters, serials = self.admission.release(ids)
        for cluster in clusters:
            if cluster in self.queue.factories:
                self.factories.begin(cluster, now)
                logged = [parcel for parcel in self.queue.changes.parcels if isinstance(parcel, LogEvents)]
                serials.update(parcel.serial for parcel in logged if parcel.owner == cluster.owner)
            else:
                self._steward.take_on(cluster, now)
        return serials

    def worker_joined(
        self, worker: Worker, slots: list[SlotSpec], attempts: list[int], now: float, ticks: float
    ) -> None:
        dispatch, holder = self.dispatch, (worker.name, worker.instance)
        self.worker_left(worker.name, now)
        dispatch.workers[worker.name] = worker
        dispatch.leases.renew(holder, ticks)
        listed, ordered = set(attempts), dispatch.leases.held_by(holder)
        for id in ordered:
            if id in listed:
                dispatch.orders += reminders(dispatch.runs[id].attempt)
            else:
                self._lose(dispatch.runs[id], f"{worker.name} came back without the job.", now)
        for id in sorted(listed.difference(ordered, self.guests.stays.worker_joined(worker, listed, now, ticks))):
            dispatch.orders.append(StopOrder(worker.name, id, "kill", "This attempt no longer counts.", 0))
        if worker.is_outpost:
            return
        if worker.access_point:
            self._local_workers[worker.access_point] = worker
            dispatch.local.may_start = True
        else:
            self.lay_out(worker.name, slots, now)

    def lay_out(self, name: str, slots: list[SlotSpec], now: float) -> None:
        self.scheduler.machine_joined(name, slots, now)
        self._note_machine(name, True, now)

    def _note_machine(self, name: str, is_connected: bool, now: float) -> None:
        specs = [slot.spec for slot in self.scheduler.machines[name].slots.values()]
        totals = [sum(spec.resources.get(resource, 0) for spec in specs) for resource in ("Cpus", "GPUs", "Memory")]
        address = self.dispatch.workers[name].address
        self.queue.changes.machines[name] = MachineRow(name, address, int(is_connected), int(now), len(specs), *totals)

    def worker_closing(self, name: str, now: float) -> None:
        """It takes no more jobs, but may still report."""
        if self.dispatch.workers[name].is_outpost:
            self.outposts.leave(name)
            return
        self._local_workers.pop(self.dispatch.workers[name].access_point, None)
        if name in self.scheduler.machines:
            self._note_machine(name, False, now)
            self.scheduler.machine_left(name, now)

    def reopen(self, name: str, now: float) -> bool:
        """Give jobs again to a worker that was closed for failing them. False if it was not."""
        return self._black_holes.reopen(name, now)

    def worker_left(self, name: str, now: float) -> None:
        """Its link is lost. Its attempts count until their leases end."""
        if name in self.dispatch.workers:
            self.worker_closing(name, now)
            del self.dispatch.workers[name]

    def _lose(self, run: Run, reason: str, now: float) -> None:
        self.reports.end(run, Outcome("lost", now, reason=reason, code=codes.RECONNECT_FAILED), now)

    def _expire(self, attempt: Attempt, now: float) -> str:
        """Returns why the attempt is lost."""
        worker = self.dispatch.workers.get(attempt.worker)
        if worker and worker.instance == attempt.instance:
            self.worker_closing(worker.name, now)
            self.dispatch.orders += [
                StopOrder(worker.name, attempt.id, "kill", "Its lease has ended.", 0),
                HangUpOrder(worker.name),
            ]
        return f"Nothing was heard from {attempt.worker} for the lease of {attempt.lease:.0f} s."

    def send_away(
        self,
        job: Job,
        outpost: str,
        place: str,
        away: Away,
        slot: WireAd,
        given: Claim | None,
        now: float,
        ticks: float,
    ) -> None:
        """An outpost takes a job that is on offer to it."""
        if self.outposts.keep_back(job, now):
            return
        self._withdraw(job, outpost)
        run = self.dispatch.start(job, self.dispatch.workers[outpost], None, now, ticks, away)
        run.attempt.slot_name, run.attempt.claim = place, given
        if slot:
            ad, rules = ClassAd.from_wire(slot), self.access_points[job.cluster.access_point].rules
            away.learnt |= match_macros.remembered(job, ad, rules, now)
            if match_macros.has_macros(job):
                self._expand_macros(run, ad, now)

    def settle(self, now: float, ticks: float, unread_seconds: float = 0) -> None:
        """Do a slice of all the work that is due. What workers said in the last `unread_seconds` may be unread."""
        for id in self.dispatch.leases.expired(ticks - unread_seconds):
            run = self.dispatch.runs[id]
            self._lose(run, self._expire(run.attempt, now), now)
        for id in self.guests.stays.leases.expired(ticks - unread_seconds):
            stay = self.guests.stays[id]
            self.guests.stays.lose(stay, self._expire(stay.attempt, now), now)
        self.guests.tend(now, ticks)
        self.reports.settle_doubts(now)
        self._steward.tend(now)
        if self.factories.due:
            self.factories.run(now)
            self._steward.tend(now)
        self.errands.run(now)
        self._start_local_jobs(now, ticks)
        self._carry_out_decisions(now, ticks)
        self.outposts.tend(now)

    def _start_local_jobs(self, now: float, ticks: float) -> None:
        local = self.dispatch.local
        if local.may_start or now >= self._next_local_look:
            local.may_start, self._next_local_look = False, now + _LOCAL_RETRY_SECONDS
            for name, worker in self._local_workers.items():
                for job in local.ready(self.access_points[name], now) if name in self.access_points else ():
                    self.dispatch.start(job, worker, None, now, ticks)

    def _carry_out_decisions(self, now: float, ticks: float) -> None:
        dispatch = self.dispatch
        started = []
        for decision in self.scheduler.decide(now):
            if isinstance(decision, Match) and decision.job.cluster.is_guest:
                self.guests.lobby.matched(decision, now, ticks)
            elif isinstance(decision, Match):
                if self.outposts:
                    self.outposts.withdraw(decision.job)
                started.append(dispatch.start(decision.job, dispatch.workers[decision.machine], decision, now, ticks))
            elif isinstance(decision, Preemption) and decision.match.job.cluster.is_guest:
                self.guests.preempt(decision.match, decision.reason, decision.code, now)
            elif isinstance(decision, Preemption):
                for run in dispatch.gang(decision.match.job):
                    dispatch.stop(run.attempt, "retire", decision.reason, decision.code)
            else:
                for run in dispatch.gang(decision.match.job):
                    dispatch.stop(run.attempt, "recall", "Another job is to have the slot.")
        self.is_filling_slots = self.scheduler.is_midway and (bool(started) or dispatch.has_freed_slots)
        for run in started:
            if match_macros.has_macros(run.job):
                self._expand_macros(run, dispatch.slot_ad(run, now), now)

    def _expand_macros(self, run: Run, slot: ClassAd | None, now: float) -> None:
        try:
            run.attempt.expanded = {} if slot is None else match_macros.expand(run.job.ad, slot, now)
        except KunturError as error:
            if run.attempt.away:  # It took the job, and would wait for a start.
                self.dispatch.orders.append(RetractOrder(run.attempt.worker, run.attempt.cluster, run.attempt.proc))
            self.reports.end(run, Outcome("failed", now, reason=str(error)), now)

    def take_effects(self) -> tuple[Changes, list[Order]]:
        # An offer's retraction comes before the job is offered or started anew.
        orders = self.outposts.take_orders() + self.guests.take_orders() + self.dispatch.take_orders()
        orders = [order for order in orders if not isinstance(order, StartOrder) or self._still_stands(order.attempt)]
        changes = self.queue.take_changes()
        changes.live_attempts = len(self.dispatch.runs)
        for kind, records in self._records.items():
            changes.records |= {(kind, key): value for key, value in records.unstored.items()}
            records.unstored.clear()
        return changes, orders

    def _still_stands(self, attempt: Attempt) -> bool:
        """Since it was ordered, its worker may have come back without it, or another may have taken that name."""
        worker = self.dispatch.workers.get(attempt.worker)
        return attempt.outcome is None and (worker is None or worker.instance == attempt.instance)

    def seconds_to_wake(self, now: float, ticks: float) -> float:
        """How long `settle` has nothing to do, unless an event comes. It may be infinite."""
        scheduler, local = self.scheduler.next_wake, self.dispatch.local
        wakes = (
            now if self.errands.has_work or self.factories.due else self._steward.next_wake(now),
            self._black_holes.next_wake(now),
            math.inf if scheduler is None else scheduler,
            (now if local.may_start else self._next_local_look) if local.has_waiting else math.inf,
            now + min(self.dispatch.leases.next_check, self.guests.next_ticks) - ticks,
            self.outposts.next_wake,
        )
        return max(0.0, min(wakes) - now)
