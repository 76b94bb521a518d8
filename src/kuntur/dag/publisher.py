"""Tells the world how a run is going, often enough to watch and seldom enough to cost little."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.dag import board as states
from kuntur.dag import snapshots
from kuntur.dag.core import Workflow
from kuntur.dag.gateway import Gateway
from kuntur.dag.logs import Diary
from kuntur.dag.model import HOLD, Dag
from kuntur.dag.outline import Sketch
from kuntur.dag.rules import LIMIT_ATTRIBUTES
from kuntur.durable import write_in_parts
from kuntur.errors import KunturError
from kuntur.protocol.dashboard import DAG_OUTLINE, DAG_PROGRESS

_SECONDS = 1.0
_LIMITS_SECONDS = 5.0
_COST_FACTOR = 20


def _pause_after(report: Callable[[], None]) -> float:
    """The reports of a large DAG take long to make, and must not crowd out its nodes."""
    began = time.process_time()
    report()
    return max(_SECONDS, _COST_FACTOR * (time.process_time() - began))


class Publisher:
    def __init__(
        self, dag: Dag, files: list[str], workflow: Workflow, own: ClassAd, gateway: Gateway, diary: Diary
    ) -> None:
        self._dag = dag
        self._files = files
        self._workflow = workflow
        self._id = own.integer("ClusterId")
        self._gateway = gateway
        self._diary = diary
        self._shown = self._filed = self._drawn = -1
        self._due = self._limits_due = self._files_due = self._status_due = 0.0
        rules = workflow.steps.rules
        self._unsent: WireAd = {name: getattr(rules, field) for name, field in LIMIT_ATTRIBUTES.items()}
        self._take_limits(own)
        self._unsent |= {name: own.string(name) for name in ("JobBatchName", "JobBatchId")}
        self._sketch = Sketch(workflow.board.runs)
        self._unsent[DAG_OUTLINE] = self._sketch.outline()

    def publish(self, now: float, is_recovering: bool = False) -> None:
        board = self._workflow.board
        if now >= self._limits_due and self._id:
            self._limits_due = now + _LIMITS_SECONDS
            self._take_limits(self._gateway.job(self._id, list(LIMIT_ATTRIBUTES)))
        if now >= self._due and self._shown != board.changes:
            self._due = now + _pause_after(lambda: self._show(is_recovering))
        if now >= self._files_due:
            self._files_due = now + _pause_after(lambda: self._write_files(now))

    def finish(self, exit_code: int) -> None:
        self._show(is_recovering=False)
        self._write_status(states.FAILED if exit_code else states.DONE, 0)
        self._draw()

    @contextlib.contextmanager
    def trying(self, what: str) -> Iterator[None]:
        """A report that cannot be made does not stop the DAG."""
        try:
            yield
        except (OSError, KunturError) as error:
            self._diary.say(f"Warning: could not write {what}: {error}")

    def _take_limits(self, own: ClassAd) -> None:
        """A limit that the job has is never written back, as that could undo a condor_qedit."""
        rules = self._workflow.steps.rules
        for name, field in LIMIT_ATTRIBUTES.items():
            if isinstance(own.get(name), int):
                self._unsent.pop(name, None)
            if (limit := own.integer(name, getattr(rules, field))) != getattr(rules, field):
                self._diary.say(f"{name} is now {limit}.")
                setattr(rules, field, limit)

    def _show(self, is_recovering: bool) -> None:
        board = self._workflow.board
        self._shown = -1 if is_recovering else board.changes
        self._diary.progress(board)
        attributes = self._unsent | snapshots.job_attributes(board)
        attributes[DAG_PROGRESS] = self._sketch.progress()
        attributes["DAG_NodesHoldrun"] = self._workflow.steps.scripts[HOLD].running
        attributes |= {"DAG_InRecovery": int(is_recovering), "DAG_AdUpdateTime": int(time.time())}
        if self._id:
            with self.trying("the attributes of the DAG's job"):
                self._gateway.edit(self._id, attributes)
        self._unsent = {}

    def _write_files(self, now: float) -> None:
        status, changes = self._dag.status_file, self._workflow.board.changes
        if status and now >= self._status_due and (status.always or self._filed != changes):
            self._filed, self._status_due = changes, now + status.seconds
            self._write_status(states.SUBMITTED, int(time.time()) + status.seconds)
        self._draw()

    def _write_status(self, state: int, next_update: int) -> None:
        if status := self._dag.status_file:
            text = snapshots.status_text(self._workflow.board, self._files, state, int(time.time()), next_update)
            with self.trying(status.path):
                write_in_parts(status.path, text)

    def _draw(self) -> None:
        dot, board = self._dag.dot_file, self._workflow.board
        if dot and (self._drawn < 0 or (dot.updates and self._drawn != board.changes)):
            self._drawn = board.changes
            with self.trying(dot.path):
                snapshots.write_dot(dot, board, f"{self._files[0]} at {time.ctime()}")
