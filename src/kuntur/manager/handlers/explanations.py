"""`kuntur why`."""

import re
import time
from functools import partial
from itertools import islice

from kuntur.classad import ClassAd
from kuntur.job_terms import GRID_UNIVERSE, HELD, IDLE, PARALLEL_UNIVERSE, SCHEDULER_UNIVERSE
from kuntur.manager.handlers.history import query_history
from kuntur.manager.inquiries import inquire
from kuntur.manager.manager import Manager, handles
from kuntur.manager.outpost_links import prospects_elsewhere, runner_of
from kuntur.protocol.jobs import WHOLE_CLUSTER, AdPage, QueryHistory, Selection
from kuntur.protocol.message import Caller, Refusal
from kuntur.protocol.sharing import ExplainJob, ExplainMachine, Explanation
from kuntur.queue import timeline
from kuntur.queue.factory import LIMIT, MAX_IDLE, PAUSE_REASON, PAUSED
from kuntur.queue.job import Attempt, Job
from kuntur.scheduler.why.answer import Answer, counted, span
from kuntur.scheduler.why.idle import why_idle
from kuntur.scheduler.why.machine import slots_named, why_empty
from kuntur.scheduler.why.story import STATUS_NAMES, what_befell

_JOBS_SEARCHED = 10_000


@handles(ExplainJob)
async def explain_job(manager: Manager, caller: Caller, request: ExplainJob) -> Explanation:
    job = _queued(manager, request)
    if not job and (unmade := _why_unmade(manager, request)):
        return unmade
    ad = job.ad if job else await _from_history(manager, caller, request)
    status = job.status if job else ad.integer("JobStatus")
    id = f"{request.cluster}.{ad.integer('ProcId')}"
    if job and status == IDLE:
        answer = await _why_idle(manager, job)
        answer.lines += (elsewhere := await prospects_elsewhere(manager, job))
        if answer.cause == "no_machines" and elsewhere:
            # A pool that sends its jobs elsewhere may be meant to have none.
            answer.remedy = ""
        elif answer.cause == "no_machines" and not manager.daemon.is_shared:
            answer.remedy = "Start a worker. On a cluster's login node, 'kuntur pilots' gets some from Slurm."
    else:
        answer = what_befell(ClassAd({"JobStatus": status}, ad), id)
        if job and (unheard := [each for each in job.attempts if each.worker not in manager.pool.dispatch.workers]):
            answer.cause = "disconnected"
            answer.lines.insert(1, _unheard_of(job, unheard[0]))
            answer.remedy = (
                f"Wait: if it is not back within the lease of {span(unheard[0].lease)}, the run is given up."
                if unheard[0].lease
                else "Wait: the run counts until the other system confirms its end."
            )
        elif job and job.attempts and job.attempts[0].away:
            answer.lines += await prospects_elsewhere(manager, job)
    return _explanation(f"Job {id}", STATUS_NAMES[status], answer, timeline.entries(ad))


def _unheard_of(job: Job, attempt: Attempt) -> str:
    line = f"{runner_of(job, attempt)} is not connected, so nothing is known of the job for now."
    return f"{line} 'kuntur status' on {job.cluster.access_point} says why." if attempt.away else line


def _queued(manager: Manager, request: ExplainJob) -> Job | None:
    cluster = manager.pool.queue.clusters.get(request.cluster)
    if cluster is None or request.proc != WHOLE_CLUSTER:
        return cluster.jobs.get(request.proc) if cluster else None
    jobs = list(islice(cluster.jobs.values(), _JOBS_SEARCHED))
    return next((job for job in jobs if job.status in (IDLE, HELD)), jobs[0] if jobs else None)


def _why_unmade(manager: Manager, request: ExplainJob) -> Explanation | None:
    cluster = manager.pool.queue.clusters.get(request.cluster)
    if not (cluster and cluster.factory):
        return None
    ad, first = cluster.ad, cluster.size - len(cluster.factory.unmade)
    proc = first if request.proc == WHOLE_CLUSTER else request.proc
    if not first <= proc < cluster.size:
        return None
    lines = [f"It has not materialised: {first} of its cluster's {cluster.size} jobs have."]
    if ad.integer(PAUSED):
        lines.append(f"Its cluster is paused: {ad.string(PAUSE_REASON, f'{PAUSED} is set.')}")
        remedy = f"Run condor_release {cluster.id}."
    else:
        limits, held = [], cluster.counts[HELD]
        if 0 < (most := ad.integer(LIMIT)) < cluster.size:
            lines.append(f"max_materialize allows {most} in the queue, which has {len(cluster.jobs)}.")
            limits.append(LIMIT)
        if (most_idle := ad.integer(MAX_IDLE, -1)) >= 0:
            lines.append(f"max_idle allows {most_idle} idle or held: {cluster.counts[IDLE]} are idle, and {held} held.")
            limits.append(MAX_IDLE)
        remedy = f"Release the held jobs with condor_release {cluster.id}" if held else "Wait"
        remedy += f", or raise {' or '.join(limits)} with condor_qedit {cluster.id}." if limits else "."
    return _explanation(f"Job {cluster.id}.{proc}", "not materialised", Answer("window", lines, remedy), [])


