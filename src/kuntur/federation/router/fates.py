"""What the state of a copy means for its job, and how that is told."""

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.federation.batch import Seen
from kuntur.federation.router.errand import GRID, Errand
from kuntur.job_terms import COMPLETED, HELD, IDLE, RUNNING, SUSPENDED
from kuntur.slots.outcome import Outcome

UNSPECIFIED = 0
_USAGE = ("RemoteUserCpu", "RemoteSysCpu", "ImageSize", "ResidentSetSize", "DiskUsage", "CpusUsage")
_NOT_THE_JOBS_FAULT = ("NODE_FAIL", "PREEMPTED", "BOOT_FAIL")
_HOLD_CODES = {"TIMEOUT": 46, "OUT_OF_MEMORY": 34}
_REMEDIES = {"TIMEOUT": " Raise BatchRuntime.", "OUT_OF_MEMORY": " Raise RequestMemory."}
_STATUS = {"waiting": IDLE, "held": HELD, "suspended": SUSPENDED, "exited": COMPLETED}
_STATUS_NAMES = {IDLE: "IDLE", HELD: "HELD", SUSPENDED: "SUSPENDED", COMPLETED: "COMPLETED", RUNNING: "RUNNING"}
_OF_A_ROUTED_JOB = ("RouteName", "RoutedToJobId", "GridResource")
_OF_ANY_JOB = ("GridJobId", "GridJobStatus")


def usage_of(seen: Seen | None) -> WireAd:
    return {name: seen.attributes[name] for name in _USAGE if name in seen.attributes} if seen else {}


def time_in(seen: Seen | None, attribute: str, errand: Errand, now: float) -> float:
    """Another system's clock is believed only as far as it can be right."""
    stamp = seen.attributes.get(attribute) if seen else None
    return min(now, max(errand.began_at, stamp)) if isinstance(stamp, int | float) and stamp > 0 else now


def placement(errand: Errand) -> WireAd:
    """The attributes that tell of the copy."""
    resource = str(errand.site.resource)
    told: WireAd = {"GridJobId": f"{resource} {errand.copy_id}", "GridJobStatus": _STATUS_NAMES[_status(errand.seen)]}
    if errand.route != GRID:
        told |= {"RouteName": errand.route, "RoutedToJobId": errand.copy_id, "GridResource": resource}
    return told


def last_word(errand: Errand, outcome: Outcome) -> WireAd:
    """A job that has run to its end keeps the record of where. Any other is no longer on its route."""
    if outcome.kind == "exited":
        return placement(errand) | {"GridJobStatus": "COMPLETED"}
    names = (*_OF_ANY_JOB, *(_OF_A_ROUTED_JOB if errand.route != GRID else ()))
    return dict.fromkeys(names, ("undefined",))


def failure(errand: Errand, reason: str, now: float, code: int = UNSPECIFIED, subcode: int = 0) -> Outcome:
    return Outcome("failed", now, reason=_sentence(errand, reason), code=code, subcode=subcode)


def setback(errand: Errand, reason: str, now: float) -> Outcome:
    """The job waits again."""
    return Outcome("evicted" if errand.executed_at else "declined", now, reason=_sentence(errand, reason))


def verdict_on_live(errand: Errand, seen: Seen, now: float) -> Outcome | None:
    """Why a copy that has not ended must go: it is held there, or the policy that its route gave it says so."""
    ad = _copy_now(errand, seen)
    if "periodicremove" in errand.changed and ad.boolean("PeriodicRemove", now=now):
        return setback(errand, f"the route's PeriodicRemove took its copy {seen.id} back from {errand.site.title}", now)
    if "periodichold" in errand.changed and ad.boolean("PeriodicHold", now=now):
        return failure(errand, ad.string("PeriodicHoldReason", "the route's PeriodicHold became true", now=now), now)
    if seen.state == "held" or (seen.is_gated and errand.is_admitted):
        codes = ClassAd.from_wire(seen.attributes)
        reason = f"its copy {seen.id} was held in {errand.site.title}: {seen.reason}"
        return failure(errand, reason, now, codes.integer("HoldReasonCode"), codes.integer("HoldReasonSubCode"))
    return None


def verdict_on_ended(errand: Errand, now: float) -> Outcome:
    """As far as the other system tells it."""
    seen, title = errand.seen, errand.site.title
    if seen is None:
        return setback(errand, f"{title} no longer has its copy {errand.copy_id}, nor a record of how it ended", now)
    at = time_in(seen, "CompletionDate", errand, now)
    word = seen.reason.partition(" ")[0]
    if seen.state == "exited":
        outcome = Outcome("exited", at, None if seen.signal else seen.exit_code, seen.signal or None)
    elif seen.state == "cancelled":
        reason = f"its copy {seen.id} was removed in {title}{f': {seen.reason}' * bool(seen.reason)}"
        outcome = (failure if errand.route == GRID else setback)(errand, reason, at)
    elif word in _NOT_THE_JOBS_FAULT:
        outcome = setback(errand, f"{title} ended its copy {seen.id}: {seen.reason}", at)
    else:
        reason = f"{title} ended its copy {seen.id}: {seen.reason}.{_REMEDIES.get(word, '')}"
        outcome = failure(errand, reason, at, _HOLD_CODES.get(word, UNSPECIFIED))
    outcome.usage = usage_of(seen)
    return outcome


def ad_at_the_end(errand: Errand, outcome: Outcome) -> ClassAd:
    """What a route's JobFailureTest reads."""
    ad = errand.ad
    ad.update_wire(outcome.usage)
    seconds = max(0.0, outcome.at - errand.executed_at)
    ad.update({"JobStatus": COMPLETED, "RemoteWallClockTime": seconds, "ExitBySignal": bool(outcome.signal)})
    ad.update({"ExitSignal": outcome.signal} if outcome.signal else {"ExitCode": outcome.exit_code or 0})
    return ad


def story(errand: Errand) -> str:
    title, seen = errand.site.title, errand.seen
    if errand.phase in ("staging", "submitting"):
        return f"Its input is being fetched, and it is being submitted to {title}."
    if errand.phase == "cancelling":
        return f"It waits for {title} to confirm that its copy has ended, so that it never runs twice at once."
    if errand.phase != "placed":
        return f"Its copy in {title} has ended, and its output is on its way home."
    state = "waiting" if seen is None or seen.is_gated else seen.state
    detail = seen and (seen.host if state == "running" else "" if seen.is_gated else seen.reason)
    return f"Its copy {errand.copy_id} is {state} in {title}{f' ({detail})' if detail else ''}."


def _status(seen: Seen | None) -> int:
    return _STATUS.get(seen.state, RUNNING) if seen else IDLE


def _copy_now(errand: Errand, seen: Seen) -> ClassAd:
    if not {"periodicremove", "periodichold"} & set(errand.changed):
        return ClassAd()
    ad = errand.ad
    ad.update_wire(seen.attributes)
    ad.update({"JobStatus": _status(seen), "QDate": int(errand.began_at)})
    ad["EnteredCurrentStatus"] = int(errand.seen_since or errand.began_at)
    return ad


def _sentence(errand: Errand, reason: str) -> str:
    text = reason.rstrip(".") + "."
    if errand.route != GRID:
        return f"On the route {errand.route}, {text}"
    return text if text.startswith(errand.site.title) else text[0].upper() + text[1:]
