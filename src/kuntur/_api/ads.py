"""Jobs and slots, as plain Python values."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from kuntur import job_terms
from kuntur.classad import AbsTime, ClassAd, RelTime, Special, Value, unparse


class JobStatus(IntEnum):
    IDLE = job_terms.IDLE
    RUNNING = job_terms.RUNNING
    REMOVED = job_terms.REMOVED
    COMPLETED = job_terms.COMPLETED
    HELD = job_terms.HELD
    TRANSFERRING_OUTPUT = job_terms.TRANSFERRING_OUTPUT
    SUSPENDED = job_terms.SUSPENDED


class JobId(NamedTuple):
    cluster: int
    proc: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.proc}"


class Ad(Mapping[str, Any]):
    """The attributes of a job or slot when it was read, each evaluated. Names ignore case; undefined is None."""

    def __init__(self, ad: ClassAd) -> None:
        self._ad = ad

    def __getitem__(self, name: str) -> Any:
        if name not in self._ad:
            raise KeyError(name)
        return _plain(self._ad.evaluate(name))

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._ad.items())

    def __len__(self) -> int:
        return len(self._ad.own)

    def __repr__(self) -> str:
        return f"<Ad {self._ad.string('Name')}>"

    def expression(self, name: str) -> str:
        """The attribute as ClassAd text, unevaluated."""
        if (item := self._ad.get(name)) is None:
            raise KeyError(name)
        return unparse(item)


class Job(Ad):
    @property
    def id(self) -> JobId:
        return JobId(self._ad.integer("ClusterId"), self._ad.integer("ProcId"))

    @property
    def status(self) -> JobStatus:
        return JobStatus(self._ad.integer("JobStatus"))

    @property
    def exit_code(self) -> int | None:
        """None unless the job has completed by exiting. A signal that killed it is in ExitSignal."""
        has_exited = self.status == JobStatus.COMPLETED and not self._ad.boolean("ExitBySignal")
        return self.get("ExitCode") if has_exited else None

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.status.name}>"


JOB_ATTRIBUTES = ("ClusterId", "ProcId", "JobStatus", "ExitCode", "ExitBySignal")
"""What the properties of a Job read."""


def _plain(value: Value) -> object:
    if isinstance(value, Special):
        return None
    if isinstance(value, (AbsTime, RelTime)):
        return value.seconds
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, ClassAd):
        return {name: _plain(value.evaluate(name)) for name, _ in value.items()}
    return value