async def _from_history(manager: Manager, caller: Caller, request: ExplainJob) -> ClassAd:
    await manager.engine.committed()
    selection = Selection(ids=[(request.cluster, request.proc)], access_point="*")
    page = await query_history(manager, caller, QueryHistory(selection, limit=1))
    if not (isinstance(page, AdPage) and page.ads):
        id = f"{request.cluster}" + f".{request.proc}" * (request.proc != WHOLE_CLUSTER)
        raise Refusal(f"Job {id} is in neither the queue nor the history. condor_q lists your jobs.", "not_found")
    return ClassAd.from_wire(page.ads[0])


async def _why_idle(manager: Manager, job: Job) -> Answer:
    if job.attempts and job.attempts[0].away:
        return Answer("sent", [f"It is bound for {job.attempts[0].slot_name}, and has not started there yet."])
    if job.attempts:
        line = f"It has been sent to {job.attempts[0].slot_name}, and starts as soon as the worker is ready."
        return Answer("sent", [line])
    if job.cluster.universe == GRID_UNIVERSE:
        line = f"It takes no slot here, and waits for the router on {job.cluster.access_point} to send it on."
        return Answer("router", [line], "Run 'kuntur status' there, and read its log.")
    if not job.cluster.takes_slots:
        kind = "SCHEDULER" if job.cluster.universe == SCHEDULER_UNIVERSE else "LOCAL"
        line = f"It takes no slot, and runs on {job.cluster.access_point} once that is up and lets it."
        return Answer("access_point", [line], f"Check its requirements, and the knob START_{kind}_UNIVERSE.")
    if job.cluster.universe == PARALLEL_UNIVERSE and any(each.status != IDLE for each in job.cluster.jobs.values()):
        line = "The jobs of a parallel cluster start together, and not all of them are idle."
        return Answer("fellows", [line], f"Run condor_release {job.cluster.id}.")
    return await inquire(partial(why_idle, manager.pool.scheduler.state, job))


@handles(ExplainMachine)
async def explain_machine(manager: Manager, caller: Caller, request: ExplainMachine) -> Explanation:
    state = manager.pool.scheduler.state
    berths = slots_named(state, request.name)
    if not berths:
        return _explanation(request.name, "not connected", await _why_absent(manager, request.name), [])
    answer = await inquire(partial(why_empty, state, berths))
    used = "full" if answer.cause == "full" else "partly in use" if answer.facts["jobs"] else "empty"
    return _explanation(request.name, used, answer, [])


async def _why_absent(manager: Manager, name: str) -> Answer:
    await manager.engine.committed()
    absent = await manager.store.read(lambda reader: reader.absent_machines())
    wanted = re.sub(r"^slot[0-9_]+@", "", name.lower())
    found = [
        worker
        for worker in absent
        if any(f"{part}.".startswith(f"{wanted}.") for part in (worker.lower(), worker.lower().rpartition("@")[2]))
    ]
    if not found:
        raise Refusal(f"No machine or slot named {name!r} is in the pool. condor_status lists them.", "not_found")
    worker = max(found, key=absent.__getitem__)
    lines = [f"{worker} has been away for {span(max(time.time() - absent[worker], 0))}."]
    if jobs := sum(run.attempt.worker == worker for run in manager.pool.dispatch.runs.values()):
        lines.append(f"It still has the lease of {counted(jobs, 'job')}.")
    remedy = "Run 'kuntur status' on it, which says why it does not join."
    return Answer("disconnected", lines, remedy, {"jobs": jobs, "last_seen": absent[worker]})


def _explanation(subject: str, state: str, answer: Answer, entries: list[tuple[int, str]]) -> Explanation:
    return Explanation(subject, state, answer.cause, answer.lines, answer.remedy, entries, answer.facts)
