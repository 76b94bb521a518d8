"""The virtual clock, and workers that only let time pass."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

import msgspec

from kuntur.classad import to_wire
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.config.user_maps import load_user_maps
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.pool.core import Pool
from kuntur.pool.dispatch import Run, Worker
from kuntur.pool.orders import StartOrder, StopOrder
from kuntur.queue.attributes import Rejected
from kuntur.queue.changes import Snapshot
from kuntur.scheduler import administration
from kuntur.simulator.results import Results, Stint
from kuntur.simulator.workload import Arrival, Workload
from kuntur.slots.outcome import Outcome
from kuntur.slots.terms import retirement_seconds

_EPOCH = 1_767_571_200.0
"""A Monday, at midnight in UTC."""
_ACCESS_POINT = "simulated"
_QUIET_SECONDS = 3600.0
_SLOT_POLICY = {
    "Start": "START",
    "Rank": "RANK",
    "SlotWeight": "SLOT_WEIGHT",
    "MaxJobRetirementTime": "MAXJOBRETIREMENTTIME",
}


@dataclass(slots=True)
class _Stream:
    arrival: Arrival
    durations: Iterator[float]
    waiting: int = 0


@dataclass(slots=True)
class _Job:
    stream: _Stream
    submitter: str
    duration: float
    submitted_at: float
    has_started: bool = False


def simulate(workload: Workload, config: Config) -> Results:
    load_user_maps(config)
    return _Simulation(workload, config).run()


class _Simulation:
    def __init__(self, workload: Workload, config: Config) -> None:
        # Standby matches hide a round trip that takes no time here, and a look at every job each second is too slow.
        config = config.with_values({"STANDBY_JOBS": "0", "PERIODIC_EXPR_INTERVAL": "3600"})
        self._now = _EPOCH
        self._end = _EPOCH + (workload.until or math.inf)
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._serials = count()
        self._jobs: dict[tuple[int, int], _Job] = {}
        self._running: dict[int, Run] = {}
        self._last_event = _EPOCH
        # The clock of leases stands still, so no worker need renew one.
        self._pool = Pool(config, Snapshot(), self._now, 0.0, lambda: "")
        self._pool.access_point_joined(_ACCESS_POINT, "", config.to_wire(), False)
        self._results = Results(sum(slot.resources["Cpus"] for slots in workload.machines.values() for slot in slots))
        self._join(workload, config)
        for name, setting, value in workload.settings:
            administration.change(self._pool.scheduler.state, name, setting, value, self._now)
        for arrival in workload.arrivals:
            self._at(_EPOCH + arrival.at, partial(self._arrive, arrival))

    def _join(self, workload: Workload, config: Config) -> None:
        policy: WireAd = {}
        for name, knob in _SLOT_POLICY.items():
            if config.is_set(knob) and (expression := config.expression(knob)):
                policy[name] = to_wire(expression)
        for name, slots in workload.machines.items():
            specs = [msgspec.structs.replace(slot, ad=slot.ad | policy) for slot in slots]
            self._pool.worker_joined(Worker(name, name, name, ""), specs, [], self._now, 0.0)

    def _at(self, time: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (time, next(self._serials), action))

    def run(self) -> Results:
        events = self._events
        while True:
            wake = self._settle()
            if not events and wake > self._last_event + _QUIET_SECONDS:
                break
            self._now = min(wake, events[0][0] if events else math.inf)
            if self._now >= self._end:
                break
            while events and events[0][0] <= self._now:
                heapq.heappop(events)[2]()
        self._now = self._end if self._end < math.inf else self._last_event
        for run in self._running.values():
            self._count_stint(run, is_lost=False)
        self._results.length = self._now - _EPOCH
        return self._results

    def _settle(self) -> float:
        """Do all that is due now, and return when more will be."""
        pool = self._pool
        while True:
            pool.settle(self._now, 0.0)
            orders = pool.take_effects()[1]
            for order in orders:
                if isinstance(order, StartOrder):
                    self._start(order)
                elif isinstance(order, StopOrder):
                    self._stop(order)
            if wait := pool.seconds_to_wake(self._now, 0.0):
                return self._now + max(wait, 0.001)

    def _arrive(self, arrival: Arrival) -> None:
        self._submit(_Stream(arrival, arrival.durations()))

    def _submit(self, stream: _Stream) -> None:
        """The jobs of a parallel cluster would be one gang, so each parallel job has a cluster of its own."""
        arrival = stream.arrival
        is_parallel = arrival.ad.get("JobUniverse") == PARALLEL_UNIVERSE
        self._last_event = self._now
        try:
            for size in [1] * arrival.count if is_parallel else [arrival.count]:
                self._queue_cluster(stream, size)
        except Rejected as rejection:
            self._results.notes[f"Jobs of {arrival.owner} were refused: {rejection}"] = None

    def _queue_cluster(self, stream: _Stream, size: int) -> None:
        pool, now = self._pool, self._now
        admission, rules = pool.admission, pool.access_points[_ACCESS_POINT].rules
        id = admission.reserve(stream.arrival.owner, _ACCESS_POINT, now)
        admission.begin(id, stream.arrival.ad, rules, "", now)
        admission.add(id, 0, [{} for _ in range(size)], rules, now).is_complete = True
        pool.queue_clusters([id], now)
        cluster = pool.queue.clusters[id]
        submitter = pool.scheduler.state.accountant.of_job(cluster.ad, cluster, now).name
        for proc, duration in enumerate(islice(stream.durations, size)):
            self._jobs[id, proc] = _Job(stream, submitter, duration, now)
        self._results.tallies[submitter].submitted += size
        stream.waiting += size

    def _start(self, order: StartOrder) -> None:
        attempt, now = order.attempt, self._now
        self._running[attempt.id] = self._pool.dispatch.runs[attempt.id]
        self._pool.reports.executing(order.worker, attempt.id, now, "", now)
        job = self._jobs[attempt.cluster, attempt.proc]
        self._at(now + job.duration, partial(self._finish, attempt.id, None))
        if not job.has_started:
            job.has_started, stream = True, job.stream
            self._results.tallies[job.submitter].waits.append(now - job.submitted_at)
            stream.waiting -= 1
            if stream.arrival.is_endless and stream.waiting < stream.arrival.count:
                self._submit(stream)

    def _stop(self, order: StopOrder) -> None:
        if run := self._running.get(order.attempt):
            grace, slot = 0.0, self._pool.dispatch.slot_ad(run, self._now)
            if order.mode == "retire" and slot is not None:
                grace = retirement_seconds(slot, run.job.ad, self._now)
            self._at(max(self._now, run.attempt.began_at + grace), partial(self._finish, order.attempt, order))

    def _finish(self, id: int, stop: StopOrder | None) -> None:
        run = self._running.pop(id, None)
        if run is None:
            return
        attempt, now = run.attempt, self._now
        self._last_event = now
        self._count_stint(run, is_lost=stop is not None)
        tally = self._results.tallies[self._jobs[attempt.cluster, attempt.proc].submitter]
        if stop is None:
            tally.completed += attempt.node == 0
            outcome = Outcome("exited", now, exit_code=0)
        else:
            tally.evicted += attempt.node == 0
            outcome = Outcome("evicted", now, reason=stop.reason, code=stop.code)
        self._pool.reports.ended(attempt.worker, id, outcome, now)

    def _count_stint(self, run: Run, is_lost: bool) -> None:
        attempt = run.attempt
        cores = attempt.claim.resources["Cpus"] if attempt.claim else 0
        tally = self._results.tallies[self._jobs[attempt.cluster, attempt.proc].submitter]
        tally.stints.append(Stint(attempt.began_at - _EPOCH, self._now - _EPOCH, cores, is_lost))
