"""What a run writes into its job's ad and log, from its beginning to its end."""

from functools import lru_cache

from kuntur.classad import UNDEFINED, ClassAd, parse, to_wire
from kuntur.classad.wire import WireAd
from kuntur.eventlog import event
from kuntur.job_terms import RUNNING, SUSPENDED
from kuntur.queue import timeline
from kuntur.queue.attributes import FIXED
from kuntur.queue.job import Attempt, Job
from kuntur.queue.recurring import Recurring
from kuntur.queue.state import Queue
from kuntur.slots.figures import MEASURED
from kuntur.slots.outcome import Outcome

_MEMORY_USAGE = parse("((ResidentSetSize + 1023) / 1024)")
_TOTALLED = {
    "RemoteUserCpu": ("RemoteUserCpu", "CumulativeRemoteUserCpu"),
    "RemoteSysCpu": ("RemoteSysCpu", "CumulativeRemoteSysCpu"),
    "BytesSent": ("RunBytesSent", "BytesSent"),
    "BytesRecvd": ("RunBytesReceived", "BytesRecvd"),
}
"""For what a run reports: its name in the event, and the attribute with the total of all runs."""
_NAMED_AS_THEIR_TOTALS = frozenset(name for name, (_, total) in _TOTALLED.items() if name == total)
_OPEN_FIGURES = frozenset(name for name in MEASURED if name.lower() not in FIXED)
"""Nearly every report has only these, and so needs no filtering."""
_SIZES = ("ImageSize", "MemoryUsage", "ResidentSetSize")
_OF_THE_RUN_ALONE = {"remotehost", "allremotehosts", "shadowbday", "lastremotepool"}
_STARTS = ("NumShadowStarts", "JobRunCount", "NumJobMatches")
_SUMS = (*(total for _, total in _TOTALLED.values()), "RemoteWallClockTime", "CumulativeSlotTime", "CommittedSlotTime")
_WHOLE_TIMES = ("CommittedTime", "LastSuspensionTime")

_with_another_start = Recurring[WireAd](_STARTS, lambda ad, now: {name: ad.integer(name) + 1 for name in _STARTS})
_before_this_run = Recurring(
    _SUMS + _WHOLE_TIMES,
    lambda ad, now: {name: ad.number(name) for name in _SUMS} | {name: ad.integer(name) for name in _WHOLE_TIMES},
)


def unset(ad: ClassAd, name: str) -> None:
    """Take an attribute from a job, or hide it if its cluster has it."""
    ad.pop(name)
    if name in ad:
        ad[name] = UNDEFINED


def begin(queue: Queue, job: Job, attempt: Attempt, from_match: WireAd, now: float) -> None:
    ad = queue.set_status(job, RUNNING, now)
    began = int(attempt.began_at)
    if "JobStartDate" in ad:
        ad.update({"JobLastStartDate": ad.integer("JobCurrentStartDate"), "RemoteUserCpu": 0.0, "RemoteSysCpu": 0.0})
    else:
        ad["JobStartDate"] = began
    ad.update_wire(
        {
            **_with_another_start(job.cluster, ad, now),
            "JobCurrentStartDate": began,
            "ShadowBday": began,
            "LastMatchTime": int(attempt.ordered_at),
            "CurrentHosts": len(job.attempts),
            "RemoteHost": job.attempts[0].slot_name,
            **provisioned(attempt),
            **from_match,
        }
    )
    if len(job.attempts) > 1:
        ad["AllRemoteHosts"] = ",".join(node.slot_name for node in job.attempts)


def provisioned(attempt: Attempt) -> WireAd:
    if attempt.claim is None:
        return {}
    resources = attempt.claim.resources
    given: WireAd = dict(zip(_provisioned_names(*resources), resources.values(), strict=True))
    for name, units in attempt.claim.units.items():
        given[f"Assigned{name}"] = ",".join(units)
    return given


@lru_cache(256)
def _provisioned_names(*resources: str) -> list[str]:
    return [f"{name}Provisioned" for name in resources]


def execute(queue: Queue, job: Job, attempt: Attempt, place: WireAd) -> None:
    ad = queue.edit(job)
    ad["JobCurrentStartExecutingDate"] = int(attempt.executed_at)
    ad["NumJobStarts"] = ad.integer("NumJobStarts") + 1
    queue.log(job, event.EXECUTE, attempt.executed_at, place)


def measure(queue: Queue, job: Job, measured: WireAd) -> ClassAd:
    ad = queue.edit(job)
    if not _OPEN_FIGURES.issuperset(measured):
        measured = {name: value for name, value in measured.items() if name.lower() not in FIXED}
    ad.update_wire(measured)
    if "ResidentSetSize" in measured and "MemoryUsage" not in measured:
        ad["MemoryUsage"] = _MEMORY_USAGE
    return ad


def progress(queue: Queue, job: Job, measured: WireAd, now: float) -> None:
    memory_before = job.ad.integer("MemoryUsage")
    ad = measure(queue, job, {name: value for name, value in measured.items() if name not in _NAMED_AS_THEIR_TOTALS})
    if job.status == RUNNING and ad.integer("MemoryUsage") > memory_before:
        queue.log(job, event.IMAGE_SIZE, now, {name: ad.integer(name) for name in _SIZES})


def suspend(queue: Queue, job: Job, at: float, now: float) -> None:
    ad = queue.set_status(job, SUSPENDED, now)
    ad.update({"LastSuspensionTime": int(at), "TotalSuspensions": ad.integer("TotalSuspensions") + 1})
    timeline.note(ad, now, "Suspended.")
    queue.log(job, event.SUSPENDED, at, {})


