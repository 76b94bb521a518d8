"""The queue and the history. Both answers end with an ad whose Owner is 0."""

import time
from collections.abc import Sequence

from kuntur.cedar.call import Call, expression_in, limit_in, projection_in
from kuntur.classad import ClassAd, WireAd
from kuntur.job_terms import SCHEDULER_UNIVERSE, STATUS_COUNT
from kuntur.protocol.jobs import DescribeQueue, QueryHistory, QueryJobs, Selection
from kuntur.protocol.message import Refusal

_COUNTED_BY = ("JobStatus", "JobUniverse")
_STATUSES = {"Idle": (1,), "Running": (2, 6), "Removed": (3,), "Completed": (4,), "Held": (5,), "Suspended": (7,)}


class _Tally:
    def __init__(self) -> None:
        self.ordinary, self.schedulers = [0] * STATUS_COUNT, [0] * STATUS_COUNT

    def counts_for(self, job: WireAd) -> list[int]:
        return self.schedulers if job.get("JobUniverse") == SCHEDULER_UNIVERSE else self.ordinary


def list_jobs(call: Call) -> None:
    request = call.stream.receive().ad()
    try:
        ending = _send_jobs(call, request)
    except Refusal as refusal:
        ending = call.error_ad(refusal)
    call.stream.send(ending | {"Owner": 0})


def _send_jobs(call: Call, request: ClassAd) -> WireAd:
    """Returns the totals."""
    if request.boolean("ProjectionIsGroupBy") or request.boolean("QueryDefaultAutocluster"):
        raise Refusal("Kuntur does not list jobs by autocluster or by group.", "unsupported")
    is_mine = "MyJobs" in request and call.config.boolean("CONDOR_Q_ONLY_MY_JOBS")
    selection = Selection(constraint=expression_in(request, "Requirements"), mine=is_mine)
    selection.access_point = call.target.name
    tally = _Tally()
    if request.boolean("SummaryOnly"):
        for group in call.session.groups(selection, ["JobUniverse"]):
            for status, count in enumerate(group.counts):
                tally.counts_for(group.ad)[status] += count
    elif not request.boolean("NoProcAds"):
        _send_each(call, request, selection, tally)
    facts = call.session.call(DescribeQueue(call.target.name))
    totals: WireAd = {"MyType": "Summary", "ErrorCode": 0, "ServerTime": int(time.time())}
    totals |= _named("", tally.ordinary) | _named("Scheduler", tally.schedulers)
    totals |= _named("Allusers", facts.counts_of_all)
    del totals["SchedulerSuspended"]
    if is_mine and not facts.is_administrator:
        totals |= {"MyName": facts.caller.partition("@")[0]} | _named("My", facts.counts_of_caller)
    return totals


def _send_each(call: Call, request: ClassAd, selection: Selection, tally: _Tally) -> None:
    names = projection_in(request)
    unasked = [name for name in _COUNTED_BY if name.lower() not in map(str.lower, names)] if names else []
    stamp: WireAd = {"ServerTime": int(time.time())} if request.boolean("SendServerTime", True) else {}
    for job in call.session.ads(QueryJobs(selection, names and names + unasked, limit_in(request, "LimitResults"))):
        tally.counts_for(job)[status if isinstance(status := job.get("JobStatus"), int) else 0] += 1
        # An expression among the rest may read them.
        if not any(isinstance(value, tuple) for value in job.values()):
            job = {name: value for name, value in job.items() if name not in unasked}
        call.stream.send(job | stamp)


def _named(prefix: str, counts: Sequence[int]) -> WireAd:
    sums = {prefix + name: sum(counts[status] for status in statuses) for name, statuses in _STATUSES.items()}
    return {f"{prefix}Jobs": sum(sums.values()), **sums}


def list_history(call: Call) -> None:
    request, count = call.stream.receive().ad(), 0
    try:
        for job in call.session.ads(_history_query(call, request)):
            call.stream.add(job)
            count += 1
        ending: WireAd = {"NumJobMatches": count, "MalformedAds": 0}
    except Refusal as refusal:
        ending = call.error_ad(refusal)
    call.stream.send(ending | {"Owner": 0})


def _history_query(call: Call, request: ClassAd) -> QueryHistory:
    if request.string("HistoryRecordSource") or "HistoryAdTypeFilter" in request:
        raise Refusal("Kuntur keeps a history of jobs, and none of epochs, transfers or daemons.", "unsupported")
    if limit_in(request, "ScanLimit") is not None:
        raise Refusal("The gateway cannot limit a scan. Use -since, or Kuntur's own condor_history.", "unsupported")
    return QueryHistory(
        Selection(constraint=expression_in(request, "Requirements"), access_point=call.target.name),
        projection_in(request),
        limit_in(request, "NumJobMatches") or None,
        forwards=request.boolean("HistoryReadForwards"),
        since=expression_in(request, "Since"),
    )
