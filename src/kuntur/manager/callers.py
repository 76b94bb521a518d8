"""What a request means, given who makes it."""

import asyncio
import hmac

from kuntur.classad import Expr, ParseError, parse
from kuntur.classad.wire import WireAd
from kuntur.manager.manager import Manager
from kuntur.pool.access_points import AccessPoint
from kuntur.pool.dispatch import Run
from kuntur.protocol.jobs import Selection
from kuntur.protocol.message import Caller, Refusal
from kuntur.queue.attributes import check_values, expression_length
from kuntur.queue.job import Cluster, Job
from kuntur.queue.selection import Selector

_LONG_EXPRESSIONS = 20_000


def access_point_named(manager: Manager, caller: Caller, name: str = "") -> AccessPoint:
    """The one that `name` means; by default the caller's own, or the pool's only one."""
    known = manager.pool.access_points
    name = name or caller.access_point
    if name in known:
        return known[name]
    hosts = {each: each.lower().rpartition("@")[2] for each in known}
    found = [each for each, host in hosts.items() if name.lower() in ("", each.lower(), host, host.partition(".")[0])]
    if len(found) != 1:
        problem = f"No single access point is named {name!r}." if name else "Name an access point with -name."
        raise Refusal(f"{problem} This pool has: {', '.join(sorted(known)) or 'none'}.", "not_found")
    return known[found[0]]


def expression_of(text: str) -> Expr | None:
    try:
        return parse(text) if text else None
    except ParseError as error:
        raise Refusal(f"The constraint is not a valid expression: {error}") from None


async def expression_apart(text: str) -> Expr | None:
    """A long one is parsed in a thread."""
    return await asyncio.to_thread(expression_of, text) if len(text) > _LONG_EXPRESSIONS else expression_of(text)


async def parse_ahead(ads: list[WireAd]) -> None:
    """Long expressions are parsed in a thread, which leaves the loop its turns. The parser then remembers them."""
    if expression_length(ads) > _LONG_EXPRESSIONS:
        await asyncio.to_thread(_check_all, ads)


def _check_all(ads: list[WireAd]) -> None:
    for ad in ads:
        check_values(ad)


async def selector_of(manager: Manager, caller: Caller, selection: Selection) -> Selector:
    constraint = await expression_apart(selection.constraint)
    at, only_owner = selection.access_point, caller.user
    if at != "*":
        access_point = access_point_named(manager, caller, at)
        at = access_point.name
        only_owner = "" if is_super_user(caller, access_point) else only_owner
    if caller.is_administrator or not selection.mine:
        only_owner = ""
    return Selector(selection.ids, selection.owners, constraint, only_owner, at)


def is_super_user(caller: Caller, access_point: AccessPoint) -> bool:
    """A bare name in QUEUE_SUPER_USERS means an account of that access point, not a namesake elsewhere."""
    listed = access_point.rules.super_users
    is_local = caller.access_point == access_point.name and caller.user.endswith(f"@{access_point.domain}")
    return caller.is_administrator or caller.user in listed or (is_local and caller.name in listed)


def has_charge_of(manager: Manager, caller: Caller, cluster: Cluster) -> bool:
    return caller.user == cluster.owner or is_super_user(caller, manager.pool.access_points[cluster.access_point])


def queued_job(manager: Manager, cluster: int, proc: int) -> Job:
    job = manager.pool.queue.find(cluster, proc)
    if job is None:
        raise Refusal(f"Job {cluster}.{proc} is not in the queue.", "not_found")
    return job


def not_theirs(job: Job, caller: Caller) -> Refusal:
    return Refusal(f"Job {job.id} belongs to {job.cluster.owner}, and you are {caller.user}.", "denied")


def ticketed_run(manager: Manager, attempt: int, ticket: str) -> Run | None:
    """The attempt, if it still counts and this is its ticket."""
    run = manager.pool.dispatch.runs.get(attempt)
    if run and run.attempt.outcome is None and hmac.compare_digest(run.attempt.ticket.encode(), ticket.encode()):
        return run
    return None
