"""A node's own ranks. Each has a folder with two named pipes, through which its stand-in calls and hears the result."""

import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

from kuntur.cli.mpi.launchers import MPI_VARIABLE
from kuntur.system_calls import process_descriptor

MAP_VARIABLE = "KUNTUR_MPI_RANKS"
"""For a daemon: the folder that has a link to each of its ranks' folders."""
STAND_IN = f"""\
own="${MAP_VARIABLE}/${{OMPI_COMM_WORLD_RANK:-$PMI_ID}}"
exec 7<&0 8>&1 9>&2
echo $$ > "$own/call" && read status < "$own/status" || exit 1
[ "$status" -ge 0 ] || kill $status $$
exit "$status"
"""
"""It is a shell because a machine's stand-ins all live in one slot, whose memory they must not use up.

It lends copies of its streams, as its own redirections replace the first two for a while.
"""

_GRACE_SECONDS = 3.0
_CANNOT_RUN = 126


class Ranks:
    def __init__(self, folder: str, command: list[str], count: int, variables: dict[str, str]) -> None:
        self.folders = [f"{folder}/rank{index}" for index in range(count)]
        self._command = command
        self._variables = variables
        self._children: list[subprocess.Popen[bytes]] = []
        for each in self.folders:
            os.mkdir(each)
            # Open both ways, so that nobody waits to open one, and a stand-in sees this process go.
            pipes = [_named_pipe(f"{each}/{name}") for name in ("call", "status")]
            threading.Thread(target=self._serve, args=pipes, daemon=True).start()

    def signal(self, number: int) -> None:
        for child in self._children:
            child.send_signal(number)

    def wait(self) -> None:
        for child in self._children:
            child.wait()

    def _serve(self, call: int, status: int) -> None:
        stand_in = int(os.read(call, 64))
        try:
            result = self._run(stand_in)
        except OSError as error:
            print(f"ERROR: A rank of {self._command[0]} cannot start: {error}", file=sys.stderr)
            result = _CANNOT_RUN
        os.write(status, b"%d\n" % result)

    def _run(self, stand_in: int) -> int:
        watched = process_descriptor(stand_in)
        with ExitStack() as stack:
            stdin, stdout, stderr = (
                stack.enter_context(open(f"/proc/{stand_in}/fd/{number}", mode, opener=_open_stream))
                for number, mode in enumerate(("rb", "wb", "wb"), 7)
            )
            environment = {**os.environ, **_mpi_variables(stand_in), **self._variables}
            child = subprocess.Popen(self._command, stdin=stdin, stdout=stdout, stderr=stderr, env=environment)
            own = process_descriptor(child.pid)
        self._children.append(child)
        poller = select.poll()
        poller.register(watched, select.POLLIN)
        poller.register(own, select.POLLIN)
        poller.poll()
        child.terminate()  # If it still runs, the launcher has ended its stand-in.
        try:
            return child.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            child.send_signal(signal.SIGKILL)
            return child.wait()


def _named_pipe(path: str) -> int:
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR)


def _open_stream(path: str, flags: int) -> int:
    """Opening a pipe whose other end has closed would wait for ever."""
    descriptor = os.open(path, flags & os.O_ACCMODE | os.O_NOCTTY | os.O_NONBLOCK | os.O_CLOEXEC)
    os.set_blocking(descriptor, True)
    return descriptor


def _mpi_variables(pid: int) -> dict[str, str]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
    variables = {name: value for name, _, value in entries if MPI_VARIABLE.match(name)}
    if "PMI_PORT" in variables:  # It names this machine, which need not resolve.
        variables["PMI_PORT"] = "127.0.0.1:" + variables["PMI_PORT"].rpartition(":")[2]
    return variables
