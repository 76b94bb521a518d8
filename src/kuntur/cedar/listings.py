"""The queue and the history. Both answers end with an ad whose Owner is 0."""

import time

from kuntur.cedar.call import Call, expression_in, limit_in, projection_in
from kuntur.classad import ClassAd, WireAd
from kuntur.client.tally import COUNTED_BY, Tally, add_counts
from kuntur.protocol.jobs import DescribeQueue, QueryHistory, QueryJobs, Selection
from kuntur.protocol.message import Refusal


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
    tally = Tally()
    if request.boolean("SummaryOnly"):
        for group in call.session.groups(selection, ["JobUniverse"]):
            add_counts(tally.counts_for(group.ad.get("JobUniverse")), group.counts)
    else:
        if request.boolean("IncludeClusterAd"):
            limit = limit_in(request, "LimitResults")
            for factory in call.session.ads(QueryJobs(selection, projection_in(request), limit, of_factories=True)):
                call.stream.send(factory)
        if not request.boolean("NoProcAds"):
            _send_each(call, request, selection, tally)
    facts = call.session.call(DescribeQueue(call.target.name))
    return tally.summary_ad(facts, is_mine) | {"ServerTime": int(time.time())}


def _send_each(call: Call, request: ClassAd, selection: Selection, tally: Tally) -> None:
    names = projection_in(request)
    unasked = [name for name in COUNTED_BY if name.lower() not in map(str.lower, names)] if names else []
    stamp: WireAd = {"ServerTime": int(time.time())} if request.boolean("SendServerTime", True) else {}
    for job in call.session.ads(QueryJobs(selection, names and names + unasked, limit_in(request, "LimitResults"))):
        tally.counts_for(job.get("JobUniverse"))[status if isinstance(status := job.get("JobStatus"), int) else 0] += 1
        # An expression among the rest may read them.
        if not any(isinstance(value, tuple) for value in job.values()):
            job = {name: value for name, value in job.items() if name not in unasked}
        call.stream.send(job | stamp)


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
