"""Reserving a cluster id, and submitting its jobs."""

import time

from kuntur.classad.meter import METER
from kuntur.job_terms import GRID_UNIVERSE, IDLE
from kuntur.manager.authority import KnownCaller
from kuntur.manager.callers import access_point_named, parse_ahead
from kuntur.manager.manager import Manager, handles
from kuntur.pool.access_points import AccessPoint
from kuntur.protocol.jobs import ReserveCluster, Reserved, Submit, Submitted
from kuntur.protocol.message import Caller, Refusal
from kuntur.protocol.supervision import GridJobsWait
from kuntur.queue.admission import Submitter
from kuntur.queue.attributes import OF_A_PROXY, OF_A_TOKEN

_SLICE, _SLICE_UNDER_RULES = 2000, 20
_LOG_PATIENCE = 30.0


def _open_access_point(manager: Manager, caller: Caller, name: str = "") -> AccessPoint:
    if manager.daemon.is_shared and caller.name == "root":
        raise Refusal("A shared pool does not run root's jobs. Submit them as an ordinary user.", "denied")
    free, reserved_mb = manager.store.free_bytes(), manager.daemon.config.integer("STORE_RESERVED_MB")
    if free is not None and (free_mb := free >> 20) < reserved_mb:
        raise Refusal(
            f"The disk that holds the queue is full, so it takes no new jobs: {free_mb} MB is free, and "
            f"STORE_RESERVED_MB keeps {reserved_mb} for those that it has. "
            "Ask the administrator to free space in SPOOL.",
            "full",
        )
    access_point = access_point_named(manager, caller, name)
    if caller.user.rpartition("@")[2].lower() != access_point.domain.lower():
        raise Refusal(
            f"{access_point.name} takes jobs from users of {access_point.domain}, and you are {caller.user}.", "denied"
        )
    if access_point.fault:
        raise Refusal(f"{access_point.name} takes no jobs until its config is mended: {access_point.fault}")
    return access_point


@handles(ReserveCluster)
async def reserve(manager: Manager, caller: Caller, request: ReserveCluster) -> Reserved:
    access_point = _open_access_point(manager, caller, request.access_point)
    return Reserved(manager.pool.admission.reserve(caller.user, access_point.name, time.time()))


@handles(Submit)
async def submit(manager: Manager, caller: Caller, request: Submit) -> Submitted:
    await parse_ahead([request.ad, *request.procs])
    manager.check_store()
    reserved = manager.pool.admission.reserved
    if request.cluster not in reserved:
        return await _repeated(manager, caller, request)
    clusters = [*request.together_with, request.cluster]
    if any(cluster not in reserved or reserved[cluster].owner != caller.user for cluster in clusters):
        raise _not_reserved(request.cluster)
    access_point = _open_access_point(manager, caller, reserved[request.cluster].access_point)
    await _stage(manager, access_point, _submitter(manager, caller), request)
    staged = manager.pool.admission.staged[request.cluster]
    reply = Submitted(staged.cluster.size, list(staged.warnings))
    staged.is_complete = request.is_last
    if request.is_last and request.is_released:
        serials = manager.pool.queue_clusters(clusters, time.time())
        reply.warnings += _hopeless(manager, clusters)
        _summon_routers(manager, clusters)
        await manager.engine.committed()
        reply.warnings += await manager.post.written(sorted(serials), _LOG_PATIENCE)
    return reply


def _submitter(manager: Manager, caller: Caller) -> Submitter:
    """Nobody verifies the proxy that a job carries, so a pool that maps certificates takes no subject from it."""
    proof = caller.party.proof if isinstance(caller, KnownCaller) else ()
    return Submitter(proof, OF_A_TOKEN | OF_A_PROXY if manager.authority.outsiders.map.is_set else OF_A_TOKEN)


async def _stage(manager: Manager, access_point: AccessPoint, submitter: Submitter, request: Submit) -> None:
    rules, procs = access_point.rules, request.procs
    if request.first == 0:
        host = f"<{access_point.files_at}>"
        manager.pool.admission.begin(request.cluster, request.ad, rules, host, time.time(), submitter)
    step, done = _SLICE_UNDER_RULES if rules.judges_submissions else _SLICE, 0
    while True:
        part, add = procs[done : done + step], manager.pool.admission.add
        staged = add(request.cluster, request.first + done, part, rules, time.time(), METER.end_of_slice())
        if (done := staged.cluster.size - request.first) == len(procs):
            return
        await manager.breathe()


def _summon_routers(manager: Manager, clusters: list[int]) -> None:
    for cluster in map(manager.pool.queue.clusters.get, clusters):
        if cluster and cluster.universe == GRID_UNIVERSE and (link := manager.post.links.get(cluster.access_point)):
            link.send(GridJobsWait())


def _hopeless(manager: Manager, clusters: list[int]) -> list[str]:
    pool = manager.pool
    firsts = [pool.queue.find(cluster, 0) for cluster in clusters[-10:]]
    waiting = [job for job in firsts if job and job.status == IDLE and job.cluster.takes_slots]
    return [warning for job in waiting if (warning := pool.scheduler.could_ever_run(job, time.time()))]


async def _repeated(manager: Manager, caller: Caller, request: Submit) -> Submitted:
    """The answer to this submission was lost on its way, and the client asks again."""
    await manager.breathe()
    row = (await manager.store.read(lambda reader: reader.clusters([request.cluster]))).get(request.cluster)
    if row is None or row.owner != caller.user or not row.size:
        raise _not_reserved(request.cluster)
    return Submitted(row.size, await manager.post.written(manager.post.owed_to(caller.user), _LOG_PATIENCE))


def _not_reserved(cluster: int) -> Refusal:
    return Refusal(f"Cluster {cluster} is not reserved for you, or its reservation is over a day old.", "not_found")
