"""Runs the steps for each job, redoing only those whose inputs differ from job to job.

A cluster's first job goes through every step, and its ad is the one that the cluster shares. So does the next job of
each queue statement, while the builder notes what each step reads and sets. For the remaining jobs, a step that read a
per-job macro runs again; a step that read such a step's attribute runs again if the attribute has another value; and
the result of any other step is reused.
"""

from __future__ import annotations

from functools import partial

from kuntur.classad.wire import WireAd, WireValue
from kuntur.submit.job import NOTE, Job
from kuntur.submit.steps import steps_for
from kuntur.submit.steps.program import choose_universe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.job import Step


class Builder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._shortcut: list[Step] | None = None
        self._varying: set[str] = set()

    def begin_statement(self) -> None:
        """The macros have changed."""
        self._job.forget_commands()
        self._shortcut = None
        self._varying = set()

    def first_job(self, cluster: int) -> WireAd:
        """The ad of a new cluster. As in HTCondor, it starts from the ad of the cluster before."""
        job = self._job
        job.is_first, job.own = True, {}
        choose_universe(job)
        job.set("ClusterId", cluster)
        for step in steps_for(job):
            step(job)
        job.shared = job.shared | {key: value for key, value in job.own.items() if key[0] != NOTE}
        return {job.spelling[key]: value for key, value in job.shared.items()}

    def next_job(self) -> WireAd:
        """What one more job has that differs from its cluster's ad."""
        job = self._job
        if self._shortcut is None:
            self._observe()
        else:
            job.own = {}
            for step in self._shortcut:
                step(job)
            if len(job.expected) != len(self._varying):
                # A step took a new turn, and set something that a reused step may depend on.
                self._observe()
        shared, spelling = job.shared, job.spelling
        differences = {}
        for key, value in job.own.items():
            if key[0] != NOTE and (shared.get(key) != value or type(shared[key]) is not type(value)):
                differences[spelling[key]] = value
        return differences

    def _observe(self) -> None:
        job = self._job
        job.is_first, job.own = False, {}
        watched = _WatchedJob(job)
        records = [watched.run(step) for step in steps_for(job)]
        # Setting an attribute to the value that it inherits is idle, unless another step sets it otherwise.
        contested = {key for record in records for key in record.written if not _is_inherited(job, key, record)}
        for record in records:
            record.guards = {key: value for key, value in record.read.items() if key in self._varying}
            if record.varies or record.guards:
                self._varying.update(record.written)
        self._shortcut = _shortcut(records, contested | self._varying)
        job.expected = set(self._varying)


class _Record:
    """What one step read and set for one job. Its `guards` are the values it read that may differ for another."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.varies = False
        self.read: dict[str, WireValue | None] = {}
        self.guards: dict[str, WireValue | None] = {}
        self.written: WireAd = {}

    def redo_if_needed(self, job: Job) -> None:
        for key, value in self.guards.items():
            if job.get(key) != value:
                self.step(job)
                return
        job.own.update(self.written)


def _is_inherited(job: Job, key: str, record: _Record) -> bool:
    inherited, value = job.shared.get(key), record.written[key]
    return inherited == value and type(inherited) is type(value)


def _shortcut(records: list[_Record], needed: set[str]) -> list[Step]:
    steps: list[Step] = []
    reused: WireAd = {}
    for record in records:
        record.written = {key: value for key, value in record.written.items() if key in needed}
        if record.varies or record.guards:
            if reused:
                steps.append(partial(_reuse, reused))
                reused = {}
            steps.append(record.step if record.varies else record.redo_if_needed)
        else:
            reused |= record.written
    reused = {key: value for key, value in reused.items() if key[0] != NOTE}
    return [*steps, partial(_reuse, reused)] if reused else steps


def _reuse(written: WireAd, job: Job) -> None:
    job.own.update(written)


class _WatchedJob(Job):
    """A view of a job that keeps a record of one step at a time."""

    _record: _Record

    def __init__(self, job: Job) -> None:
        vars(self).update(vars(job))

    def run(self, step: Step) -> _Record:
        self._record = _Record(step)
        step(self)
        return self._record

    def text(self, command: str) -> str | None:
        text = super().text(command)
        self._record.varies |= self.varies(command)
        return text

    def get(self, attribute: str) -> WireValue | None:
        value = super().get(attribute)
        if attribute.lower() not in self._record.written:
            self._record.read[attribute.lower()] = value
        return value

    def set(self, attribute: str, value: WireValue) -> None:
        super().set(attribute, value)
        self._record.written[attribute.lower()] = value
