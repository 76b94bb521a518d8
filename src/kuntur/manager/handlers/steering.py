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
from kuntur.queue.job import Cluster, Job, encode_ad
from kuntur.queue.selection import ACTING_COST, Scan

_LONGEST_REASON = 1000
_LOG_PATIENCE = 2.0


async def _each_job(
    manager: Manager,
    caller: Caller,
    selection: Selection,
    act: Callable[[Job, float], Fate],
    steer_factory: Callable[[Cluster, float], Fate] | None,
    *,
    has_factories_last: bool = False,
    trusts_all: bool = False,
    added_bytes: int = 0,
) -> Acted:
    """Factories come first, so that no job that they make meanwhile is missed, unless such jobs are to be spared."""

    def may_act(cluster: Cluster) -> bool:
        is_open = trusts_all and manager.pool.access_points[cluster.access_point].rules.all_users_trusted
        return is_open or has_charge_of(manager, caller, cluster)

    def each_factory() -> Counter[str]:
        if steer_factory is None:
            return Counter()
        now = time.time()
        clusters = manager.pool.factories.selected(selector, now)
        return Counter(steer_factory(cluster, now) if may_act(cluster) else "denied" for cluster in clusters)

    selector, cursor = await selector_of(manager, caller, selection), None
    manager.check_store()
    tally: Counter[str] = Counter()
    named = {(cluster, proc): "not_found" for cluster, proc in selection.ids if proc != WHOLE_CLUSTER}
    of_factories = Counter[str]() if has_factories_last else each_factory()
    while True:
        now, pool = time.time(), manager.pool
        scan = Scan(pool.queue, selector, cursor, now)
        for cluster, jobs in scan.runs(ACTING_COST):
            is_allowed = may_act(cluster)
            for job, status in zip(scan.affordable(jobs, added_bytes), [job.status for job in jobs], strict=False):
                # Acting on one job of a parallel cluster has acted on the rest.
                is_untouched = job.status == status and job.proc in cluster.jobs
                fate = "denied" if not is_allowed else act(job, now) if is_untouched else "done"
                tally[fate] += 1
                if (cluster.id, job.proc) in named:
                    named[cluster.id, job.proc] = fate
        if scan.cursor is None and has_factories_last:
            of_factories = each_factory()
        await manager.breathe()
        if (cursor := scan.cursor) is None:
            counts = {fate: of_factories[fate] for fate in ("done", "denied")} | tally
            return Acted(**counts, failures=[(*id, fate) for id, fate in named.items() if fate != "done"])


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

    def steer_factory(cluster: Cluster, now: float) -> Fate:
        factories = manager.pool.factories
        match request.action:
            case "hold":
                return factories.pause(cluster, reason("condor_hold"), now)
            case "release":
                return factories.resume(cluster, reason("condor_release"), now)
            case "remove" | "force_remove":
                return factories.remove(cluster, now)
        return "wrong_status"

    is_release = request.action == "release"
    tally = await _each_job(
        manager, caller, request.selection, act, steer_factory, has_factories_last=is_release, trusts_all=True
    )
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

    def judge_factory(cluster: Cluster, now: float) -> Fate:
        return judge(manager.pool.factories.next_job(cluster), now)

    def edit_factory(cluster: Cluster, now: float) -> Fate:
        judge_factory(cluster, now)
        return manager.pool.factories.edit(cluster, request.attributes)

    # All are judged first, so that a refused edit changes no job.
    each_job = partial(_each_job, manager, caller, request.selection, added_bytes=len(encode_ad(request.attributes)))
    tally = await each_job(judge, judge_factory if request.attributes else None)
    return tally if request.dry_run else await each_job(edit, edit_factory if request.attributes else None)
