"""Runs a DAG with no file, socket or clock: events and the time go in, and effects come out."""

from __future__ import annotations

from heapq import heappop

from kuntur.dag import board as states
from kuntur.dag.board import Run
from kuntur.dag.effects import Effect, Finish, KillScripts, Note, Remove, RunScript, Submit, WriteRescue
from kuntur.dag.journal import Mark, Past, Stopped
from kuntur.dag.model import FINAL, HOLD, JOB, JOIN, POST, PRE, PROVISIONER, SERVICE, SUBDAG, Dag
from kuntur.dag.rules import Rules
from kuntur.dag.steps import SUBMISSION, Steps

REMOVAL = Stopped(states.REMOVED, 2, "The DAG was removed")
_HALT = Stopped(states.HALTED, 1, "The DAG was halted")
_DEAD_END = Stopped(states.NODE_FAILED, 1, "No more nodes can run")


class Workflow:
    """Tell `steps` what befalls jobs and scripts, then call `advance` until it asks for nothing."""

    def __init__(self, dag: Dag, rules: Rules, past: Past) -> None:
        self.steps = steps = Steps(dag, rules)
        self.board = board = steps.board
        self.is_halted = False
        self.stopped: Stopped | None = None
        self.provisioner = board.runs[dag.provisioner.number] if dag.provisioner else None
        """While it is set, no other node starts."""
        self._final = board.runs[dag.final.number] if dag.final else None
        self._next_submission = 0.0
        self._restore(past)
        firsts = (run for run in board.runs if not run.waits_for and run.state == states.NOT_READY)
        for run in firsts if not self.stopped else ():
            if run.node.kind in (SERVICE, PROVISIONER):
                steps.start(run)
            elif run.node.kind != FINAL:
                steps.freed.append(run)

    def advance(self, now: float) -> list[Effect]:
        """At most one Submit is among them, as the throttles must know its size before the next."""
        steps = self.steps
        self._start_freed()
        while steps.timers and steps.timers[0][0] <= now:
            _, _, run, what = heappop(steps.timers)
            (steps.unthrottled if what == SUBMISSION else steps.scripts[what].waiting).append(run)
        self._start_scripts()
        if submission := self._next_to_submit(now):
            steps.effects.append(Submit(submission))
        elif not steps.effects and self._is_stuck(now):
            self._wind_up()
        effects, steps.effects = steps.effects, []
        return effects

    def next_wake(self, now: float) -> float | None:
        times = [when for when, *_ in self.steps.timers[:1]] + [self._next_submission] * (self._next_submission > now)
        return min(times, default=None)

    def stop(self, why: Stopped) -> None:
        """Give up all but the FINAL node."""
        steps, board = self.steps, self.board
        if self.stopped or self._is_final_begun:
            return
        self.stopped, board.status = why, why.status
        steps.effects += [why, KillScripts(), Remove(list(steps.clusters), why.reason)]
        for run in board.runs:
            if run.state == states.SUBMITTED:
                steps.leave_queue(run)
            if run.state in (states.IN_PRE, states.SUBMITTED, states.IN_POST):
                run.detail = f"{why.reason}."
                board.fail(run)
        for line in steps.scripts.values():
            line.waiting.clear()
            line.running = 0
        for waiting in (steps.timers, steps.unthrottled, steps.freed):
            waiting.clear()
        self.provisioner = None
        # If nodes merely failed, a FINAL node that succeeds leaves nothing to rescue.
        if why.exit_code and why.status != states.NODE_FAILED:
            steps.effects.append(WriteRescue())

    @property
    def _is_final_begun(self) -> bool:
        return self._final is not None and self._final.state != states.NOT_READY

    @property
    def _is_paused(self) -> bool:
        return self.is_halted and not self._is_final_begun

    def _restore(self, past: Past) -> None:
        """Done nodes come first, as a failure makes futile only what has not started."""
        marked = []
        for run in self.board.runs:
            mark = past.marks.get(run.node.name)
            if mark and mark.is_inherited and run.node.kind not in (JOB, SUBDAG):
                mark = None
            if run.node.is_done or (mark and mark.stage == "done"):
                self.board.succeed(run)
                self.board.jobs.submitted += mark.size if mark else 0
                self.board.jobs.succeeded += mark.size if mark else 0
            elif mark:
                marked.append((run, mark))
        for run, mark in marked:
            if run is not self._final:
                self._resume(run, mark)
        if past.stopped:
            # The FINAL node may be done already, and the stop came before it.
            final, self._final = self._final, None
            self.stop(past.stopped)
            self._final = final
        for run, mark in marked:
            if run is self._final:
                self._resume(run, mark)

    def _resume(self, run: Run, mark: Mark) -> None:
        steps = self.steps
        run.retry, run.pre_status, run.detail = mark.retry, mark.pre_status, mark.detail
        self.board.move(run, states.READY)
        if mark.stage == "failed":
            self.board.fail(run)
        elif mark.stage == "submitted":
            # Unless the event log shows that the queue took it, it is sent again under the same id.
            run.is_inherited = mark.is_inherited
            steps.enter_queue(run)
            steps.prepared(run, mark.cluster, mark.size)
            steps.unthrottled.append(run)
        elif mark.stage == "prepared":
            steps.line_up(run)
        else:
            steps.freed.append(run)

    def _start_freed(self) -> None:
        steps = self.steps
        if self.provisioner and self.provisioner.state == states.DONE:
            self.provisioner = None
        while True:
            if steps.abort:
                self.stop(steps.abort)
            if (run := self._next_freed()) is None:
                return
            if run.node.kind == JOIN:
                steps.freed += self.board.succeed(run)
            elif run.state in (states.NOT_READY, states.READY):
                steps.start(run)

    def _next_freed(self) -> Run | None:
        freed = self.steps.freed
        if not self.provisioner:
            return freed.popleft() if freed else None
        retried = next((run for run in freed if run.node.kind in (SERVICE, PROVISIONER)), None)
        if retried:
            freed.remove(retried)
        return retried

    def _start_scripts(self) -> None:
        steps, rules = self.steps, self.steps.rules
        for kind, limit in ((PRE, rules.max_pre), (POST, rules.max_post), (HOLD, rules.max_hold)):
            if kind != PRE or not self._is_paused:
                steps.effects += [RunScript(run, kind) for run in steps.scripts[kind].startable(limit)]

    def _next_to_submit(self, now: float) -> Run | None:
        steps, rules, jobs = self.steps, self.steps.rules, self.board.jobs
        while steps.unthrottled:
            run = steps.unthrottled.popleft()
            if run.state == states.READY and run.node.kind not in (JOB, SUBDAG):
                steps.enter_queue(run)
            if run.state == states.SUBMITTED and not (run.jobs and run.jobs.is_queued):
                return run
        if self.stopped or self.is_halted or self._is_final_begun or now < self._next_submission:
            return None
        if 0 < rules.max_jobs <= steps.ready.in_queue or 0 < rules.max_idle <= jobs.idle + jobs.held:
            return None
        if chosen := steps.ready.take():
            steps.enter_queue(chosen)
            self._next_submission = now + rules.submit_delay
        return chosen

    def _is_stuck(self, now: float) -> bool:
        """Nothing is under way, and nothing more can start."""
        counts, steps = self.board.counts, self.steps
        held_back = len(steps.scripts[PRE].waiting) if self._is_paused else 0
        is_delayed = now < self._next_submission and bool(steps.ready) and not self.stopped
        return counts[states.IN_PRE] <= held_back and not (
            counts[states.SUBMITTED] or counts[states.IN_POST] or is_delayed
        )

    def _wind_up(self) -> None:
        steps, board, final = self.steps, self.board, self._final
        is_whole = board.counts[states.DONE] == board.total - bool(final and final.state != states.DONE)
        if not (is_whole or self.stopped or self._is_final_begun):
            self.stop(_HALT if self.is_halted else _DEAD_END)
        elif final and final.state == states.NOT_READY:
            steps.effects.append(Note(final, "starts, as the FINAL node."))
            steps.start(final)
        else:
            exit_code = self.stopped.exit_code if self.stopped else 0
            if final:
                exit_code = int(final.state != states.DONE)
                board.status = (board.status or states.NODE_FAILED) if exit_code else states.OK
            steps.effects += [KillScripts(), Remove(list(steps.clusters), "The DAG has ended")]
            steps.effects += [WriteRescue()] * bool(exit_code) + [Finish(exit_code)]
