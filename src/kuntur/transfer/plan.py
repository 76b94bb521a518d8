"""Where one attempt's files are on the worker."""

import os

from kuntur.classad import ClassAd
from kuntur.protocol.work import Start
from kuntur.slots.outcome import Occasion
from kuntur.transfer.account import Account
from kuntur.transfer.files import STDERR, STDOUT, job_files, last_name, with_node


class Plan:
    """With transfer, `stdout` and `stderr` must be opened to append, as a checkpoint restores them."""

    def __init__(self, start: Start, job_ad: ClassAd, scratch: str, account: Account, uses_transfer: bool) -> None:
        self.start = start
        self.job_ad = job_ad
        self.scratch = scratch
        self.account = account
        self.uses_transfer = uses_transfer
        self.files = files = job_files(job_ad, start.node, uses_transfer)
        self.cwd = scratch if uses_transfer else files.iwd.decode()
        self.executable = self._arrived(files.executable) if files.executable else self._in_place("Cmd")
        stdin = self._named("In").encode()
        self.stdin = self._arrived(stdin) if stdin in files.flat_inputs else self._in_place("In")
        self.stdout = self._written("Out", STDOUT)
        self.stderr = self._written("Err", STDERR)
        self.environment = {variable: self._arrived(path) for variable, path in files.credentials.items()}
        self.has_inputs = bool(
            files.executable or files.inputs or files.flat_inputs or files.credentials or files.has_checkpoints
        )
        self.needs_company = bool(files.streamed or files.credentials)
        self.streamed: dict[bytes, int] = {}
        """How much of each stream the access point has."""

    @property
    def access_point(self) -> tuple[str, str]:
        """Its address and, for a guest, its pool's authority."""
        return self.start.files_at, self.start.origin.authority if self.start.origin else ""

    @property
    def attempt_there(self) -> int:
        return self.start.origin.attempt if self.start.origin else self.start.attempt

    def occasion_of_exit(self, exit_code: int | None) -> Occasion:
        """What to send for a job that has ended by itself; `exit_code` is None after a signal."""
        if self.job_ad.string("WhenToTransferOutput").upper() != "ON_SUCCESS":
            return "exit"
        return "exit" if exit_code == self.job_ad.integer("JobSuccessExitCode") else "failure"

    def _named(self, attribute: str) -> str:
        return with_node(self.job_ad.string(attribute), self.start.node) or os.devnull

    def _in_place(self, attribute: str) -> str:
        path = self._named(attribute)
        return path if path[0] == "/" else os.path.join(self.cwd, path)

    def _arrived(self, source: bytes) -> str:
        return f"{self.scratch}/{last_name(source).decode()}"

    def _written(self, attribute: str, own_name: bytes) -> str:
        """Output and error that go to one file share one in the sandbox."""
        for name, path in self.files.streams.items():
            if name == own_name or path == self._named(attribute).encode():
                return f"{self.scratch}/{name.decode()}"
        return self._in_place(attribute)
