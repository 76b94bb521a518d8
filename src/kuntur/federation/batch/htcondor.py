"""A pool with HTCondor's commands, which may be one of Kuntur's. A job's tag and its gate are attributes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from kuntur.classad import quote
from kuntur.federation.batch.commands import Commands, Refused, Unreachable, in_parts
from kuntur.federation.batch.system import Seen, State, Work
from kuntur.submit.argv import join_new

TAG, GATE = "KunturTag", "KunturMayStart"
MEASURED = (
    *("RemoteUserCpu", "RemoteSysCpu", "ImageSize", "ResidentSetSize", "DiskUsage", "CpusUsage"),
    *("JobCurrentStartDate", "CompletionDate", "HoldReasonCode", "HoldReasonSubCode", "JobCoreDumped"),
)
_ASKED = ",".join(
    (
        *("ClusterId", "ProcId", "JobStatus", TAG, GATE, "HoldReason", "RemoveReason", "RemoteHost", "LastRemoteHost"),
        *("ExitCode", "ExitBySignal", "ExitSignal", *MEASURED),
    )
)
_STATES: dict[int, State] = {1: "waiting", 3: "leaving", 4: "exited", 5: "held", 7: "suspended"}
_SPOOLING = 16
_LONGEST_TEXT = 4000
_TRANSFER_SECONDS = 6 * 3600
_PASSING = re.compile(r"Failed to connect|Can't find address|MAX_JOBS_|cannot reach|did not answer|timed out", re.I)
_NOTHING_TO_DO = re.compile(r"Couldn't find|not found|no jobs|already|Failed to set attribute", re.I)


class HTCondor:
    def __init__(self, commands: Commands, name: str = "", pool: str = "", spools: bool = False) -> None:
        """With `spools`, files are copied to the access point, which then need not see the job's folder."""
        self._commands = commands
        self._where = [*(("-name", name) if name else ()), *(("-pool", pool) if pool else ())]
        self._spools = spools

    def submit(self, work: Work) -> str:
        options = ["-terse", *self._where, *["-spool"] * self._spools, "-"]
        patience = _TRANSFER_SECONDS * self._spools
        answer = self._commands.run("condor_submit", *options, text=_description(work), patience=patience)
        if answer.succeeded and (found := re.search(r"^\d+\.\d+", answer.output, re.M)):
            return found[0]
        # It may have been queued without its input.
        self.cancel([seen.id for seen in self.survey(work.tag) if seen.tag == work.tag])
        raise (Unreachable if _PASSING.search(answer.complaint) else Refused)(answer.complaint)

    def survey(self, prefix: str) -> list[Seen]:
        tagged = f"substr({TAG}, 0, {len(prefix)}) =?= {quote(prefix)}"
        return [_seen(ad) for ad in self._ads("condor_q", "-allusers", "-constraint", tagged)]

    def recall(self, ids: Sequence[str]) -> list[Seen]:
        found = []
        for part in in_parts(ids):
            ads = self._ads("condor_history", "-limit", str(len(part)), "-constraint", _any_of(part))
            found += [_seen(ad, has_left=True) for ad in ads]
        return found

    def admit(self, ids: Sequence[str]) -> None:
        self.edit(ids, GATE, "true")

    def cancel(self, ids: Sequence[str]) -> None:
        for part in in_parts(ids):
            self._act("condor_rm", *part)
        self.forget(ids)

    def pause(self, ids: Sequence[str], is_paused: bool) -> None:
        for part in in_parts(ids):
            self._act("condor_suspend" if is_paused else "condor_continue", *part)

    def collect(self, job: str) -> None:
        if self._spools:
            self._commands.output_of("condor_transfer_data", *self._where, job, patience=_TRANSFER_SECONDS)

    def forget(self, ids: Sequence[str]) -> None:
        self.edit(ids, "LeaveJobInQueue", "false")

    def edit(self, ids: Sequence[str], attribute: str, expression: str) -> None:
        for part in in_parts(ids):
            self._act("condor_qedit", "-constraint", _any_of(part), attribute, expression)

    def _act(self, name: str, *arguments: str) -> None:
        answer = self._commands.run(name, *self._where, *arguments)
        if not answer.succeeded and not _NOTHING_TO_DO.search(answer.complaint):
            raise Unreachable(answer.complaint)

    def _ads(self, name: str, *arguments: str) -> list[dict[str, Any]]:
        listing = self._commands.output_of(name, *self._where, *arguments, "-json", "-attributes", _ASKED)
        try:
            ads = msgspec.convert(json.loads(listing.strip() or "[]"), list[dict[str, Any]])
        except ValueError:
            raise Unreachable(f"{name} printed something other than ads in JSON: {listing[:200]!r}") from None
        return ads


