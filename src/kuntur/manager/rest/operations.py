"""Each thing that the HTTP API does, as requests to the manager. Their handlers decide who may do what."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, cast

from msgspec import UNSET, Struct, convert

from kuntur.config import Config
from kuntur.manager.authority import KnownCaller
from kuntur.manager.callers import expression_apart
from kuntur.manager.finding import find_job, meeting_all
from kuntur.manager.manager import Manager
from kuntur.manager.rest import ads, shapes
from kuntur.protocol.jobs import (
    WHOLE_CLUSTER,
    Acted,
    Action,
    ActOnJobs,
    EditJobs,
    QueryHistory,
    QueryJobs,
    ReserveCluster,
    Selection,
    Submit,
)
from kuntur.protocol.message import Message, Refusal, Reply, Request
from kuntur.protocol.status import QueryStatus

_PAGE_ADS = 200
_PAGE_SECONDS = 1.0
_PART_JOBS = 500
_EVERY_ACCESS_POINT = "*"

Answer = Callable[[KnownCaller, Request[Any]], Awaitable[Message]]


class Call(NamedTuple):
    manager: Manager
    caller: KnownCaller
    answer: Answer

    async def ask(self, request: Request[Reply]) -> Reply:
        return cast(Reply, await self.answer(self.caller, request))


async def _list_jobs(kind: type[QueryJobs] | type[QueryHistory], call: Call, query: shapes.JobQuery) -> shapes.Page:
    id = None if query.cluster is UNSET else (query.cluster, WHOLE_CLUSTER)
    at = query.access_point or _EVERY_ACCESS_POINT
    selection = await meeting_all(id, query.owner, query.constraint, access_point=at)
    return await _page(call, kind(selection, _projection(query.attributes, "ClusterId", "ProcId")), query)


async def _list_slots(call: Call, query: shapes.SlotQuery) -> shapes.Page:
    return await _page(call, QueryStatus("slot", query.constraint, _projection(query.attributes, "Name")), query)


def _projection(names: str, *always: str) -> list[str] | None:
    return [*always, *names.replace(",", " ").split()] if names else None


async def _page(call: Call, request: QueryJobs | QueryHistory | QueryStatus, query: shapes.SlotQuery) -> shapes.Page:
    """The manager answers a slice at a time, and a selective constraint leaves most slices empty."""
    request.limit = query.limit or None
    request.cursor = [int(part) for part in query.cursor.split("_")] if query.cursor else None
    found: list[shapes.Ad] = []
    deadline = time.monotonic() + _PAGE_SECONDS
    while True:
        part = await call.ask(request)
        found += map(ads.to_json, part.ads)
        if request.limit is not None:
            request.limit -= len(part.ads)
        if part.cursor is None or request.limit == 0:
            return shapes.Page(found, None)
        if len(found) >= _PAGE_ADS or time.monotonic() > deadline:
            return shapes.Page(found, f"{part.cursor[0]}_{part.cursor[-1]}")
        request.cursor = part.cursor
        await asyncio.sleep(0)


async def _find_job(call: Call, query: shapes.OneJob) -> shapes.Found:
    ad, is_queued = await find_job(call.ask, _id(query.id), _projection(query.attributes, "ClusterId", "ProcId"))
    return shapes.Found(ads.to_json(ad), is_queued)


def _id(text: str) -> tuple[int, int]:
    cluster, _, proc = text.partition(".")
    return int(cluster), int(proc or WHOLE_CLUSTER)


def _selection(targets: shapes.Targets) -> Selection:
    access_point = targets.access_point or _EVERY_ACCESS_POINT
    if targets.ids is not UNSET:
        # To the manager, no ids means every job.
        constraint = targets.constraint if targets.ids else "false"
        return Selection([*map(_id, targets.ids)], constraint=constraint, access_point=access_point)
    if not targets.constraint:
        raise Refusal('Give ids or a constraint. For all of your jobs, the constraint is "true".')
    return Selection(constraint=targets.constraint, mine=True, access_point=access_point)


async def _act(action: Action, call: Call, act: shapes.Act) -> shapes.Outcome:
    return _outcome(await call.ask(ActOnJobs(action, _selection(act), act.reason or "via the HTTP API")))


async def _edit(call: Call, edit: shapes.Edit) -> shapes.Outcome:
    return _outcome(await call.ask(EditJobs(_selection(edit), ads.from_json(edit.attributes))))


def _outcome(acted: Acted) -> shapes.Outcome:
    failures = [{"id": f"{cluster}.{proc}", "fate": fate} for cluster, proc, fate in acted.failures]
    listed = convert(failures, list[shapes.Failure])
    return shapes.Outcome(acted.done, acted.denied, acted.already_done, acted.wrong_status, listed)


async def _reserve(call: Call, request: shapes.Reserve) -> shapes.Reservation:
    return shapes.Reservation((await call.ask(ReserveCluster(request.access_point))).cluster)


async def _submit(call: Call, submission: shapes.Submission) -> shapes.Queued:
    await expression_apart(submission.requirements)
    cluster = submission.cluster or (await call.ask(ReserveCluster(submission.access_point))).cluster
    pool, shared = call.manager.pool, {}
    # With no reservation this is a repeat or a mistake, and the manager answers either without reading the ad.
    if (reservation := pool.admission.reserved.get(cluster)) and reservation.owner == call.caller.user:
        config = Config.from_wire(pool.records("access_point")[reservation.access_point]["config"], "SUBMIT")
        shared = ads.shared_ad(submission, config, call.caller.name, time.time())
    jobs, warnings = submission.jobs or [shapes.Variation()], []
    for first in range(0, len(jobs), _PART_JOBS):
        procs = [ads.own_ad(job) for job in jobs[first : first + _PART_JOBS]]
        reply = await call.ask(Submit(cluster, {} if first else shared, first, procs, first + len(procs) == len(jobs)))
        warnings += reply.warnings
    return shapes.Queued(cluster, reply.count, list(dict.fromkeys(warnings)))


class Operation(NamedTuple):
    """A GET reads `takes` from the path and the query, and a POST from a JSON body."""

    name: str
    method: str
    path: str
    summary: str
    takes: type[Struct]
    gives: type[Struct]
    perform: Callable[[Call, Any], Awaitable[Struct]]

    @property
    def needs(self) -> str:
        return "READ" if self.method == "GET" else "WRITE"


def _listing(name: str, summary: str, kind: type[QueryJobs] | type[QueryHistory]) -> Operation:
    return Operation(
        f"list_{name}", "GET", f"/{name}", summary, shapes.JobQuery, shapes.Page, partial(_list_jobs, kind)
    )


def _action(action: Action) -> Operation:
    summary = f"{action.capitalize()} jobs"
    return Operation(action, "POST", f"/actions/{action}", summary, shapes.Act, shapes.Outcome, partial(_act, action))


OPERATIONS = (
    _listing("jobs", "Queued jobs, in order of id", QueryJobs),
    _listing("history", "Jobs that have left the queue, the latest first", QueryHistory),
    Operation("get_job", "GET", "/jobs/{id}", "One job, queued or past", shapes.OneJob, shapes.Found, _find_job),
    Operation("list_slots", "GET", "/slots", "The pool's slots", shapes.SlotQuery, shapes.Page, _list_slots),
    Operation("reserve", "POST", "/reservations", "Reserve a cluster id", shapes.Reserve, shapes.Reservation, _reserve),
    Operation(
        "submit", "POST", "/jobs", "Queue a cluster, whole or not at all", shapes.Submission, shapes.Queued, _submit
    ),
    _action("hold"),
    _action("release"),
    _action("remove"),
    Operation("edit", "POST", "/actions/edit", "Set attributes of jobs", shapes.Edit, shapes.Outcome, _edit),
)
