"""The shell around the core: it sleeps until something happens, and carries out what the core asks."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import time
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.dag import effects, rescue
from kuntur.dag.board import Run
from kuntur.dag.core import REMOVAL, Workflow
from kuntur.dag.gateway import Gateway
from kuntur.dag.journal import Began, Journal, Mark, Past, Stopped
from kuntur.dag.logs import EVENT_NAMES, Diary, StateLog
from kuntur.dag.model import HOLD, POST, Dag
from kuntur.dag.options import Options
from kuntur.dag.publisher import Publisher
from kuntur.dag.rules import rules_of
from kuntur.dag.scripts import Ended, Scripts
from kuntur.dag.snapshots import metrics_text
from kuntur.dag.steps import job_id
from kuntur.dag.submitter import Submitter
from kuntur.durable import write_in_parts
from kuntur.errors import KunturError
from kuntur.eventlog import event
from kuntur.eventlog.reader import RECHECK_SECONDS, EventLogReader, LoggedEvent
from kuntur.job_terms import PARALLEL_UNIVERSE, REMOVED
from kuntur.protocol.message import Refusal

_PROVISIONED = 2


class Setting(NamedTuple):
    options: Options
    config: Config
    dag: Dag
    own: ClassAd
    began: Began
    nodes_log: str
    is_recovering: bool


class Signals:
    """SIGUSR1 says that the DAG was removed. SIGTERM needs no handler: any moment is a good one to die."""

    def __init__(self) -> None:
        self.was_removed = False
        self.wakeup, alarm = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "was_removed", True))

    def drain(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.wakeup, 2**16)


class Runner:
    def __init__(
        self,
        setting: Setting,
        past: Past,
        journal: Journal,
        gateway: Gateway,
        submitter: Submitter,
        diary: Diary,
        signals: Signals,
    ) -> None:
        options, config, dag, own, *_ = self._setting = setting
        self._id = own.integer("ClusterId")
        self._journal = journal
        self._gateway = gateway
        self._submitter = submitter
        self._diary = diary
        self._signals = signals
        self._workflow = workflow = Workflow(dag, rules_of(options, config), past)
        self._steps = workflow.steps
        self._scripts = Scripts(workflow.board, self._id, submitter.environ)
        self._publisher = Publisher(dag, options.dags, workflow, own, gateway, diary)
        self._states = StateLog(dag.jobstate_file, setting.is_recovering) if dag.jobstate_file else None
        self._log = EventLogReader(setting.nodes_log)
        self._audit_due = self._provisioner_due = 0.0
        self._exit_code: int | None = None

    def run(self) -> int:
        poller = select.poll()
        for descriptor in filter(None, (self._signals.wakeup, self._log.watch())):
            poller.register(descriptor, select.POLLIN)
        self._begin()
        while self._exit_code is None:
            self._listen(now := time.monotonic())
            if asked := self._workflow.advance(now):
                self._carry_out(asked)
            else:
                self._publisher.publish(now := time.monotonic())
                wake = min(self._workflow.next_wake(now) or now + RECHECK_SECONDS, now + RECHECK_SECONDS)
                poller.poll(1000 * max(0, wake - time.monotonic()))
        self._end(self._exit_code)
        return self._exit_code

    def _begin(self) -> None:
        if self._states:
            self._states.internal(f"DAGMAN_STARTED {self._id}.0")
        if self._setting.is_recovering:
            self._diary.say("Going on from the journal of an unfinished run.")
            if self._states:
                self._states.internal("RECOVERY_STARTED")
            self._read_events(is_replay=True)
            if self._states:
                self._states.recovered()
        self._publisher.publish(time.monotonic(), self._setting.is_recovering)

    def _end(self, exit_code: int) -> None:
        options, config, dag, own, began, *_ = self._setting
        self._publisher.finish(exit_code)
        rescued, now = re.search(r"\.rescue(\d+)$", began.start_file), time.time()
        facts: dict[str, object] = {"start_time": round(began.at, 3), "end_time": round(now, 3)}
        facts |= {"duration": round(now - began.at, 3), "exitcode": exit_code, "dagman_id": str(self._id)}
        facts["parent_dagman_id"] = str(own.integer("DAGManJobId") or "")
        facts["rescue_dag_number"] = int(rescued[1]) if rescued else 0
        with self._publisher.trying(options.file("metrics")):
            write_in_parts(options.file("metrics"), [metrics_text(dag, self._workflow.board, config, facts)])
        if self._states:
            self._states.internal(f"DAGMAN_FINISHED {exit_code}")
        if not exit_code:
            self._diary.say("All jobs Completed!")

    def _listen(self, now: float) -> None:
        workflow = self._workflow
        self._signals.drain()
        if self._signals.was_removed:
            workflow.stop(REMOVAL)
        self._read_events()
        for ended in self._scripts.ended():
            self._script_ended(ended)
        if workflow.is_halted != os.path.exists(self._setting.options.file("halt")):
            workflow.is_halted ^= True
            self._diary.say("The halt file stops new nodes." if workflow.is_halted else "The halt file has gone.")
        if workflow.provisioner and (jobs := workflow.provisioner.jobs) and now >= self._provisioner_due:
            self._provisioner_due = now + RECHECK_SECONDS / 2
            if self._gateway.job(jobs.cluster, ["ProvisionerState"]).integer("ProvisionerState") >= _PROVISIONED:
                workflow.provisioner = None
        if now >= self._audit_due:
            self._audit_due = now + self._setting.config.integer("DAGMAN_CHECK_QUEUE_INTERVAL")
            self._audit()

    def _audit(self) -> None:
        """The event log may have been deleted, or its disk full."""
        for cluster, proc, code, status in list(self._gateway.unlogged_ends(self._steps.clusters)):
            self._read_events()
            if code == event.ABORTED:
                self._ask_if_removed()
            self._steps.job_event(cluster, proc, code, status)

    def _read_events(self, is_replay: bool = False) -> None:
        for logged in self._log.events():
            if logged.code in (event.ABORTED, event.CLUSTER_REMOVE) and logged.cluster in self._steps.clusters:
                self._ask_if_removed()
            if logged.proc == event.OF_THE_CLUSTER:
                self._steps.factory_event(logged.cluster, logged.code, is_replay)
            elif run := self._steps.clusters.get(logged.cluster):
                self._note_event(run, logged, is_replay)
                status = 0 if logged.code != event.TERMINATED else logged.exit_code or -(logged.signal or 0)
                self._steps.job_event(logged.cluster, logged.proc, logged.code, status, is_replay)

    def _ask_if_removed(self) -> None:
        """The nodes of a removed DAG may be logged as gone before its signal comes, and must not be retried."""
        if self._id and self._gateway.job(self._id, ["JobStatus"]).integer("JobStatus", REMOVED) == REMOVED:
            self._workflow.stop(REMOVAL)

    def _note_event(self, run: Run, logged: LoggedEvent, is_replay: bool) -> None:
        job = f"{logged.cluster}.{logged.proc}"
        if logged.code == event.HELD and not is_replay:
            self._diary.say(
                f"Node {run.node.name}: job {job} is held. {' '.join(logged.text.splitlines()[1:2]).strip()}"
            )
        if self._states and logged.code in EVENT_NAMES:
            self._states.note(run, EVENT_NAMES[logged.code], job)

    def _script_ended(self, ended: Ended) -> None:
        if self._states and ended.kind != HOLD:
            subject = job_id(ended.run) if ended.kind == POST else "-"
            self._states.note(ended.run, f"{ended.kind}_SCRIPT_TERMINATED", subject)
        self._steps.script_ended(ended.run, ended.kind, ended.status, time.monotonic(), ended.said)

    def _carry_out(self, asked: list[effects.Effect]) -> None:
        if records := [each for each in asked if isinstance(each, Mark | Stopped)]:
            self._journal.write(records)
        for effect in asked:
            self._do(effect)
        if self._exit_code is None and isinstance(asked[-1], effects.Submit):
            self._publisher.publish(time.monotonic())

    def _do(self, effect: effects.Effect) -> None:
        match effect:
            case effects.Submit(run):
                self._submit(run)
            case effects.RunScript(run, kind):
                self._run_script(run, kind)
            case effects.Note(run, text, name, subject):
                self._diary.say(f"Node {run.node.name} {text}")
                if self._states and name:
                    self._states.note(run, name, subject)
            case Mark(node, "retrying") if self._states:
                self._states.retried(node)
            case Stopped(reason=reason):
                self._diary.say(f"{reason}.")
            case effects.KillScripts():
                self._scripts.kill()
            case effects.Remove(clusters, reason):
                self._gateway.remove(clusters, reason)
            case effects.WriteSavePoint(run, done):
                with self._publisher.trying(run.node.save_file):
                    rescue.write_save_point(self._setting.options, run, done)
            case effects.WriteRescue() if self._setting.began.rescue_number > 0:
                self._write_rescue()
            case effects.Finish(exit_code):
                self._exit_code = exit_code

    def _run_script(self, run: Run, kind: str) -> None:
        self._diary.say(f"Node {run.node.name} runs its {kind} script.")
        if self._states and kind != HOLD:
            self._states.note(run, f"{kind}_SCRIPT_STARTED", job_id(run) if kind == POST else "-")
        if ended := self._scripts.start(run, kind):
            self._script_ended(ended)

    def _write_rescue(self) -> None:
        options, config, *_ = self._setting
        path = rescue.rescue_file(options, self._setting.began.rescue_number)
        self._diary.say(f"Writing Rescue DAG to {path}")
        rescue.write_rescue(path, options, self._workflow.board, config.boolean("DAGMAN_RESET_RETRIES_UPON_RESCUE"))

    def _submit(self, run: Run) -> None:
        """A cluster id that is in the journal is used again: the queue takes each id once."""
        known = run.jobs.cluster if run.jobs else 0
        try:
            built = self._submitter.build(run, self._workflow.board, lambda: known or self._gateway.new_cluster())
        except (KunturError, OSError) as error:
            self._steps.submit_failed(run, str(error), time.monotonic())
            return
        cluster, ad, procs = built
        # A parallel job ends as one, however many queue statements it has.
        size = 1 if ad.get("JobUniverse") == PARALLEL_UNIVERSE else len(procs)
        self._journal.write([self._steps.prepared(run, cluster, size)], is_durable=True)
        try:
            warnings = self._gateway.submit(cluster, ad, procs)
        except Refusal as refusal:
            self._steps.submit_failed(run, str(refusal), time.monotonic(), refusal.code == "not_found")
            return
        self._steps.submitted(run)
        if known:
            # The queue may have had it all along, and its events be lost.
            self._audit_due = min(self._audit_due, time.monotonic() + RECHECK_SECONDS)
        self._diary.say(
            "\nWarning: ".join([f"Node {run.node.name} has {len(procs)} job(s) in cluster {cluster}.", *warnings])
        )
        if self._states:
            self._states.tag(run, _tag(ad))


def _tag(ad: WireAd) -> str:
    job = ClassAd.from_wire(ad)
    return job.string(job.string("job_tag_name", "pegasus_site").removeprefix("+"))
