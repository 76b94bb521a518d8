"""Runs another system's commands, as some account."""

import os
import pwd
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from kuntur.errors import KunturError
from kuntur.transfer.account import Account

_INHERITED = ("PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "CONDOR_CONFIG", "TZ")
_NARROWING = ("SQUEUE_", "SCANCEL_", "SACCT_", "SLURM_CLUSTERS", "SBATCH_CLUSTERS", "SBATCH_ARRAY_INX")
"""With these a job that is there could go unseen, or be spared."""
_IDS_IN_A_COMMAND = 500


class Unreachable(KunturError):
    """The system could not be asked, or its answer was lost."""


class Refused(KunturError):
    """The system was reached, and does not have the job."""


@dataclass(frozen=True)
class Answer:
    succeeded: bool
    output: str
    complaint: str


@dataclass(frozen=True)
class Commands:
    folder: str = ""
    """Where the commands are. If empty, on PATH."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """More variables, such as CONDOR_CONFIG or SLURM_CONF."""
    account: Account | None = None
    """If None, the caller's."""
    patience: float = 120.0

    def run(self, name: str, *arguments: str, text: str = "", patience: float = 0.0) -> Answer:
        other = self.account if self.account and self.account.uid != os.geteuid() else None
        patience = max(patience, self.patience)
        try:
            done = subprocess.run(
                [os.path.join(self.folder, name), *arguments],
                input=os.fsencode(text),
                capture_output=True,
                timeout=patience,
                check=False,
                # The folder is entered before the account changes, so it is never a user's.
                cwd="/",
                env=self._variables(name, other),
                user=other.uid if other else None,
                group=other.gid if other else None,
                extra_groups=other.groups if other else None,
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"{name} did not answer in {patience:g} seconds.") from None
        except OSError as error:
            raise Unreachable(f"{os.path.join(self.folder, name)} cannot be run: {error.strerror}.") from None
        except ValueError:
            raise Refused(f"{name} cannot be given a NUL character.") from None
        output, errors = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        complaint = " ".join((errors.strip() or output).split())[-600:]
        return Answer(done.returncode == 0, output, complaint or f"{name} ended with status {done.returncode}.")

    def output_of(self, name: str, *arguments: str, patience: float = 0.0) -> str:
        answer = self.run(name, *arguments, patience=patience)
        if not answer.succeeded:
            raise Unreachable(answer.complaint)
        return answer.output

    def _variables(self, command: str, other: Account | None) -> dict[str, str]:
        if other is None:
            hidden = (*_NARROWING, *(("_CONDOR_", "_condor_") if "CONDOR_CONFIG" in self.environment else ()))
            found = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        else:
            found = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            found |= {"USER": other.name, "LOGNAME": other.name}
            with suppress(KeyError):
                found["HOME"] = pwd.getpwuid(other.uid).pw_dir
        return found | ({"SLURM_TIME_FORMAT": "%s"} if command in ("squeue", "sacct") else {}) | dict(self.environment)


def in_parts(ids: Sequence[str]) -> Iterator[list[str]]:
    rest = iter(ids)
    while part := list(islice(rest, _IDS_IN_A_COMMAND)):
        yield part
