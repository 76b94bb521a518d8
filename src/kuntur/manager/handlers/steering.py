"""Holding, releasing, removing, vacating, suspending and editing jobs."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from kuntur.classad.wire import WireAd
from kuntur.manager.callers import has_charge_of, is_super_user, parse_ahead, selector_of
from kuntur.manager.manager import Manager, handles
from kuntur.pool.actions import Fate
from kuntur.protocol.jobs import WHOLE_CLUSTER, Acted, ActOnJobs, EditJobs, Selection
from kuntur.protocol.message import Caller
from kuntur.queue import codes
from kuntur.queue.attributes import check_names, check_values
from kuntur.queue.job import Job, encode_ad
from kuntur.queue.selection import ACTING_COST, Scan

_LONGEST_REASON = 1000
_LOG_PATIENCE = 2.0


async def _each_job(
    manager: Manager,
    caller: Caller,
    selection: Selection,
    act: Callable[[Job, float], Fate],
    trusts_all: bool = False,
    added_bytes: int = 0,
) -> Acted:
    selector, cursor = await selector_of(manager, caller, selection), None
    manager.check_store()
    tally: Counter[str] = Counter()
    named = {(cluster, proc): "not_found" for cluster, proc in selection.ids if proc != WHOLE_CLUSTER}
    while True:
        now, pool = time.time(), manager.pool
        scan = Scan(pool.queue, selector, cursor, now)
        for cluster, jobs in scan.runs(ACTING_COST):
            is_open = trusts_all and pool.access_points[cluster.access_point].rules.all_users_trusted
            is_allowed = is_open or has_charge_of(manager, caller, cluster)
            for job, status in zip(scan.affordable(jobs, added_bytes), [job.status for job in jobs], strict=False):
                # Acting on one job of a parallel cluster has acted on the rest.
                is_untouched = job.status == status and job.proc in cluster.jobs
                fate = "denied" if not is_allowed else act(job, now) if is_untouched else "done"
                tally[fate] += 1
                if (cluster.id, job.proc) in named:
                    named[cluster.id, job.proc] = fate
        await manager.breathe()
        if (cursor := scan.cursor) is None:
            return Acted(**tally, failures=[(*id, fate) for id, fate in named.items() if fate != "done"])


@handles(ActOnJobs)
async def act_on_jobs(manager: Manager, caller: Caller, request: ActOnJobs) -> Acted:
    def reason(command: str) -> str:
        return f"{request.reason.replace(chr(0), '')[:_LONGEST_REASON] or f'via {command}'} (by user {caller.name})"

    def act(job: Job, now: float) -> Fate:
        actions = manager.pool.actions
        match request.action:
            case "hold":
                return actions.hold(job, reason("condor_hold"), codes.USER_REQUEST, request.subcode, now)
            case "release":
                return actions.release(job, reason("condor_release"), now)
            case "remove":
                return actions.remove(job, reason("condor_rm"), now)
            case "force_remove":
                return actions.force_remove(job, now)
            case "vacate":
                return actions.vacate(job, "vacate", reason("condor_vacate_job"), codes.USER_VACATE)
            case "vacate_fast":
                return actions.vacate(job, "kill", reason("condor_vacate_job"), codes.USER_VACATE)
            case "suspend" | "continue":
                return actions.pause(job, request.action == "suspend")

    tally = await _each_job(manager, caller, request.selection, act, trusts_all=True)
    await manager.post.written(manager.post.owed_to(caller.user), _LOG_PATIENCE)
    return tally


@handles(EditJobs)
async def edit_jobs(manager: Manager, caller: Caller, request: EditJobs) -> Acted:
    check_names(request.attributes)
    await parse_ahead([request.attributes])
    manager.check_store()
    check_values(request.attributes)

    def judged(job: Job, now: float) -> WireAd:
        access_point, attributes = manager.pool.access_points[job.cluster.access_point], request.attributes
        if request.priority_change:
            attributes = attributes | {"JobPrio": max(-(2**31), min(2**31 - 1, job.priority + request.priority_change))}
        access_point.rules.check_edit(job, attributes, is_super_user(caller, access_point), now)
        return attributes

    def judge(job: Job, now: float) -> Fate:
        judged(job, now)
        return "done"

    def edit(job: Job, now: float) -> Fate:
        return manager.pool.actions.edit(job, judged(job, now), caller.name, now)

    # All are judged first, so that a refused edit changes no job.
    each_job = partial(_each_job, manager, caller, request.selection, added_bytes=len(encode_ad(request.attributes)))
    tally = await each_job(judge)
    return tally if request.dry_run else await each_job(edit)
