"""Finding the jobs that a query names, and cutting their ads down to what it asks for."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from kuntur.classad import ClassAd, Expr, is_true, reads
from kuntur.classad.meter import METER
from kuntur.classad.wire import WireAd
from kuntur.job_terms import STATUS_COUNT
from kuntur.queue.attributes import Rejected
from kuntur.queue.job import Cluster, Job, decode_ad, encode_ad
from kuntur.queue.state import Queue

ACTING_COST = 100
SLICE_BYTES = 4 * 2**20
_FEW_JOBS = 5000
_BYTES_A_UNIT = 200
_EVALUATION_COST = 20
"""How many plain jobs can be passed over in the time that one takes to be opened and evaluated."""
_CLUSTER_COST = 40
_SLICE = 30_000
_MOST_PROJECTED = 2000

Verdicts = list[bool | None]
"""By JobStatus: what a constraint says of a cluster's jobs, or None if each must be asked."""
_ALL: Verdicts = [True] * STATUS_COUNT
_UNKNOWN: Verdicts = [None] * STATUS_COUNT


class Selector:
    """Jobs that one of `ids` or `owners` names, or all if both are empty, and that meet all the other terms."""

    def __init__(
        self,
        ids: Iterable[tuple[int, int]] = (),
        owners: Iterable[str] = (),
        constraint: Expr | None = None,
        only_owner: str = "",
        access_point: str = "*",
    ) -> None:
        self.procs: dict[int, set[int]] = {}
        """A negative proc stands for the whole cluster."""
        for cluster, proc in ids:
            self.procs.setdefault(cluster, set()).add(max(-1, proc))
        self.owners = frozenset(owners)
        self.constraint = constraint
        self.only_owner = only_owner
        self.access_point = access_point

    def named_procs(self, cluster: int, owner: str, access_point: str) -> set[int] | None:
        """The procs of this cluster that are named, or None if all are."""
        if self.access_point not in (access_point, "*") or self.only_owner not in (owner, ""):
            return set()
        if not (self.procs or self.owners) or owner in self.owners or owner.rpartition("@")[0] in self.owners:
            return None
        procs = self.procs.get(cluster, set())
        return None if -1 in procs else procs

    def admits(self, ad: ClassAd, now: float) -> bool:
        return self.constraint is None or is_true(self.constraint.evaluate(ad, now=now))


class Scan:
    """One slice of a walk through the queue in order of id. Afterwards, `cursor` says where the next one starts."""

    def __init__(
        self, queue: Queue, selector: Selector, cursor: list[int] | None, now: float, share: float = 1
    ) -> None:
        self._queue = queue
        self._selector = selector
        self._start = (cursor[0], cursor[-1]) if cursor else (0, 0)
        self._now = now
        self._budget = int(_SLICE * share)
        self._last_step = METER.end_of_slice()
        self._callers_last_step = 0
        self._callers_bytes = 0
        self.cursor: list[int] | None = None

    def runs(
        self,
        cost_of_each: int,
        cost_of_changed: int = _EVALUATION_COST,
        take_whole: Callable[[Cluster], bool] = lambda cluster: False,
    ) -> Iterator[tuple[Cluster, list[Job]]]:
        """The selected jobs, by cluster. The costs are those of the caller's work on a job, in jobs passed over.

        A cluster whose jobs are all selected is first offered to `take_whole`, and left out if that takes it.
        """
        selector, clusters = self._selector, self._queue.clusters
        ids = selector.procs if selector.procs and not selector.owners else clusters
        for id in sorted(id for id in ids if id >= self._start[0]):
            cluster = clusters.get(id)
            if cluster is None:
                continue
            named = selector.named_procs(id, cluster.owner, cluster.access_point)
            if named is None or named:
                first = self._start[1] if id == self._start[0] else 0
                if self._budget <= 0 or METER.steps > self._last_step:
                    self.cursor = [id, first]
                    return
                self._budget -= _CLUSTER_COST
                self._queue.note_changes()
                of_pristine, of_changed = self._verdicts(cluster)
                present = [verdict for verdict, count in zip(of_changed, cluster.counts, strict=True) if count]
                if present.count(False) == len(present):
                    continue
                if all(present) and named is None and not first and take_whole(cluster):
                    self._budget -= _CLUSTER_COST + len(cluster.shared) // _BYTES_A_UNIT
                    continue
                procs = _procs_from(cluster, named, first)
                costs = cost_of_each, max(cost_of_each, cost_of_changed)
                if jobs := self._select(cluster, procs, of_pristine, of_changed, *costs):
                    self._budget -= len(cluster.shared) // _BYTES_A_UNIT
                    self._callers_last_step = METER.end_of_slice()
                    yield cluster, jobs
                if self.cursor:
                    return

    def affords(self, job: Job, extra_bytes: int = 0) -> bool:
        """Ask before working on a job of a run. If its bytes or expressions end the slice, the next starts with it."""
        if self._callers_bytes > SLICE_BYTES or METER.steps > self._callers_last_step:
            self.cursor = [job.cluster.id, job.proc]
            return False
        self._callers_bytes += len(job.row) + extra_bytes
        return True

    def affordable(self, jobs: list[Job], extra_bytes: int = 0) -> Iterator[Job]:
        return takewhile(lambda job: self.affords(job, extra_bytes), jobs)

    def _select(
        self,
        cluster: Cluster,
        procs: Iterable[int],
        of_pristine: Verdicts,
        of_changed: Verdicts,
        cost: int,
        cost_of_changed: int,
    ) -> list[Job]:
        # However costly the verdicts were, a slice gets past one job.
        selector, now, budget, find = self._selector, self._now, max(1, self._budget), cluster.jobs.get
        selected = []
        for proc in procs:
            if budget <= 0:
                self.cursor = [cluster.id, proc]
                break
            job = find(proc)
            budget -= 1
            if job is None:
                continue
            verdict = (of_pristine if job.is_pristine else of_changed)[job.status]
            if verdict:
                budget -= cost if job.is_pristine else cost_of_changed + len(job.row) // _BYTES_A_UNIT
                selected.append(job)
            elif verdict is None:
                budget -= cost_of_changed + _EVALUATION_COST + len(job.row) // _BYTES_A_UNIT
                if selector.admits(job.ad, now):
                    selected.append(job)
                if METER.steps > self._last_step:
                    budget = 0
        self._budget = budget
        return selected

    def _verdicts(self, cluster: Cluster) -> tuple[Verdicts, Verdicts]:
        """On the cluster's unchanged jobs, and on the others."""
        selector = self._selector
        if selector.constraint is None:
            return _ALL, _ALL
        read = reads(cluster.ad, [selector.constraint])
        others = read.own - {"jobstatus"}
        if read.opaque or read.random or others & cluster.varying:
            return _UNKNOWN, _UNKNOWN
        verdicts: Verdicts
        if "jobstatus" in read.own:
            verdicts = [
                bool(count) and selector.admits(ClassAd({"JobStatus": status}, cluster.ad), self._now)
                for status, count in enumerate(cluster.counts)
            ]
        else:
            verdicts = [selector.admits(cluster.ad, self._now)] * STATUS_COUNT
        return verdicts, _UNKNOWN if others & cluster.changed else verdicts


