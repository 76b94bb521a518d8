"""`-userlog`: as much of each job's ad as its event log tells."""

import html
import os
import pwd
import re
import sys
import time
from datetime import datetime

from kuntur import job_terms as status
from kuntur.classad.wire import WireAd
from kuntur.cli.output.record import Record, as_number
from kuntur.errors import InputError
from kuntur.eventlog import event as codes
from kuntur.eventlog.reader import EventLogReader, LoggedEvent

_CLOSING_BYTES = len("</classads>\r\n")
_STATUS_AFTER = {
    codes.SUBMIT: status.IDLE,
    codes.EXECUTE: status.RUNNING,
    codes.EVICTED: status.IDLE,
    codes.TERMINATED: status.COMPLETED,
    codes.SHADOW_EXCEPTION: status.IDLE,
    codes.ABORTED: status.REMOVED,
    codes.SUSPENDED: status.SUSPENDED,
    codes.UNSUSPENDED: status.RUNNING,
    codes.HELD: status.HELD,
    codes.RELEASED: status.IDLE,
    codes.RECONNECT_FAILED: status.IDLE,
}
_REASONS = {codes.HELD: "HoldReason", codes.RELEASED: "ReleaseReason", codes.ABORTED: "RemoveReason"}
# Where a text log has the fields that an XML log names.
_FIELDS = {
    "EventTime": r"\A\S+ \S+ (\S+T\S+|\S+ \S+)",
    "Reason": r"\A.*\n\t(.*)",
    "HoldReasonCode": r"\n\tCode (\d{1,18}) ",
    "HoldReasonSubCode": r" Subcode (-?\d{1,18})",
    "Size": r"\A.* updated: (\d{1,18})",
    "ResidentSetSize": r"(\d{1,18})  -  ResidentSetSize",
    "TotalRemoteUsage": r"(Usr .*)  -  Total Remote Usage",
}


def logged_jobs(path: str) -> list[Record]:
    """In order of id. A log names neither owner nor command: the owner shown is the reader."""
    jobs: dict[tuple[int, int], WireAd] = {}
    end = 0
    with EventLogReader(path) as reader:
        for event in reader.events():
            end = event.end
            if event.code == codes.SUBMIT:
                jobs[event.cluster, event.proc] = _new_job(event, path)
            if job := jobs.get((event.cluster, event.proc)):
                try:
                    _apply(event, job)
                except ValueError as error:
                    problem = f"The event that ends at byte {event.end} is damaged: {error}."
                    raise InputError(path, 0, problem, "Remove that event.") from None
    if os.path.getsize(path) > end + _CLOSING_BYTES:
        print(f"WARNING: {path}: what follows byte {end} is not a whole event, and is left out.", file=sys.stderr)
    return [Record(jobs[job]) for job in sorted(jobs)]


def _new_job(event: LoggedEvent, path: str) -> WireAd:
    try:
        owner = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        owner = "???"
    job: WireAd = {"MyType": "Job", "ClusterId": event.cluster, "ProcId": event.proc, "UserLog": path}
    job |= {"Owner": owner, "Cmd": "???", "ServerTime": int(time.time())}
    job |= dict.fromkeys(("JobStatus", "JobPrio", "ImageSize", "CompletionDate", "NumJobStarts"), 0)
    return job | dict.fromkeys(("RemoteUserCpu", "RemoteSysCpu", "RemoteWallClockTime"), 0.0)


def _fields(event: LoggedEvent) -> dict[str, str]:
    if event.text.startswith("<"):
        return {name: html.unescape(text) for name, text in re.findall(r'<a n="(\w+)"><[is]>([^<]*)<', event.text)}
    return {name: found[1] for name, pattern in _FIELDS.items() if (found := re.search(pattern, event.text))}


def _moment(text: str) -> int:
    if re.match(r"\d\d/\d\d ", text):
        text = f"{time.localtime().tm_year}-{text.replace('/', '-')}"
    return int(datetime.fromisoformat(text).timestamp())


def _apply(event: LoggedEvent, job: WireAd) -> None:
    fields = _fields(event)
    for field in fields.keys() & {"Size", "ResidentSetSize", "HoldReasonCode", "HoldReasonSubCode"}:
        job["ImageSize" if field == "Size" else field] = int(fields[field])
    if event.code not in _STATUS_AFTER:
        return
    at = _moment(fields.get("EventTime", ""))
    job |= {"LastJobStatus": job["JobStatus"], "JobStatus": _STATUS_AFTER[event.code], "EnteredCurrentStatus": at}
    job.setdefault("QDate", at)
    if event.code in _REASONS and (reason := fields.get("HoldReason") or fields.get("Reason")):
        job[_REASONS[event.code]] = reason
    if event.code == codes.EXECUTE:
        starts = int(as_number(job["NumJobStarts"]) or 0) + 1
        job |= {"JobCurrentStartDate": at, "NumJobStarts": starts, "RemoteHost": event.host}
    if event.code == codes.TERMINATED:
        _complete(event, job, at, fields.get("TotalRemoteUsage", ""))


def _complete(event: LoggedEvent, job: WireAd, at: int, usage: str) -> None:
    job |= {"CompletionDate": at, "ExitBySignal": event.signal is not None}
    job |= {"ExitCode": event.exit_code or 0} if event.signal is None else {"ExitSignal": event.signal}
    job["RemoteWallClockTime"] = float(at - (as_number(job.get("JobCurrentStartDate")) or at))
    if "RemoteHost" in job:
        job["LastRemoteHost"] = job.pop("RemoteHost")
    spans = re.findall(r"(\d+) (\d\d):(\d\d):(\d\d)", usage)
    for name, (days, hours, minutes, seconds) in zip(("RemoteUserCpu", "RemoteSysCpu"), spans, strict=False):
        job[name] = ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + float(seconds)
