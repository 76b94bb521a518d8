"""Reading the jobs that have left the queue."""

import time
from collections.abc import Iterator

from kuntur.classad import ClassAd, is_true
from kuntur.classad.meter import METER
from kuntur.classad.wire import WireAd
from kuntur.manager.callers import expression_apart, selector_of
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.jobs import AdPage, QueryHistory
from kuntur.protocol.message import Caller
from kuntur.queue.job import Cluster, decode_ad, encode_ad
from kuntur.queue.selection import SLICE_BYTES, Projector, Selector
from kuntur.store.hints import hints_in
from kuntur.store.reader import HistoryPage, Reader

_PAGE_ROWS = 200


@handles(QueryHistory)
async def query_history(manager: Manager, caller: Caller, request: QueryHistory) -> AdPage:
    count = int(_PAGE_ROWS * manager.engine.share_of_page(bool(request.cursor)))
    selector, since = await selector_of(manager, caller, request.selection), await expression_apart(request.since)
    # The scan must pass the job that `since` names, whoever it belongs to.
    narrowing = selector if since is None else Selector()
    hints = hints_in(narrowing.constraint, time.time())

    def read(reader: Reader) -> tuple[tuple[int, int], HistoryPage]:
        span = (request.cursor[0], request.cursor[-1]) if request.cursor else reader.span(hints)
        return span, reader.history(narrowing, hints, span, request.forwards, count)

    def rest_after(serial: int) -> list[int]:
        return [serial + 1, last] if request.forwards else [first, serial - 1]

    (first, last), page = await manager.store.read(read)
    now, last_step = time.time(), METER.end_of_slice()
    ads: list[WireAd] = []
    size = 0
    for serial, cluster, project, proc, own in _jobs(page, request.projection):
        named = selector.named_procs(cluster.id, cluster.owner, cluster.access_point)
        ad = ClassAd.from_wire(own, cluster.ad) if since is not None or selector.constraint is not None else cluster.ad
        if len(ads) == request.limit or (since is not None and is_true(since.evaluate(ad, now=now))):
            return AdPage(ads)
        if (named is None or proc in named) and selector.admits(ad, now):
            ads.append(project(own))
            size += len(encode_ad(ads[-1]))
        if METER.steps > last_step or size > SLICE_BYTES:
            return AdPage(ads, rest_after(serial))
    return AdPage(ads, rest_after(page.rows[-1][0]) if len(page.rows) == count else None)


def _jobs(page: HistoryPage, names: list[str] | None) -> Iterator[tuple[int, Cluster, Projector, int, WireAd]]:
    opened: dict[int, tuple[Cluster, Projector]] = {}
    for serial, id, proc, own in page.rows:
        # A cluster is missing if it was pruned between the two reads.
        if id not in opened and (row := page.clusters.get(id)):
            cluster = Cluster(id, row.owner, row.access_point, row.ad)
            opened[id] = cluster, Projector(cluster, names)
        if id in opened:
            yield serial, *opened[id], proc, decode_ad(own)