def _procs_from(cluster: Cluster, named: set[int] | None, first: int) -> Iterable[int]:
    if named is None and len(cluster.jobs) > _FEW_JOBS:
        return range(max(first, next(iter(cluster.jobs))), next(reversed(cluster.jobs)) + 1)
    return sorted(proc for proc in (cluster.jobs if named is None else named) if proc >= first)


def project(ad: ClassAd, names: list[str] | None) -> WireAd:
    """The attributes that `names` asks for, and those that they read."""
    return _cut(ad.to_wire(), _wanted(ad, names))


def _wanted(ad: ClassAd, names: list[str] | None) -> frozenset[str] | None:
    if names is None:
        return None
    read = reads(ad, names)
    return None if read.opaque else read.own | {name.lower() for name in names}


def _cut(wire: WireAd, wanted: frozenset[str] | None) -> WireAd:
    return wire if wanted is None else {name: value for name, value in wire.items() if name.lower() in wanted}


class Projector:
    """`project` for the jobs of one cluster, which does the work on their shared ad once."""

    def __init__(self, cluster: Cluster, names: list[str] | None) -> None:
        if names is not None and len(names) > _MOST_PROJECTED:
            raise Rejected(f"A query may ask for up to {_MOST_PROJECTED} attributes by name.")
        self._cluster = cluster
        self._names = names
        self._wanted = _wanted(cluster.ad, names)
        self.shared = _cut(decode_ad(cluster.shared), self._wanted)
        if cluster.factory:
            self.shared |= _cut(cluster.factory.course.attributes, self._wanted)
        self.is_alike_if_pristine = self._wanted is not None and not self._wanted & cluster.varying
        self.is_alike = self.is_alike_if_pristine and cluster.changed.isdisjoint(self._wanted or ())

    @property
    def shared_bytes(self) -> int:
        """How much of the cluster's ad is repeated for each job."""
        return len(self._cluster.shared if self._wanted is None else encode_ad(self.shared))

    def job(self, job: Job) -> WireAd:
        if job.open_ad is None or self._wanted is None:
            return self(job.own())
        cut = job.open_ad.own_to_wire(self._wanted)
        return project(job.open_ad, self._names) if tuple in map(type, cut.values()) else self.shared | cut

    def __call__(self, own: WireAd) -> WireAd:
        cut = _cut(own, self._wanted)
        if self._wanted is not None and tuple in map(type, cut.values()):
            return project(ClassAd.from_wire(own, self._cluster.ad), self._names)
        return self.shared | cut
