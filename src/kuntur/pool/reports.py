"""What workers say of their attempts. Any report may come twice, or for an attempt that no longer counts."""

from kuntur.classad.wire import WireAd
from kuntur.eventlog import event
from kuntur.job_terms import ACTIVE, IDLE, PARALLEL_UNIVERSE, REMOVED, RUNNING, SUSPENDED
from kuntur.pool import match_macros
from kuntur.pool.access_points import AccessPoints
from kuntur.pool.accounting import account_for
from kuntur.pool.black_holes import BlackHoles
from kuntur.pool.dispatch import Dispatch, Run
from kuntur.pool.orders import ForgetOrder
from kuntur.pool.steps import Steps, finish
from kuntur.queue import endings, runs, steering, timeline
from kuntur.queue.job import Job
from kuntur.queue.state import Queue
from kuntur.scheduler import Scheduler
from kuntur.slots.outcome import Outcome

_GANG_IS_OVER = -1
"""The stop code of the nodes that are stopped only because another has ended."""
_WEIGHT = {"failed": 0, "lost": 1, "evicted": 2, "declined": 3, "exited": 4}
"""Among a parallel job's nodes, the lowest decides its fate."""


class Reports:
    def __init__(
        self,
        queue: Queue,
        scheduler: Scheduler,
        dispatch: Dispatch,
        access_points: AccessPoints,
        black_holes: BlackHoles,
    ) -> None:
        self._black_holes = black_holes
        self._queue = queue
        self._scheduler = scheduler
        self._dispatch = dispatch
        self._access_points = access_points

    def _live(self, worker: str, attempt: int) -> Run | None:
        run, sender = self._dispatch.runs.get(attempt), self._dispatch.workers[worker]
        if (
            run
            and run.attempt.outcome is None
            and (run.attempt.worker, run.attempt.instance) == (worker, sender.instance)
        ):
            return run
        return None

    def accepted(self, worker: str, attempt: int, at: float, now: float) -> None:
        if run := self._live(worker, attempt):
            self._begin(run, at, now)

    def _begin(self, run: Run, at: float, now: float) -> None:
        attempt, job = run.attempt, run.job
        if attempt.began_at:
            return
        attempt.began_at = at
        if attempt.stop_mode == "recall":
            attempt.stop_mode = None
        self._dispatch.store(attempt)
        if run.match:
            self._scheduler.began(run.match, now)
        if job.status == IDLE and not attempt.is_void:
            runs.begin(self._queue, job, attempt, self._from_match(run, now), now)

    def _from_match(self, run: Run, now: float) -> WireAd:
        attempt, job, learnt = run.attempt, run.job, {}
        if attempt.expanded:
            learnt = {name: value for name, value in attempt.expanded.items() if name.startswith("MATCH_")}
        if run.match:
            rules = self._access_points[job.cluster.access_point].rules
            is_usual = match_macros.remembers_only_size(job, rules, now)
            if is_usual and (cpus := self._dispatch.cores_as_weight(run.match)):
                learnt |= run.match.attributes | match_macros.size_remembered(cpus, rules)
            elif slot := self._dispatch.slot_ad(run, now):
                learnt |= run.match.attributes | match_macros.remembered(job, slot, rules, now)
        return learnt | attempt.away.learnt if attempt.away else learnt

    def placed(self, worker: str, attempt: int, attributes: WireAd, now: float) -> None:
        run = self._live(worker, attempt)
        if run is None or (away := run.attempt.away) is None:
            return
        ad = runs.measure(self._queue, run.job, attributes)
        if "GridJobId" in attributes and not away.is_logged:
            away.is_logged = True
            self._dispatch.store(run.attempt)
            fields: WireAd = {name: ad.string(name) for name in ("GridResource", "GridJobId")}
            self._queue.log(run.job, event.GRID_SUBMIT, now, fields)

    def executing(self, worker: str, attempt: int, at: float, scratch: str, now: float) -> None:
        finish(self.executing_in_steps(worker, attempt, at, scratch, now))

    def executing_in_steps(self, worker: str, attempt: int, at: float, scratch: str, now: float) -> Steps:
        """Reports of other attempts may be taken between the steps."""
        if run := self._live(worker, attempt):
            self._begin(run, at, now)
            yield
            self._execute(run, at, scratch, now)

    def _execute(self, run: Run, at: float, scratch: str, now: float) -> None:
        """After `_begin`."""
        attempt, job = run.attempt, run.job
        if attempt.executed_at:
            return
        is_first = len(job.attempts) == 1 or not any(node.executed_at for node in job.attempts)
        attempt.executed_at = at
        self._dispatch.store(attempt)
        if attempt.is_void:
            return
        address = attempt.away.address if attempt.away else self._dispatch.workers[attempt.worker].address
        place: WireAd = {"ExecuteHost": f"<{address}>" if address else attempt.slot_name}
        if attempt.claim:
            place |= {"SlotName": attempt.slot_name, "CondorScratchDir": scratch, **attempt.claim.resources}
        if job.cluster.universe == PARALLEL_UNIVERSE:
            self._queue.log(job, event.NODE_EXECUTE, at, place | {"Node": attempt.node})
        if is_first:
            runs.execute(self._queue, job, attempt, place)

    def progress(self, worker: str, attempt: int, of_job: WireAd, of_slot: WireAd, now: float) -> None:
        if run := self._live(worker, attempt):
            if of_job and run.job.status in ACTIVE:
                runs.progress(self._queue, run.job, of_job, now)
            if of_slot and run.match:
                self._scheduler.claim_changed(run.match, of_slot, now)

    def paused(self, worker: str, attempt: int, is_paused: bool, at: float, now: float) -> None:
        if run := self._live(worker, attempt):
            if is_paused and run.job.status == RUNNING:
                runs.suspend(self._queue, run.job, at, now)
            elif not is_paused and run.job.status == SUSPENDED:
                runs.resume(self._queue, run.job, at, now)

    def ended(self, worker: str, attempt: int, outcome: Outcome, now: float) -> None:
        finish(self.ended_in_steps(worker, attempt, outcome, now))

    def ended_in_steps(self, worker: str, attempt: int, outcome: Outcome, now: float) -> Steps:
        self._dispatch.orders.append(ForgetOrder(worker, attempt))
        if run := self._live(worker, attempt):
            if outcome.kind == "exited":
                self._begin(run, outcome.at, now)
                self._execute(run, outcome.at, "", now)
            elif outcome.kind == "failed" and (runs.exit_status(outcome) or not run.attempt.away):
                # Another system may refuse a job, which then has not begun.
                self._begin(run, outcome.at, now)
            if run.job.cluster.universe == PARALLEL_UNIVERSE:  # Its nodes must not see one another half ended.
                self.end(run, outcome, now)
            else:
                yield from self._end_in_steps(run, outcome, now)

    def end(self, run: Run, outcome: Outcome, now: float) -> None:
        """The attempt is certainly over."""
        finish(self._end_in_steps(run, outcome, now))

    def _end_in_steps(self, run: Run, outcome: Outcome, now: float) -> Steps:
        attempt, job, is_node = run.attempt, run.job, run.job.cluster.universe == PARALLEL_UNIVERSE
        # In one step, or a success would for a while count neither as live nor as ended.
        attempt.outcome = outcome
        is_doubted = not is_node and run.match and self._black_holes.doubts(run, outcome, now)
        yield
        if attempt.began_at:
            account_for(self._queue, job, attempt, outcome)
        yield
        was_refused = outcome.kind == "declined" and attempt.stop_mode is None
        self._dispatch.free(run, now, outcome.reason if was_refused else "")
        yield
        if is_node:
            self._end_node(run, outcome)
        if is_doubted:
            self._dispatch.store(attempt)
        else:
            self.conclude(run, now)

    def settle_doubts(self, now: float) -> None:
        for run, excuse in self._black_holes.verdicts(now):
            if excuse and run.attempt.outcome:
                run.attempt.outcome = Outcome("evicted", run.attempt.outcome.at, reason=excuse)
            self.conclude(run, now)

    def _end_node(self, run: Run, outcome: Outcome) -> None:
        attempt, job = run.attempt, run.job
        self._dispatch.store(attempt)
        if outcome.kind == "exited" and not attempt.is_void:
            fields = runs.exit_status(outcome) | outcome.usage | {"Node": attempt.node}
            self._queue.log(job, event.NODE_TERMINATED, outcome.at, fields)
        waits_for_all = job.ad.string("ParallelShutdownPolicy").upper() == "WAIT_FOR_ALL"
        if outcome.kind != "exited" or (attempt.node == 0 and not waits_for_all):
            for other in self._dispatch.gang(job):
                self._dispatch.stop(other.attempt, "vacate", f"Node {attempt.node} has ended.", _GANG_IS_OVER)

    def conclude(self, run: Run, now: float) -> None:
        """Decide the job's fate, if every node of it has ended."""
        if run.attempt.id not in self._dispatch.runs:
            return
        if run.job.cluster.universe == PARALLEL_UNIVERSE:
            gang = self._dispatch.gang(run.job)
            if all(node.attempt.outcome for node in gang):
                self._conclude_gang(gang, now)
        elif run.attempt.outcome:
            self._conclude_job(run.job, run.attempt.outcome, now)
            self._dispatch.drop(run)

    def _conclude_gang(self, gang: list[Run], now: float) -> None:
        ends = [(run.attempt, run.attempt.outcome) for run in gang if run.attempt.outcome]
        _, outcome = min(ends, key=lambda end: (end[0].stop_code == _GANG_IS_OVER, _WEIGHT[end[1].kind], end[0].node))
        jobs = list(dict.fromkeys(run.job for run in gang))
        for job in jobs:
            self._conclude_job(job, outcome, now)
        for run in gang:
            self._dispatch.drop(run)

    def _conclude_job(self, job: Job, outcome: Outcome, now: float) -> None:
        queue = self._queue
        if outcome.kind == "exited" and job.status == IDLE and not job.attempts[0].is_void:
            # Its parallel cluster was over before this job of it began. Left waiting, it would run again alone.
            job.attempts[0].began_at = outcome.at
            runs.begin(queue, job, job.attempts[0], {}, now)
        if job.status in ACTIVE:
            rules = self._access_points[job.cluster.access_point].rules
            endings.conclude(queue, job, runs.first_to_begin(job), outcome, rules, now)
        elif job.attempts[0].is_void:
            runs.progress(queue, job, outcome.usage, now)
            if job.status == REMOVED:
                steering.log_abort(queue, job, now)
        elif outcome.kind == "failed":
            steering.hold(queue, job, outcome.reason, outcome.code, outcome.subcode, now)
        elif job.attempts[0].away and outcome.reason:
            timeline.note(queue.edit(job), now, f"It did not start at {job.attempts[0].slot_name}: {outcome.reason}")
        else:
            queue.reconsider(job)
