"""Holding, releasing, removing, vacating, suspending and continuing jobs."""

import re

from kuntur.cedar.call import Call, expression_in
from kuntur.classad import ClassAd, WireAd
from kuntur.protocol.jobs import WHOLE_CLUSTER, Acted, Action, ActOnJobs, QueryJobs, Selection
from kuntur.protocol.message import Refusal

_IS_FACTORY = "JobStatus is undefined"
_RUNS = "JobStatus == 2 || JobStatus == 6"
# Each with the jobs that a constraint can select for it.
_ACTIONS: dict[int, tuple[Action, str]] = {
    1: ("hold", "JobStatus != 3 && JobStatus != 4"),
    2: ("release", "JobStatus == 5"),
    3: ("remove", "JobStatus != 3"),
    4: ("force_remove", "JobStatus == 3"),
    5: ("vacate", _RUNS),
    6: ("vacate_fast", _RUNS),
    8: ("suspend", _RUNS),
    9: ("continue", "JobStatus == 7"),
}
_FATES = ("error", "done", "not_found", "wrong_status", "already_done", "denied", "over_limit")
"""In the order of their codes."""
_FOR_EACH_JOB, _AS_TOTALS = 1, 2
_JOB_ID = re.compile(r"([0-9]{1,10})(?:\.(-1|[0-9]{1,10}))?")


def act_on_jobs(call: Call) -> None:
    request = call.stream.receive().ad()
    try:
        result = _act(call, request)
    except Refusal as refusal:
        result = call.error_ad(refusal) | _totals(Acted()) | {"ActionResult": 0, "result_total_0": 1, "TotalJobAds": 1}
    call.stream.send(result)
    if result["ActionResult"]:
        # The client agrees to a commit, which here has already been made.
        call.stream.receive()
        call.stream.send(1)


def _act(call: Call, request: ClassAd) -> WireAd:
    number, is_detailed = request.integer("JobAction"), request.integer("ActionResultType") == _FOR_EACH_JOB
    if number not in _ACTIONS:
        raise Refusal(f"Kuntur has no job action {number}.", "unsupported")
    action, eligible = _ACTIONS[number]
    queued = sum(sum(group.counts) for group in call.session.groups(Selection(access_point=call.target.name), []))
    reason = request.string("HoldReason") or request.string("ReleaseReason") or request.string("RemoveReason")
    steered = 0
    if is_detailed and (constraint := expression_in(request, "ActionConstraint")):
        # The jobs are about to be named one by one, which leaves their factories out.
        factories = Selection(constraint=f"{_IS_FACTORY} && ({constraint})", access_point=call.target.name)
        steered = call.session.call(ActOnJobs(action, factories, reason)).done
    selection = _selection(call, request, eligible, is_detailed)
    acted = Acted()
    # A selection that names nothing would mean every job.
    if selection.ids or selection.constraint:
        acted = call.session.call(ActOnJobs(action, selection, reason, request.integer("HoldReasonSubCode")))
    result = _each(selection, acted) if is_detailed else _totals(acted)
    return result | {"JobAction": number, "ActionResult": int(acted.done + steered > 0), "TotalJobAds": queued}


def _selection(call: Call, request: ClassAd, eligible: str, is_detailed: bool) -> Selection:
    selection = Selection(access_point=call.target.name)
    if constraint := expression_in(request, "ActionConstraint"):
        selection.constraint = f"({_IS_FACTORY} || {eligible}) && ({constraint})"
        if is_detailed:
            jobs = map(ClassAd.from_wire, call.session.ads(QueryJobs(selection, ["ClusterId", "ProcId"])))
            selection.ids = [(job.integer("ClusterId"), job.integer("ProcId")) for job in jobs]
            selection.constraint = ""
        return selection
    for word in request.string("ActionIds").replace(",", " ").split():
        if not (id := _JOB_ID.fullmatch(word)):
            raise Refusal(f"{word[:80]!r} is not a job's id.")
        selection.ids.append((int(id[1]), int(id[2] or WHOLE_CLUSTER)))
    return selection


def _totals(acted: Acted) -> WireAd:
    counts = {fate: getattr(acted, fate) for fate in ("done", "wrong_status", "already_done", "denied")}
    counts["not_found"] = sum(fate == "not_found" for *_, fate in acted.failures)
    totals: WireAd = {f"result_total_{code}": counts.get(fate, 0) for code, fate in enumerate(_FATES)}
    return totals | {"ActionResultType": _AS_TOTALS}


def _each(selection: Selection, acted: Acted) -> WireAd:
    failures = {(cluster, proc): fate for cluster, proc, fate in acted.failures}
    jobs = [id for id in selection.ids if id[1] != WHOLE_CLUSTER]
    fates: WireAd = {"job_{}_{}".format(*id): _FATES.index(failures.get(id, "done")) for id in jobs}
    return fates | {"ActionResultType": _FOR_EACH_JOB}