def resume(queue: Queue, job: Job, at: float, now: float) -> None:
    ad = queue.set_status(job, RUNNING, now)
    _end_suspension(ad, at)
    timeline.note(ad, now, "Continued.")
    queue.log(job, event.UNSUSPENDED, at, {})


def _end_suspension(ad: ClassAd, at: float) -> None:
    if since := ad.integer("LastSuspensionTime"):
        ad["CumulativeSuspensionTime"] = ad.integer("CumulativeSuspensionTime") + max(0, int(at) - since)
        ad["LastSuspensionTime"] = 0


def close(queue: Queue, job: Job, attempt: Attempt, outcome: Outcome) -> WireAd:
    """Add a run that has ended to the job's totals. Returns the fields of the event that reports it."""
    before = _before_this_run(job.cluster, job.ad, outcome.at)
    ad = measure(queue, job, outcome.usage)
    fields: WireAd = {}
    totals: WireAd = {}
    for name, (field, total) in _TOTALLED.items():
        fields[field] = amount = outcome.amount(name)
        totals[total] = to_wire(before[total] + amount)
    ad.update_wire(totals)
    seconds = max(0, int(outcome.at) - int(attempt.began_at))
    slot_seconds = seconds * (attempt.claim.resources.get("Cpus", 1) if attempt.claim else 1)
    if before["LastSuspensionTime"]:
        _end_suspension(ad, outcome.at)
    closing: dict[str, float | str] = {
        "RemoteWallClockTime": before["RemoteWallClockTime"] + seconds,
        "LastRemoteWallClockTime": float(seconds),
        "CumulativeSlotTime": before["CumulativeSlotTime"] + slot_seconds,
        "LastRemoteHost": attempt.slot_name,
        "CurrentHosts": 0,
    }
    if outcome.kind == "exited":
        closing["CommittedTime"] = before["CommittedTime"] + seconds
        closing["CommittedSlotTime"] = before["CommittedSlotTime"] + slot_seconds
    ad.update(closing)
    for key in ad.own.keys() & _OF_THE_RUN_ALONE:
        ad.pop(key)
    if attempt.away and "RemotePool" in ad:
        ad["LastRemotePool"] = ad.string("RemotePool")
        ad.pop("RemotePool")
    exit_fields = exit_status(outcome)
    if exit_fields:
        unset(ad, "ExitCode" if outcome.signal else "ExitSignal")
        ad.update_wire(exit_fields | {"ExitBySignal": bool(outcome.signal), "JobCoreDumped": outcome.dumped_core})
    return {**fields, **_usage_fields(job, attempt, outcome), **totals, **exit_fields}


def exit_status(outcome: Outcome) -> WireAd:
    if outcome.kind not in ("exited", "failed"):
        return {}
    if outcome.signal:
        return {"ExitSignal": outcome.signal}
    return {} if outcome.exit_code is None else {"ExitCode": outcome.exit_code}


def _usage_fields(job: Job, attempt: Attempt, outcome: Outcome) -> WireAd:
    fields: WireAd = {
        "TimeExecute": max(0, int(outcome.at - (attempt.executed_at or outcome.at))),
        "TimeSlotBusy": max(0, int(outcome.at - attempt.began_at)),
    }
    if attempt.claim is not None:
        ad, resources = job.ad, attempt.claim.resources
        fields["Resources"] = names = ",".join(resources)
        requests, usages = _figures_of(names)
        fields |= resources
        fields |= requests(job.cluster, ad, outcome.at)
        fields |= _numbers(ad, usages, outcome.at)
    return fields


@lru_cache(256)
def _figures_of(resources: str) -> tuple[Recurring[WireAd], list[str]]:
    """What a job asked of these resources, and the names of what it used."""
    requests = [f"Request{name}" for name in resources.split(",")]
    asked = Recurring(requests, lambda ad, now: _numbers(ad, requests, now))
    return asked, [f"{name}Usage" for name in resources.split(",")]


def _numbers(ad: ClassAd, names: list[str], now: float) -> WireAd:
    return {name: to_wire(value) for name in names if isinstance(value := ad.evaluate(name, None, now), (int, float))}


def evict(queue: Queue, job: Job, attempt: Attempt, outcome: Outcome, now: float) -> None:
    """Close a run that was cut short."""
    fields = close(queue, job, attempt, outcome)
    ad = queue.edit(job)
    ad.update(
        {
            "LastVacateTime": int(now),
            "VacateReason": outcome.reason,
            "VacateReasonCode": outcome.code,
            "VacateReasonSubCode": outcome.subcode,
            "NumVacates": ad.integer("NumVacates") + 1,
        }
    )
    if attempt.executed_at:
        queue.log(job, event.EVICTED, now, fields | {"Reason": outcome.reason, "ReasonCode": outcome.code})


def interrupt(queue: Queue, job: Job, reason: str, code: int, now: float) -> None:
    """Close the run of a job that is being held or removed. Whatever its attempt reports later changes nothing."""
    usage: WireAd = {name: to_wire(job.ad.number(name)) for name in ("RemoteUserCpu", "RemoteSysCpu")}
    evict(queue, job, first_to_begin(job), Outcome("evicted", now, reason=reason, code=code, usage=usage), now)


def first_to_begin(job: Job) -> Attempt:
    if len(job.attempts) == 1:
        return job.attempts[0]
    return min((attempt for attempt in job.attempts if attempt.began_at), key=lambda attempt: attempt.began_at)
