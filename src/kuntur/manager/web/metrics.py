"""The pool's figures for Prometheus. No label names a job or a machine, and those that name people are capped."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4 as CONTENT_TYPE
from prometheus_client.registry import Collector

from kuntur.manager.manager import Manager
from kuntur.manager.web.census import MACHINE_STATES, Census, Share
from kuntur.manager.web.observer import Observer
from kuntur.manager.web.viewers import Viewer
from kuntur.protocol.usage import QueryUsage, Usage
from kuntur.version import VERSION

__all__ = ["CONTENT_TYPE", "scrape"]

OTHERS = "(others)"
_RESOURCES = (("Cpus", "cores", 1), ("Memory", "memory_bytes", 2**20), ("GPUs", "gpus", 1))
_USAGE = (
    ("runs", "Runs that have ended, however they did.", 1),
    ("claimed_core_seconds", "Core time that ended runs claimed.", 3600),
    ("used_cpu_seconds", "CPU time that ended runs used.", 3600),
    ("claimed_gpu_seconds", "GPU time that ended runs claimed.", 3600),
    ("lost_core_seconds", "Core time of runs that were evicted or failed to finish.", 3600),
)
"""In the order of a row of `Usage`."""


@dataclass(eq=False)
class _Taken(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def scrape(manager: Manager, observer: Observer, viewer: Viewer) -> bytes:
    usage = await observer.usage.get(lambda: viewer.ask(QueryUsage(["day"], "0000-01-01", "9999-12-31")))
    census, most = await observer.census(), max(0, manager.daemon.config.integer("METRICS_MAX_NAMES"))
    metrics = [
        *_of_manager(manager),
        *_of_pool(census),
        *share_metrics("submitter", census.submitters, most),
        *share_metrics("group", census.groups, most),
        *_of_usage(usage),
    ]
    return await asyncio.to_thread(_exposed, metrics)


def _exposed(metrics: list[Metric]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Taken(metrics))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _gauge(name: str, help: str, value: float) -> Metric:
    return GaugeMetricFamily(f"kuntur_{name}", help, value)


def _gauges(name: str, help: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"kuntur_{name}", help, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family


def _of_manager(manager: Manager) -> Iterator[Metric]:
    connected = len(manager.post.links)
    access_points = {"connected": connected, "away": len(manager.pool.access_points) - connected}
    yield _gauges("build_info", "The manager's version.", "version", {VERSION: 1})
    yield _gauges("access_points", "Access points that have ever joined.", "state", access_points)
    yield _gauge("store_writable", "1, unless the store is full and changes are refused.", not manager.engine.fault)
    yield _gauge("outbox_parcels", "Batches of events that access points have yet to log.", len(manager.post.pending))
    if (free := manager.store.free_bytes()) is not None:
        yield _gauge("store_free_bytes", "Free space on the disk of an SQLite store.", free)


def _of_pool(census: Census) -> Iterator[Metric]:
    yield _gauges("jobs", "Jobs in the queue.", "state", census.jobs)
    yield _gauges("machines", "Workers.", "state", {state: census.machines_by_state[state] for state in MACHINE_STATES})
    for resource, name, unit in _RESOURCES:
        yield _gauge(name, f"{resource} of the workers in the pool.", census.whole.total[resource] * unit)
        yield _gauge(f"claimed_{name}", f"{resource} that jobs have claimed.", census.whole.claimed[resource] * unit)


def share_metrics(kind: str, shares: list[Share], most: int) -> Iterator[Metric]:
    for name, help, field in (
        ("used_weight", f"Slot weight that a {kind} has in use.", "used"),
        ("entitled_weight", f"Slot weight that a {kind} is entitled to.", "entitled"),
        ("idle_jobs", f"Jobs of a {kind} that wait for a slot.", "idle_jobs"),
    ):
        values = {share.name: getattr(share, field) for share in shares[:most]}
        if shares[most:]:
            values[OTHERS] = sum(getattr(share, field) for share in shares[most:])
        yield _gauges(f"{kind}_{name}", help, kind, values)


def _of_usage(usage: Usage) -> Iterator[Metric]:
    figures = [row[1:] for row in usage.rows]
    for column, (name, help, unit) in enumerate(_USAGE):
        yield CounterMetricFamily(f"kuntur_{name}", help, sum(row[column] for row in figures) * unit)
