"""Looking for jobs on behalf of the dashboard and the HTTP API."""

from collections.abc import Awaitable, Callable

from kuntur.classad.wire import WireAd
from kuntur.manager.callers import expression_apart
from kuntur.protocol.jobs import WHOLE_CLUSTER, AdPage, QueryHistory, QueryJobs, Selection
from kuntur.protocol.message import Refusal, Request

Ask = Callable[[Request[AdPage]], Awaitable[AdPage]]


async def find_job(ask: Ask, id: tuple[int, int], projection: list[str] | None) -> tuple[WireAd, bool]:
    """Its ad, and whether it is still in the queue."""
    for kind in (QueryJobs, QueryHistory):
        request = kind(Selection([id], access_point="*"), projection, limit=1)
        while not (part := await ask(request)).ads and part.cursor:
            request.cursor = part.cursor
        if part.ads:
            return part.ads[0], kind is QueryJobs
    raise Refusal("Job {}.{} is in neither the queue nor the history.".format(*id), "not_found")


async def meeting_all(id: tuple[int, int] | None, owner: str, *constraints: str, access_point: str = "*") -> Selection:
    """The jobs that meet every term given. A plain selection has those that its ids or its owners name."""
    clauses = [str(parsed) for text in constraints if (parsed := await expression_apart(text))]
    if id and owner:
        clauses.append(f"ClusterId == {id[0]}" + f" && ProcId == {id[1]}" * (id[1] != WHOLE_CLUSTER))
    constraint = " && ".join(f"({clause})" for clause in clauses)
    return Selection([id] if id and not owner else [], [owner] if owner else [], constraint, access_point=access_point)
