"""Reading the queue. Each answer is one slice of a scan, so a long queue delays nobody else."""

import asyncio
import time

from kuntur.classad.wire import WireAd
from kuntur.job_terms import IDLE, SCHEDULER_UNIVERSE, STATUS_COUNT
from kuntur.manager.callers import access_point_named, is_super_user, selector_of
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.jobs import (
    AdPage,
    AwaitChange,
    AwaitJobs,
    Changed,
    Counts,
    DescribeQueue,
    JobGroup,
    QueryJobs,
    QueueFacts,
    SummariseJobs,
    Summary,
)
from kuntur.protocol.message import Caller
from kuntur.queue import selection
from kuntur.queue.factory import UNMADE
from kuntur.queue.job import Cluster, Job, encode_ad
from kuntur.queue.selection import SLICE_BYTES, Projector, Scan

_PROJECTING_COST = 15
_WHOLE_AD_COST = 100
_LONGEST_WAIT = 20.0
_WAIT_BETWEEN_COUNTS = 0.01


async def _scan(manager: Manager, caller: Caller, request: QueryJobs | SummariseJobs) -> Scan:
    selector = await selector_of(manager, caller, request.selection)
    share = manager.engine.share_of_page(bool(request.cursor))
    return Scan(manager.pool.queue, selector, request.cursor, time.time(), share)


@handles(QueryJobs)
async def query_jobs(manager: Manager, caller: Caller, request: QueryJobs) -> AdPage:
    if request.of_factories:
        return await _factories(manager, caller, request)
    scan = await _scan(manager, caller, request)
    names = request.projection
    ads: list[WireAd] = []
    for cluster, jobs in scan.runs(_WHOLE_AD_COST if names is None else _PROJECTING_COST):
        project = Projector(cluster, names)
        ads += [project.job(job) for job in scan.affordable(jobs, project.shared_bytes)]
    return AdPage(ads[: request.limit], scan.cursor)


async def _factories(manager: Manager, caller: Caller, request: QueryJobs) -> AdPage:
    selector, first = await selector_of(manager, caller, request.selection), request.cursor[0] if request.cursor else 0
    factories, size = manager.pool.factories, 0
    ads: list[WireAd] = []
    for cluster in sorted(factories.selected(selector, time.time()), key=lambda cluster: cluster.id):
        if cluster.id >= first and len(ads) != request.limit:
            if size > SLICE_BYTES:
                return AdPage(ads, [cluster.id])
            ads.append(selection.project(factories.ad_of(cluster), request.projection))
            size += len(encode_ad(ads[-1]))
    return AdPage(ads)


@handles(SummariseJobs)
async def summarise_jobs(manager: Manager, caller: Caller, request: SummariseJobs) -> Summary:
    scan = await _scan(manager, caller, request)
    groups: list[JobGroup] = []

    def count_whole(cluster: Cluster) -> bool:
        project, procs = Projector(cluster, request.projection), cluster.jobs
        if project.is_alike:
            groups.append(
                JobGroup(cluster.id, project.shared, next(iter(procs)), next(reversed(procs)), cluster.counts[:])
            )
        return project.is_alike

    for cluster, jobs in scan.runs(1, _PROJECTING_COST, count_whole):
        groups += _groups(scan, cluster, jobs, request.projection)
    return Summary(groups, scan.cursor)


def _groups(scan: Scan, cluster: Cluster, jobs: list[Job], names: list[str]) -> list[JobGroup]:
    project = Projector(cluster, names)
    groups: dict[object, JobGroup] = {}

    def group_of(ad: WireAd, first: int) -> JobGroup:
        return groups.setdefault(frozenset(ad.items()), JobGroup(cluster.id, ad, first, first, [0] * STATUS_COUNT))

    of_alike, shared_bytes = None, project.shared_bytes
    for job in jobs:
        if project.is_alike or (job.is_pristine and project.is_alike_if_pristine):
            group = of_alike = of_alike or group_of(project.shared, job.proc)
        elif scan.affords(job, shared_bytes):
            group = group_of(project.job(job), job.proc)
        else:
            break
        group.last = job.proc
        group.counts[job.status] += 1
    return list(groups.values())


@handles(DescribeQueue)
async def describe_queue(manager: Manager, caller: Caller, request: DescribeQueue) -> QueueFacts:
    at, queue = access_point_named(manager, caller, request.access_point), manager.pool.queue
    counts = [queue.count(at.name, owner, but_universe=SCHEDULER_UNIVERSE) for owner in (caller.user, None)]
    return QueueFacts(at.name, at.files_at, caller.user, is_super_user(caller, at), *counts)


def _counts_with_unmade(manager: Manager, cluster: Cluster) -> list[int]:
    if not (cluster.factory and cluster.factory.unmade):
        return cluster.counts
    counts = cluster.counts[:]
    counts[UNMADE] = len(cluster.factory.unmade)
    # Between one job's end and the making of the next, the cluster must not look stuck.
    if not counts[IDLE] and manager.pool.factories.may_make_more_now(cluster):
        counts[UNMADE] -= 1
        counts[IDLE] += 1
    return counts


@handles(AwaitJobs)
async def await_jobs(manager: Manager, caller: Caller, request: AwaitJobs) -> Counts:
    awaited = manager.pool.queue.clusters.keys() & request.clusters

    def count() -> list[int]:
        clusters = manager.pool.queue.clusters
        rows = [_counts_with_unmade(manager, clusters[id]) for id in awaited if id in clusters]
        return [sum(row[status] for row in rows) for status in range(STATUS_COUNT)]

    deadline = time.monotonic() + min(_LONGEST_WAIT, request.seconds)
    while (counts := count()) == request.counts and (left := deadline - time.monotonic()) > 0:
        await manager.engine.next_change(left)
        if count() == request.counts:
            await asyncio.sleep(_WAIT_BETWEEN_COUNTS)
    if not any(counts):
        # Whoever waited for these jobs may read their logs next.
        await manager.engine.committed()
        await manager.post.written(manager.post.owed_to(caller.user), 1.0)
    return Counts(counts)


@handles(AwaitChange)
async def await_change(manager: Manager, caller: Caller, request: AwaitChange) -> Changed:
    if request.mark == manager.engine.mark:
        await manager.engine.next_change(_LONGEST_WAIT)
    return Changed(manager.engine.mark)