def submit_line(command: str, value: object) -> str:
    """A line of a submit file in which `value` stays text."""
    text = str(value)
    if re.search(r"[\r\n\0]|\\$", text):
        raise Refused(f"A submit file cannot hold a line break, or a last backslash, as {command} has.")
    return f"{command} = {text.replace('$', '$(DOLLAR)')}"


def _description(work: Work) -> str:
    wanted = {
        "initialdir": work.folder,
        "executable": work.executable,
        "arguments": _quoted(work.arguments),
        "environment": _quoted(f"{name}={value}" for name, value in work.environment.items()),
        "input": work.input,
        "output": work.output,
        "error": work.error,
        "transfer_input_files": ",".join(work.files),
        "should_transfer_files": "YES",
        "request_cpus": work.cpus,
        "request_memory": work.memory_mb,
        "request_gpus": work.gpus,
        "MY.BatchRuntime": work.seconds,
        "MY.BatchQueue": work.queue and quote(work.queue),
        "MY.BatchProject": work.project and quote(work.project),
        "requirements": "true" * work.is_gated,
    }
    lines = [*(submit_line(command, value) for command, value in wanted.items() if value), *work.extra]
    lines += [f"MY.{TAG} = {quote(work.tag)}", f"leave_in_queue = {'JobStatus == 4' if work.stays else '(false)'}"]
    if work.is_gated:
        lines += [f"MY.{GATE} = false", f"requirements = ($(requirements)) && MY.{GATE}"]
    return "\n".join([*lines, "queue\n"])


def _quoted(words: Iterable[str]) -> str:
    text = join_new(words).replace('"', '""')
    return text and f'"{text}"'


def _any_of(ids: Sequence[str]) -> str:
    return " || ".join("(ClusterId == {} && ProcId == {})".format(*map(int, job.split("."))) for job in ids)


def _seen(ad: dict[str, Any], has_left: bool = False) -> Seen:
    """The job's owner can put a value of any type in any of these, and what is seen must bear being stored."""
    state = _STATES.get(_whole(ad, "JobStatus"), "running")
    if state == "held" and ad.get("HoldReasonCode") == _SPOOLING:
        state = "waiting"
    return Seen(
        id=f"{_whole(ad, 'ClusterId')}.{_whole(ad, 'ProcId')}",
        tag=_text(ad, TAG),
        state="cancelled" if has_left and state != "exited" else state,
        reason=_text(ad, {"held": "HoldReason", "leaving": "RemoveReason"}.get(state, "")),
        exit_code=_whole(ad, "ExitCode"),
        signal=_whole(ad, "ExitSignal") if ad.get("ExitBySignal") is True else 0,
        host=_text(ad, "RemoteHost") or _text(ad, "LastRemoteHost"),
        is_gated=ad.get(GATE) is False,
        attributes={name: ad[name] for name in MEASURED if _is_figure(ad.get(name))},
    )


def _is_figure(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 2**63


def _whole(ad: dict[str, Any], name: str) -> int:
    return int(ad[name]) if _is_figure(ad.get(name)) else 0


def _text(ad: dict[str, Any], name: str) -> str:
    return str(ad.get(name) or "")[:_LONGEST_TEXT].encode(errors="replace").decode()
