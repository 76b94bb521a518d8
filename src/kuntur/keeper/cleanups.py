"""Commands that end what a job has outside its enclosure, such as a container. Each is stored until it succeeds.

One runs before the enclosure's processes are killed, as Podman's monitor is among them and a clean removal needs it.
It runs again afterwards, for what those processes made meanwhile.
"""

import marshal
import os
import signal
import time

from kuntur.keeper import kernel
from kuntur.keeper.confinement import PATIENCE, Confinement
from kuntur.keeper.enclosure import Enclosure
from kuntur.keeper.spawn import spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.keeper.spawn import Launch

_FOLDER = "cleanups.1"


def store(attempt: int, cleanup: "Launch") -> None:
    os.makedirs(_FOLDER, exist_ok=True)
    with open(f"{_FOLDER}/{attempt}", "wb") as file:
        marshal.dump(cleanup, file, 4)


def start(cleanup: "Launch") -> int:
    """Its pid, or 0 if it could not start."""
    try:
        pid, report = spawn(cleanup, Enclosure())
    except OSError as error:
        print(f"{' '.join(cleanup['argv'])} did not start: {error}", flush=True)
        return 0
    os.close(report)
    return pid


def ended(attempt: int, status: int) -> None:
    if status:
        print(f"The cleanup of attempt {attempt} failed. It is tried again when a keeper starts or ends.", flush=True)
    elif os.path.exists(f"{_FOLDER}/{attempt}"):
        os.unlink(f"{_FOLDER}/{attempt}")


def clear(confinement: Confinement, known: "dict[int, Launch]") -> None:
    """End all that this folder's keepers started. `known` are run even if the folder has been removed."""
    due = _stored() | known
    _run(due)
    confinement.clear()
    for attempt, status in _run(due).items():
        ended(attempt, status)


def _run(due: "dict[int, Launch]") -> dict[int, int]:
    running = {pid: attempt for attempt, cleanup in due.items() if (pid := start(cleanup))}
    deadline, statuses = time.monotonic() + PATIENCE, dict.fromkeys(due, -1)
    while running and time.monotonic() < deadline:
        time.sleep(0.01)
        for pid in list(running):
            found, status = os.waitpid(pid, os.WNOHANG)
            if found:
                statuses[running.pop(pid)] = status
    kernel.send_signal(list(running), signal.SIGKILL)
    return statuses


def _stored() -> "dict[int, Launch]":
    stored = {}
    for name in os.listdir(_FOLDER) if os.path.isdir(_FOLDER) else ():
        try:
            stored[int(name)] = marshal.loads(kernel.read(f"{_FOLDER}/{name}"))
        except EOFError:  # Its keeper died before it started the job.
            os.unlink(f"{_FOLDER}/{name}")
    return stored
