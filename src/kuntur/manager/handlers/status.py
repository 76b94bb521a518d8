"""The ads that condor_status shows."""

import time
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from kuntur.classad import ClassAd, is_true
from kuntur.classad.meter import METER
from kuntur.classad.wire import WireAd
from kuntur.job_terms import ACTIVE, HELD, IDLE, REMOVED
from kuntur.manager.callers import expression_apart
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.jobs import AdPage
from kuntur.protocol.message import Caller
from kuntur.protocol.status import QueryStatus
from kuntur.queue.selection import project
from kuntur.version import CONDOR_PLATFORM, CONDOR_VERSION

_PAGE_ADS = 200


@handles(QueryStatus)
async def query_status(manager: Manager, caller: Caller, request: QueryStatus) -> AdPage:
    most = _PAGE_ADS * manager.engine.share_of_page(bool(request.cursor))
    constraint, now = await expression_apart(request.constraint), time.time()
    sources = _sources(manager, request, now)
    found: list[WireAd] = []
    first, skipped = (request.cursor[0], request.cursor[-1]) if request.cursor else (0, 0)
    seen, last_step = 0, METER.end_of_slice()
    for index in range(first, len(sources)):
        # A page ends between machines where it can, so that it shows each one as it was at one moment.
        if seen >= most:
            return AdPage(found[: request.limit], [index, 0])
        for number, ad in islice(enumerate(sources[index], 1), skipped if index == first else 0, None):
            seen += 1
            heard = ClassAd({"LastHeardFrom": int(now), "MyCurrentTime": int(now)}, ad)
            if constraint is None or is_true(constraint.evaluate(heard, now=now)):
                found.append(project(heard, request.projection))
            if METER.steps > last_step:
                return AdPage(found[: request.limit], [index, number])
    return AdPage(found[: request.limit])


def _sources(manager: Manager, request: QueryStatus, now: float) -> list[Iterable[ClassAd]]:
    scheduler = manager.pool.scheduler
    match request.kind:
        case "slot":
            return [scheduler.machines[name].ads() for name in sorted(scheduler.machines)]
        case "submitter":
            return [_submitter_ads(manager, now)]
        case "access_point":
            return [[_access_point_ad(manager, name)] for name in sorted(manager.post.links)]
        case "manager":
            return [[_manager_ad(manager)]]


def _submitter_ads(manager: Manager, now: float) -> list[ClassAd]:
    held: Counter[str] = Counter()
    for (_, owner, _), counts in manager.pool.queue.counts.items():
        held[owner] += counts[HELD]
    return [ClassAd({"HeldJobs": held[ad.string("Name")]}, ad) for ad in manager.pool.scheduler.submitter_ads(now)]


def _access_point_ad(manager: Manager, name: str) -> ClassAd:
    access_point, queue = manager.pool.access_points[name], manager.pool.queue
    counts = queue.count(name)
    return ClassAd(
        {
            "MyAddress": f"<{access_point.files_at}>",
            "CondorVersion": CONDOR_VERSION,
            "CondorPlatform": CONDOR_PLATFORM,
            "TotalJobAds": sum(counts),
            "TotalIdleJobs": counts[IDLE],
            "TotalRunningJobs": sum(counts[status] for status in ACTIVE),
            "TotalHeldJobs": counts[HELD],
            "TotalRemovedJobs": counts[REMOVED],
            "NumUsers": len({owner for (at, owner, _), row in queue.counts.items() if at == name and any(row)}),
        },
        access_point.rules.ad,
    )


def _manager_ad(manager: Manager) -> ClassAd:
    config, counts = manager.daemon.config, manager.pool.queue.count("*")
    host = config.string("FULL_HOSTNAME")
    return ClassAd(
        {
            "MyType": "Collector",
            "Name": config.string("COLLECTOR_NAME") or host,
            "Machine": host,
            "CondorVersion": CONDOR_VERSION,
            "CondorPlatform": CONDOR_PLATFORM,
            "DaemonStartTime": int(manager.started_at),
            "HostsTotal": len(manager.pool.scheduler.machines),
            "IdleJobs": counts[IDLE],
            "RunningJobs": sum(counts[status] for status in ACTIVE),
            "StoreFault": manager.engine.fault,
        }
    )
