"""What the manager hears from an outpost beyond a worker's reports, and what it asks of one."""

import asyncio
import logging
import math
import time
from typing import TYPE_CHECKING

from kuntur.classad import ParseError, parse
from kuntur.manager.engine import ticks
from kuntur.pool.core import Pool
from kuntur.pool.dispatch import Worker
from kuntur.pool.outposts import Outlet, offer_of
from kuntur.protocol import away
from kuntur.protocol.link import Link
from kuntur.protocol.message import Message, Refusal
from kuntur.queue.attributes import is_name, sound
from kuntur.queue.job import Attempt, Away, Job
from kuntur.scheduler.limits import draws_of
from kuntur.slots.claim import Claim

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

_ANSWER_SECONDS = 20.0
_LONGEST_PLACE = 300
_log = logging.getLogger(__name__)


def hear_outpost(pool: Pool, outpost: Worker, message: Message, now: float) -> None:
    match message:
        case away.Wants():
            pool.outposts.want(outpost.name, outpost.access_point, _outlets(outpost, message))
        case away.Take() if job := pool.outposts.on_offer(outpost.name, message.cluster, message.proc, message.serial):
            given = {name: each for name, each in message.resources.items() if is_name(name) and math.isfinite(each)}
            how = Away(message.is_leased, _place(message.address))
            if message.pool:
                how.learnt["RemotePool"] = _place(message.pool)
            claim = Claim(0, 0, given) if given else None
            pool.send_away(job, outpost.name, _place(message.place), how, sound(message.slot), claim, now, ticks())
        case away.Placed():
            pool.reports.placed(outpost.name, message.attempt, sound(message.job), now)


def _place(text: str) -> str:
    return "".join(filter(str.isprintable, text[:_LONGEST_PLACE]))


def _outlets(outpost: Worker, wants: away.Wants) -> list[Outlet]:
    outlets = []
    for each in wants.outlets:
        try:
            outlets.append(Outlet(each.name, parse(each.constraint), each.patience))
        except ParseError as error:
            _log.error("%s gets no jobs for %s, whose constraint is malformed: %s", outpost.name, each.name, error)
    return outlets


def runner_of(job: Job, attempt: Attempt) -> str:
    """What has the attempt, as its owner knows it. The name of a host's link means nothing to them."""
    pool = job.ad.string("RemotePool") if attempt.away else ""
    return f"The pool {pool}" if pool else attempt.worker


async def check_channel(link: Link, attempt: Attempt, purpose: str) -> None:
    """Raises Refusal if nobody would dial the user back."""
    try:
        await asyncio.wait_for(link.ask(away.CheckChannel(attempt.id, purpose)), _ANSWER_SECONDS)
    except TimeoutError:
        raise Refusal("The system that runs the job does not answer. Try again in a moment.", "unavailable") from None


async def prospects_elsewhere(manager: "Manager", job: Job) -> list[str]:
    """What each outpost of the job's access point says of it."""
    if not job.cluster.may_travel:
        return []
    holders, draws = {attempt.worker for attempt in job.attempts}, draws_of(job.ad, time.time())
    names = [
        name
        for name, worker in manager.pool.dispatch.workers.items()
        if worker.is_outpost and worker.access_point == job.cluster.access_point and (name in holders or not holders)
    ]
    answers = await asyncio.gather(*(_ask(manager, name, job) for name in sorted(names)))
    lines = [line for lines in answers for line in lines]
    if lines and not holders and (limit := manager.pool.scheduler.state.limits.exhausted(draws)):
        return [f"It is sent nowhere else while the concurrency limit {limit} has too little left."]
    return lines


async def _ask(manager: "Manager", name: str, job: Job) -> list[str]:
    outpost = manager.pool.outposts.get(name)
    wanting = [outlet.name for outlet in outpost.wanting(job, time.time())] if outpost else []
    question = away.AskProspects(
        away.Offer(*offer_of(job, name, wanting)[1:]), job.attempts[0].id if job.attempts else 0
    )
    try:
        if (link := manager.workers.get(name)) is None:
            return []
        prospects = await asyncio.wait_for(link.ask(question), _ANSWER_SECONDS)
    except (Refusal, TimeoutError) as error:
        return [f"{name} did not say how the job fares elsewhere. {error}".strip()]
    return [f"{visit.outlet}: {' '.join(visit.lines)}" for visit in prospects.visits]
