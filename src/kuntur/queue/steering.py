"""Holding, releasing, removing and editing, as far as they concern the job. The pool stops its attempts."""

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.eventlog import event
from kuntur.job_terms import ACTIVE, COMPLETED, HELD, IDLE, REMOVED
from kuntur.queue import codes, runs, timeline
from kuntur.queue.job import Job, priority_of
from kuntur.queue.state import Queue


def hold(queue: Queue, job: Job, reason: str, code: int, subcode: int, now: float) -> None:
    if job.status in ACTIVE:
        runs.interrupt(queue, job, reason, code, now)
    ad = queue.set_status(job, HELD, now)
    why: WireAd = {"HoldReason": reason, "HoldReasonCode": code, "HoldReasonSubCode": subcode}
    ad.update_wire(why)
    ad["NumHolds"] = ad.integer("NumHolds") + 1
    _count_hold(ad, codes.HOLD_NAMES.get(code, codes.HOLD_NAMES[0]))
    timeline.note(ad, now, f"Held: {reason}")
    queue.log(job, event.HELD, now, why)


def _count_hold(ad: ClassAd, name: str) -> None:
    before = ad.evaluate("NumHoldsByReason")
    counts = ClassAd()
    if isinstance(before, ClassAd):
        counts.update({known: count for known in codes.HOLD_NAMES.values() if type(count := before.get(known)) is int})
    counts[name] = counts.integer(name) + 1
    ad["NumHoldsByReason"] = counts


def release(queue: Queue, job: Job, reason: str, now: float) -> None:
    ad = queue.set_status(job, IDLE, now)
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        if (value := ad.get(name)) is not None:
            ad[f"Last{name}"] = value
            runs.unset(ad, name)
    ad["ReleaseReason"] = reason
    timeline.note(ad, now, f"Released: {reason}")
    queue.log(job, event.RELEASED, now, {"Reason": reason})


def remove(queue: Queue, job: Job, reason: str, now: float) -> None:
    """The abort event is logged now if nothing runs, or else when the last attempt has ended."""
    had_ended = job.status == COMPLETED
    if job.status in ACTIVE:
        runs.interrupt(queue, job, reason, codes.JOB_REMOVED, now)
    ad = queue.set_status(job, REMOVED, now)
    ad["RemoveReason"] = reason
    timeline.note(ad, now, f"Removed: {reason}")
    if not job.attempts and not had_ended:
        log_abort(queue, job, now)


def log_abort(queue: Queue, job: Job, now: float) -> None:
    queue.log(job, event.ABORTED, now, {"Reason": job.ad.string("RemoveReason")})


def edit(queue: Queue, job: Job, attributes: WireAd, who: str, now: float) -> None:
    ad = set_attributes(queue, job, attributes, now)
    # A DAG reports its progress as an edit in its owner's name.
    if "DAG_AdUpdateTime" not in attributes:
        timeline.note(ad, now, f"{who} changed {', '.join(attributes)}.", supersedes=f"{who} changed ")


def set_attributes(queue: Queue, job: Job, attributes: WireAd, now: float) -> ClassAd:
    ad = queue.edit(job)
    ad.update_wire(attributes)
    job.priority = priority_of(ad, now)
    return ad
