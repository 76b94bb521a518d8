"""What every batch system is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, Protocol

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.federation.batch.commands import Unreachable

State = Literal["waiting", "running", "suspended", "held", "leaving", "exited", "failed", "cancelled"]


class Work(msgspec.Struct, kw_only=True):
    """One job to submit. A resource that is 0 is left to the system's default."""

    tag: str
    """Letters, digits and `_.-`, never used twice. By it the job is found again, even if its id was not recorded."""
    folder: str
    executable: str
    arguments: list[str] = []
    environment: dict[str, str] = {}
    input: str = "/dev/null"
    output: str = "/dev/null"
    error: str = "/dev/null"
    files: list[str] = []
    """For HTCondor to copy into the sandbox. Slurm's nodes must see them where they are."""
    script: str = ""
    """For Slurm: a batch script in place of the one that only runs `executable`. It travels on standard input."""
    cpus: int = 0
    memory_mb: int = 0
    gpus: int = 0
    seconds: int = 0
    queue: str = ""
    project: str = ""
    extra: list[str] = []
    """More arguments for sbatch, or more lines for condor_submit. They override the rest."""
    is_gated: bool = False
    """It does not start until `admit`. So one whose id was never recorded can be cancelled, and has not run."""
    stays: bool = False
    """HTCondor keeps it in its queue, once it has exited, until `forget`."""


class Seen(msgspec.Struct, kw_only=True):
    id: str
    tag: str
    state: State
    """`leaving` may still have processes. `failed` is the system's doing, as at a time limit or a node's crash."""
    reason: str = ""
    exit_code: int = 0
    signal: int = 0
    host: str = ""
    is_gated: bool = False
    attributes: WireAd = {}
    """What the system has measured, under the names of job attributes."""

    @property
    def has_ended(self) -> bool:
        return self.state in ("exited", "failed", "cancelled")


class BatchSystem(Protocol):
    """Any call raises Unreachable if the system could not be asked. Then nothing is known, not even that it failed."""

    def submit(self, work: Work) -> str:
        """Returns the job's id. Raises Refused if the system answers that it will not have it."""

    def survey(self, prefix: str) -> list[Seen]:
        """All of this account's jobs whose tags begin so. One that is not among them is not in the system's queue."""

    def recall(self, ids: Sequence[str]) -> list[Seen]:
        """How jobs that left the queue ended, as far as the system has kept that. Compare the tags: ids are reused."""

    def admit(self, ids: Sequence[str]) -> None:
        """Let gated jobs start."""

    def cancel(self, ids: Sequence[str]) -> None:
        """Only a later `survey` tells that they have ended. One that is gone already is no error."""

    def pause(self, ids: Sequence[str], is_paused: bool) -> None: ...

    def collect(self, job: str) -> None:
        """Bring the output of a job that has exited to its folder."""

    def forget(self, ids: Sequence[str]) -> None:
        """Let jobs that have exited, and stay, leave the queue."""


def take_stock(system: BatchSystem, prefix: str, expected: Mapping[str, str]) -> list[Seen]:
    """A survey, and the ends of the jobs that it lacks. `expected` has their ids, by tag."""
    found = system.survey(prefix)
    present = {seen.tag for seen in found}
    missing = {tag: job for tag, job in expected.items() if tag not in present}
    # That a job has left the queue is certain. The record only adds how, and some systems let nobody read it.
    with suppress(Unreachable):
        found += [seen for seen in system.recall(list(missing.values())) if seen.tag in missing]
    return found
