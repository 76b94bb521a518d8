"""Slurm. A job's tag is its name, and its gate is a user's hold.

A job can rename itself. One whose folder is called `.TAG` is known by that too.
"""

import math
import os
import re
import shlex
from collections.abc import Sequence

from kuntur.federation.batch.commands import Commands, Refused, Unreachable, in_parts
from kuntur.federation.batch.system import Seen, State, Work

_STATES: dict[str, State] = {
    **dict.fromkeys(("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED"), "waiting"),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"), "held"),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), "suspended"),
    **dict.fromkeys(("COMPLETING", "STAGE_OUT"), "leaving"),
    **dict.fromkeys(("COMPLETED", "FAILED"), "exited"),
    **dict.fromkeys(("TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"), "failed"),
    "CANCELLED": "cancelled",
}
"""Any other state is taken for running, as only a known end may be believed."""
_FIELDS = "JobID:|,State:|,exit_code:|,NodeList:|,Reason:|,StartTime:|,EndTime:|,Name:|,WorkDir:"
_PASSING = re.compile(r"Unable to contact|timed out|temporarily|Zero Bytes|authentication|job submit limit", re.I)
_NOTHING_TO_DO = re.compile(r"Invalid job id|already (completing|finished)|no longer pending", re.I)


class Slurm:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands

    def submit(self, work: Work) -> str:
        answer = self._commands.run("sbatch", *_options(work), text=work.script or _script(work))
        if answer.succeeded and (found := re.search(r"^\d+(?=;|$)", answer.output, re.M)):
            return found[0]
        for seen in self.survey(work.tag):
            if seen.tag == work.tag:
                return seen.id
        raise (Unreachable if _PASSING.search(answer.complaint) else Refused)(answer.complaint)

    def survey(self, prefix: str) -> list[Seen]:
        account = self._commands.account
        whose = f"--user={account.uid if account else os.geteuid()}"
        listing = self._commands.output_of("squeue", "--noheader", "--all", "--states=all", whose, "--Format", _FIELDS)
        rows = _rows(listing)
        for seen in rows:
            name, folder = seen.tag.partition("|")[0], seen.tag.rpartition("/")[2]
            seen.tag = folder[1:] if folder.startswith(f".{prefix}") else name
        return [seen for seen in rows if seen.tag.startswith(prefix)]

    def recall(self, ids: Sequence[str]) -> list[Seen]:
        found = []
        fields = "--format=JobIDRaw,State,ExitCode,NodeList,Reason,Start,End,JobName"
        for part in in_parts(ids):
            try:
                answer = self._commands.run("sacct", "-nXP", fields, f"--jobs={','.join(part)}")
            except Unreachable:
                # Many clusters keep no accounts, and some do not install the command.
                break
            found += [seen for seen in _rows(answer.output) if seen.has_ended]
        return found

    def admit(self, ids: Sequence[str]) -> None:
        for part in in_parts(ids):
            self._act("scontrol", "release", ",".join(part))

    def cancel(self, ids: Sequence[str]) -> None:
        for part in in_parts(ids):
            self._act("scancel", *part)

    def pause(self, ids: Sequence[str], is_paused: bool) -> None:
        # `scontrol suspend` is for Slurm's administrators alone.
        for part in in_parts(ids):
            self._act("scancel", "--full", f"--signal={'STOP' if is_paused else 'CONT'}", *part)

    def collect(self, job: str) -> None:
        """Slurm's jobs write in place."""

    def forget(self, ids: Sequence[str]) -> None:
        """Slurm does so by itself, after MinJobAge."""

    def _act(self, *command: str) -> None:
        answer = self._commands.run(*command)
        if not answer.succeeded and not _NOTHING_TO_DO.search(answer.complaint):
            raise Unreachable(answer.complaint)


def _options(work: Work) -> list[str]:
    wanted = {
        "cpus-per-task": work.cpus,
        "mem": work.memory_mb and f"{work.memory_mb}M",
        "gres": work.gpus and f"gpu:{work.gpus}",
        "time": math.ceil(work.seconds / 60),
        "partition": work.queue,
        "account": work.project,
    }
    # Without --ignore-pbs, a line of a user's text that begins with #PBS or #BSUB would be read as options.
    ours = ["--parsable", "--no-requeue", "--ignore-pbs", f"--job-name={work.tag}", *["--hold"] * work.is_gated]
    # They come first as well, as a stray word among the extra ones ends the options.
    return [
        *(*ours, "--nodes=1", f"--chdir={work.folder}"),
        *(f"--{stream}={getattr(work, stream).replace('%', '%%')}" for stream in ("input", "output", "error")),
        *(f"--{name}={value}" for name, value in wanted.items() if value),
        *work.extra,
        *ours,
    ]


def _script(work: Work) -> str:
    exports = (f"export {shlex.quote(f'{name}={value}')}\n" for name, value in work.environment.items())
    return f"#!/bin/sh\n{''.join(exports)}exec {shlex.join([work.executable, *work.arguments])}\n"


def _rows(listing: str) -> list[Seen]:
    rows = ([cell.strip() for cell in line.split("|", 7)] for line in listing.splitlines())
    return [_seen(*row) for row in rows if len(row) == 8]


def _seen(job: str, slurm_state: str, status: str, host: str, reason: str, start: str, end: str, name: str) -> Seen:
    word = slurm_state.partition(" ")[0]
    state = _STATES.get(word, "running")
    reason = "" if reason == "None" else reason
    is_gated = state == "waiting" and reason == "JobHeldUser"
    if state == "waiting" and re.search(r"JobHeldAdmin|requeued.held", reason):
        state = "held"
    elif word == "FAILED" and reason == "JobLaunchFailure" and not _ending(status)[1]:
        state = "failed"
    if state in ("failed", "cancelled"):
        reason = f"{word} ({reason})" if reason else word
    seen = Seen(id=job, tag=name, state=state, reason=reason, host=host, is_gated=is_gated)
    seen.exit_code, seen.signal = _ending(status)
    # Until they have passed, these times are only Slurm's guesses.
    if start.isdecimal() and state not in ("waiting", "held"):
        seen.attributes["JobCurrentStartDate"] = int(start)
    if end.isdecimal() and seen.has_ended:
        seen.attributes["CompletionDate"] = int(end)
    return seen


def _ending(status: str) -> tuple[int, int]:
    """The exit code and the signal, from `code:signal` or from a status as wait(2) gives it."""
    numbers = [int(number) for number in re.findall(r"\d+", status)] or [0]
    return (numbers[0], numbers[1]) if len(numbers) > 1 else (numbers[0] >> 8 & 0xFF, numbers[0] & 0x7F)
