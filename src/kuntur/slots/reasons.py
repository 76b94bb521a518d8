"""What a worker says when it holds or evicts a job, with HTCondor's codes."""

import errno
import math
import os
import signal

from kuntur.slots.outcome import Outcome
from kuntur.slots.run import CannotRun, Eviction

CANNOT_CREATE_PROCESS = 6
CANNOT_OPEN_OUTPUT = 7
CANNOT_OPEN_INPUT = 8
BAD_WORKING_FOLDER = 14
MISSED_DEFERRAL = 20
HELD_BY_MACHINE = 21
NO_ACCOUNT = 23
OUT_OF_RESOURCES = 34
BAD_IMAGE = 35
CONTAINER_FAILED = 45
MEMORY_SUBCODE, DISK_SUBCODE = 102, 104

WORKER_ERROR = 1007
LEASE_ENDED = 1008
VACATE_COMMAND = 1010
PREEMPT_EXPRESSION = 1011
SHUTDOWN = 1013
DRAINING = 1014

_OF_THE_JOB = {
    "cwd": (BAD_WORKING_FOLDER, "Cannot enter the job's working directory"),
    "stdin": (CANNOT_OPEN_INPUT, "Cannot open the job's standard input"),
    "stdout": (CANNOT_OPEN_OUTPUT, "Cannot open the job's standard output"),
    "stderr": (CANNOT_OPEN_OUTPUT, "Cannot open the job's standard error"),
    "exec": (CANNOT_CREATE_PROCESS, "Failed to execute"),
    "interpreter": (CANNOT_CREATE_PROCESS, "Failed to execute the job's script: its #! line names"),
}
_OF_THE_MACHINE = {"account": "switch to the job's account", "mount": "mount the job's private directories"}
_OF_DOCKER = {
    "docker image": (BAD_IMAGE, "Cannot find or pull the image"),
    "docker create": (CONTAINER_FAILED, "The container did not start from the image"),
    "docker lost": (0, "The engine lost the container of the image"),
}
_EXEC_ADVICE = {
    errno.ENOEXEC: " If it is a script, give it a first line such as #!/bin/sh.",
    errno.EACCES: " Make it executable with chmod +x.",
}


def failed_start(step: str, number: int, path: str, place: str) -> CannotRun:
    if step in _OF_DOCKER:
        return CannotRun(f"Error from {place}: {_OF_DOCKER[step][1]} {path}.", _OF_DOCKER[step][0])
    if step == "container":
        reason = (
            f"Error from {place}: The container did not start from the image {path!r}. See the job's standard error."
        )
        return CannotRun(reason, CONTAINER_FAILED)
    if step == "wrapper":
        return CannotRun(f"Error from {place}: The machine's USER_JOB_WRAPPER failed: {path}", CANNOT_CREATE_PROCESS)
    cause = f"{os.strerror(number)} (errno {number})."
    if step not in _OF_THE_JOB:
        action = _OF_THE_MACHINE.get(step, "start a confined process")
        return CannotRun(f"{place} could not {action}: {f'{path}: ' if path else ''}{cause}")
    code, problem = _OF_THE_JOB[step]
    advice = _EXEC_ADVICE.get(number, "") if step == "exec" else ""
    if step == "interpreter" and path.endswith("\r"):
        advice = " The script has Windows line ends (CRLF); convert it with dos2unix."
    return CannotRun(f"Error from {place}: {problem} {path!r}: {cause}{advice}", code, number)


def out_of_memory(place: str, requested: int, limit: float, peak_bytes: int) -> Eviction:
    used = math.ceil(peak_bytes / 2**20)
    if used < 0.9 * limit:
        reason = f"{place} ran out of memory, though the job used only {used} MB of its {limit} MB."
        return Eviction("kill", reason, WORKER_ERROR)
    reason = (
        f"Error from {place}: Job has gone over its memory limit of {limit} MB. It asked for {requested} MB, and was "
        f"killed at {used} MB. Raise it in the submit file, such as with: request_memory = {2 * max(used, requested)}"
    )
    return Eviction("kill", reason, OUT_OF_RESOURCES, MEMORY_SUBCODE, holds=True)


def out_of_disk(place: str, limit: float, used: int) -> Eviction:
    reason = (
        f"Error from {place}: Job has gone over its disk limit of {limit} KB: its scratch directory holds {used} KB. "
        f"Raise it in the submit file, such as with: request_disk = {math.ceil(2 * used / 1024)} MB"
    )
    return Eviction("kill", reason, OUT_OF_RESOURCES, DISK_SUBCODE, holds=True)


def with_crash(reason: str, outcome: Outcome) -> str:
    """Output is often missing because the job failed, which is then the news."""
    if outcome.signal:
        crash = f"was killed by signal {outcome.signal} ({signal.strsignal(outcome.signal)})"
    elif outcome.exit_code:
        crash = f"ended with exit code {outcome.exit_code}"
    else:
        return reason
    return f"{reason.rstrip('.')}. The job {crash}, which may be the cause; see its standard error."
