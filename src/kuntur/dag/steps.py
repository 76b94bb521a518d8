"""The life of a node: PRE script, jobs, POST script, and then success, a retry or failure."""

from __future__ import annotations

from collections import deque
from heapq import heappush
from itertools import count
from typing import Literal

from kuntur.dag import board as states
from kuntur.dag.board import Board, Run
from kuntur.dag.effects import Effect, Note, Remove, WriteSavePoint
from kuntur.dag.joblist import NOT_SUBMITTED, REMOVED, SUBMIT_FAILED, JobList, ending
from kuntur.dag.journal import Mark, Stopped
from kuntur.dag.model import FINAL, HOLD, JOB, POST, PRE, SERVICE, SUBDAG, Dag
from kuntur.dag.rules import Rules
from kuntur.dag.throttles import ReadyLine, ScriptLine
from kuntur.eventlog import event

SUBMISSION = "submission"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0


class Steps:
    """It moves nodes into lines. Workflow takes them out."""

    def __init__(self, dag: Dag, rules: Rules) -> None:
        self.board = Board(dag)
        self.rules = rules
        self.effects: list[Effect] = []
        self.freed: deque[Run] = deque()
        self.ready = ReadyLine(dag.category_limits)
        self.unthrottled: deque[Run] = deque()
        self.scripts = {kind: ScriptLine() for kind in (PRE, POST, HOLD)}
        self.timers: list[tuple[float, int, Run, str]] = []
        """When to try a script or a SUBMISSION again."""
        self.clusters: dict[int, Run] = {}
        self.abort: Stopped | None = None
        self._timer_numbers = count()

    def start(self, run: Run) -> None:
        if run.node.save_file and run.state == states.NOT_READY:
            self.effects.append(WriteSavePoint(run, [each for each in self.board.work() if each.state == states.DONE]))
        if run.node.pre:
            self.board.move(run, states.IN_PRE)
            self.scripts[PRE].waiting.append(run)
        else:
            self.line_up(run)

    def line_up(self, run: Run) -> None:
        if run.node.is_noop:
            self._after_jobs(run, 0, "")
            return
        self.board.move(run, states.READY)
        if run.node.kind in (JOB, SUBDAG):
            self.ready.add(run, self.rules.retries_first if run.retry else self.rules.depth_first)
        else:
            self.unthrottled.append(run)

    def enter_queue(self, run: Run) -> None:
        self.board.move(run, states.SUBMITTED)
        if run.node.kind in (JOB, SUBDAG):
            self.ready.entered_queue(run)

    def prepared(self, run: Run, cluster: int, size: int) -> Mark:
        """The mark must be durable before the cluster is submitted."""
        self._forget_jobs(run)
        if (other := self.clusters.get(cluster)) and other.jobs:
            # A pool gives an id out once, so the other's is from a run in another pool, and its jobs are gone.
            for proc in range(other.jobs.size):
                self.job_event(cluster, proc, event.ABORTED)
        run.jobs, self.clusters[cluster] = JobList(cluster, size), run
        return self._mark(run, "submitted")

    def submitted(self, run: Run) -> None:
        if run.jobs and not run.jobs.is_queued:
            run.jobs.is_queued = True
            self.board.jobs.submitted += run.jobs.size
            self._count(run, 1)

    def submit_failed(self, run: Run, reason: str, now: float, is_cluster_void: bool = False) -> None:
        run.submit_failures += 1
        self.effects.append(Note(run, f"could not be submitted: {reason}", "SUBMIT_FAILURE"))
        is_last = run.submit_failures >= self.rules.submit_tries
        if is_cluster_void or is_last:
            self._forget_jobs(run)
        if is_last:
            self.leave_queue(run)
            self._after_jobs(run, SUBMIT_FAILED, f"It could not be submitted: {reason}")
        else:
            self._later(now + min(_FIRST_PAUSE * 2 ** min(run.submit_failures - 1, 9), _LONGEST_PAUSE), run, SUBMISSION)

    def factory_event(self, cluster: int, code: int, is_replay: bool = False) -> None:
        run = self.clusters.get(cluster)
        if run is None or (jobs := run.jobs) is None:
            return
        if code == event.CLUSTER_SUBMIT:
            self.submitted(run)
            self._count(run, -1)
            jobs.made = 0
            self._count(run, 1)
        elif code == event.CLUSTER_REMOVE:
            # Those that were never made have no events of their own.
            for proc in range(jobs.made, jobs.size):
                self.job_event(cluster, proc, event.ABORTED, is_replay=is_replay)

    def job_event(self, cluster: int, proc: int, code: int, status: int = 0, is_replay: bool = False) -> None:
        run = self.clusters.get(cluster)
        if run is None or (jobs := run.jobs) is None or not jobs.is_live(proc):
            return
        self.submitted(run)
        had_failed = bool(jobs.status)
        self._count(run, -1)
        jobs.note(proc, code, status)
        self._count(run, 1)
        if code == event.HELD:
            self._held(run, jobs, is_replay)
        elif proc in jobs.ends:
            self.board.jobs.failed += bool(jobs.ends[proc])
            self.board.jobs.succeeded += not jobs.ends[proc]
            if not jobs.left:
                self._jobs_ended(run, jobs)
            elif jobs.status and not had_failed and self.rules.removes_on_failure:
                self.effects.append(Remove([cluster], f"Job {cluster}.{proc} of node {run.node.name} failed"))

    def script_ended(self, run: Run, kind: str, status: int, now: float, said: str = "") -> None:
        """`said` is the end of its standard error."""
        if run.state == states.FAILED and kind != HOLD:
            return  # The DAG was stopped just as it ended, and has given the node up.
        self.scripts[kind].running -= 1
        script, story = run.node.script(kind), f"{kind} script {ending(status)}."
        if script and status == script.defer_status:
            self.effects.append(Note(run, f"{story} It runs again in {script.defer_seconds} s."))
            self._later(now + script.defer_seconds, run, kind)
            return
        name = "" if kind == HOLD else f"{kind}_SCRIPT_{'FAILURE' if status else 'SUCCESS'}"
        self.effects.append(Note(run, story, name, job_id(run) if kind == POST else "-"))
        detail = f"Its {story}\n{said}".strip()
        if kind == POST:
            self._conclude(run, status, f"{run.detail} {detail}".strip())
        elif kind == PRE:
            self._after_pre(run, status, detail)

    def leave_queue(self, run: Run) -> None:
        if run.node.kind in (JOB, SUBDAG):
            self.ready.left_queue(run)
        if run.jobs:
            del self.clusters[run.jobs.cluster]
            self._count(run, -1)

    def _held(self, run: Run, jobs: JobList, is_replay: bool) -> None:
        if run.node.hold and not is_replay:
            self.scripts[HOLD].waiting.append(run)
        if 0 < self.rules.max_job_holds <= jobs.hold_count:
            self.effects.append(Remove([jobs.cluster], f"Held {jobs.hold_count} times, DAGMAN_MAX_JOB_HOLDS"))

    def _jobs_ended(self, run: Run, jobs: JobList) -> None:
        self.leave_queue(run)
        if run.is_inherited and jobs.status == REMOVED:
            # It went with the earlier submission of the DAG, through no fault of its own.
            self._again(run)
            return
        proc = next(proc for proc, status in jobs.ends.items() if status == jobs.status)
        story = f"job {jobs.cluster}.{proc} {ending(jobs.status)}."
        self.effects.append(Note(run, story, "JOB_FAILURE" if jobs.status else "JOB_SUCCESS", str(jobs.status)))
        self._after_jobs(run, jobs.status, f"Its {story}" if jobs.status else "")

    def _after_pre(self, run: Run, status: int, detail: str) -> None:
        run.pre_status = status
        if status and status == run.node.skip_status:
            self._succeed(run)
        elif self._aborts(run, status):
            self._conclude(run, status, detail)
        elif not status:
            self.effects.append(self._mark(run, "prepared"))
            self.line_up(run)
        elif self.rules.always_run_post and run.node.post:
            self._after_jobs(run, NOT_SUBMITTED, detail)
        else:
            self._conclude(run, status, detail)

    def _after_jobs(self, run: Run, status: int, detail: str) -> None:
        run.status, run.detail = status, detail
        if run.node.post:
            self.board.move(run, states.IN_POST)
            self.scripts[POST].waiting.append(run)
        else:
            self._conclude(run, status, detail)

    def _aborts(self, run: Run, status: int) -> bool:
        return run.node.abort is not None and status == run.node.abort[0] and run.node.kind != FINAL

    def _conclude(self, run: Run, status: int, detail: str) -> None:
        node, aborts = run.node, self._aborts(run, status)
        if aborts and node.abort and not self.abort:
            exit_code = status % 256 if node.abort[1] is None else node.abort[1]
            self.abort = Stopped(states.ABORTED, exit_code, f"Node {node.name} aborted the DAG with status {status}")
        most, unless = node.retries
        if not status:
            self._succeed(run)
        elif run.retry < most and status != unless and run.status != SUBMIT_FAILED and not aborts:
            run.retry += 1
            self.effects.append(Note(run, f"starts again: retry {run.retry} of {most}."))
            self._again(run)
        else:
            run.detail = detail
            self.board.fail(run)
            self.effects += [self._mark(run, "failed"), Note(run, f"failed. {detail}")]

    def _again(self, run: Run) -> None:
        run.jobs, run.pre_status, run.status, run.detail = None, -1, 0, ""
        run.submit_failures, run.is_inherited = 0, False
        self.effects.append(self._mark(run, "retrying"))
        self.board.move(run, states.READY)
        self.freed.append(run)

    def _succeed(self, run: Run) -> None:
        run.detail = ""
        self.effects += [self._mark(run, "done"), Note(run, "succeeded.")]
        self.freed += self.board.succeed(run)
        run.jobs = None

    def _mark(self, run: Run, stage: Literal["retrying", "prepared", "submitted", "done", "failed"]) -> Mark:
        cluster, size = (run.jobs.cluster, run.jobs.size) if run.jobs else (0, 0)
        return Mark(run.node.name, stage, run.retry, run.pre_status, cluster, size, run.detail)

    def _forget_jobs(self, run: Run) -> None:
        if run.jobs:
            del self.clusters[run.jobs.cluster]
            run.jobs = None

    def _count(self, run: Run, sign: int) -> None:
        if run.jobs and run.jobs.is_queued and run.node.kind != SERVICE:
            self.board.jobs.count(run.jobs, sign)
            self.board.changes += 1

    def _later(self, when: float, run: Run, what: str) -> None:
        heappush(self.timers, (when, next(self._timer_numbers), run, what))


def job_id(run: Run) -> str:
    """That of the node's last job."""
    return f"{run.jobs.cluster}.{run.jobs.size - 1}" if run.jobs else "-"
