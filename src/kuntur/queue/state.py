"""The queue itself: its jobs, and the record of what has changed since the last commit."""

from collections import defaultdict
from collections.abc import Callable

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.eventlog.event import Event
from kuntur.job_terms import STATUS_COUNT
from kuntur.queue.changes import Changes, Snapshot
from kuntur.queue.factory import RECORD_KIND, UNMADE, Course, Factory
from kuntur.queue.job import Attempt, Cluster, Job, decode_ad, encode_ad
from kuntur.queue.mail import Mailroom
from kuntur.queue.outbox import SITE, Departures, LogEvents
from kuntur.queue.recurring import Recurring

_PARCEL_EVENTS = 2000
_PARCEL_ADS = 200
_PARCEL_BYTES = 2**20
_PATH_MAX = 4096
SERIALS_A_SECOND = 1_000_000


class Queue:
    def __init__(self, snapshot: Snapshot, now: float, before_change: Callable[[Job], None]) -> None:
        self.clusters: dict[int, Cluster] = {}
        self.counts: dict[tuple[str, str, int], list[int]] = defaultdict(lambda: [0] * STATUS_COUNT)
        """Jobs by access point, owner and universe, then by status."""
        self.factories: dict[Cluster, Factory] = {}
        """A cluster that has one stays in the queue even when it has no job."""
        self.after_factory_job_left: Callable[[Cluster, float], None] = lambda cluster, now: None
        self.changes = Changes()
        self.touched: dict[Job, None] = {}
        """Jobs that have changed since their policy was last applied."""
        self.unstored_attempts: dict[int, Attempt] = {}
        self.next_cluster = snapshot.next_cluster
        # Starting from the clock keeps serials rising even after an old backup is restored.
        self._next_serial = max(snapshot.next_serial, int(now * SERIALS_A_SECOND))
        self.mailroom = Mailroom(self.take_serial)
        self.has_site_log: Callable[[str], bool] = lambda access_point: False
        self._before_change = before_change
        self._unstored: dict[Job, None] = {}
        self._unnoted: dict[Job, ClassAd] = {}
        self._open_logs: dict[tuple[str, str, str], LogEvents] = {}
        self._open_departures: dict[tuple[str, str], Departures] = {}
        self._parcel_bytes: dict[int, int] = defaultdict(int)
        """A parcel travels in one message, so one that is too large would block its access point for ever."""
        self._load(snapshot)

    def _load(self, snapshot: Snapshot) -> None:
        clusters = {}
        for row in snapshot.clusters:
            if row.size:
                clusters[row.id] = cluster = Cluster(row.id, row.owner, row.access_point, row.ad)
                cluster.size, cluster.varying = row.size, frozenset(row.varying.split())
        factories = {}
        for key, record in snapshot.records.get(RECORD_KIND, {}).items():
            cluster = clusters[int(key)]
            cluster.factory = factories[cluster.id] = Factory(msgspec.convert(record, Course))
            cluster.ad.update_wire(cluster.factory.course.attributes)
        for cluster_id, proc, status, priority, is_pristine, ad in snapshot.jobs:
            if status == UNMADE:
                factories[cluster_id].unmade.append(ad)
                continue
            cluster = clusters[cluster_id]
            cluster.jobs[proc] = Job(cluster, proc, status, priority, ad, is_pristine)
            cluster.counts[status] += 1
            if not is_pristine:
                cluster.changed.update(decode_ad(ad))
        for cluster in clusters.values():
            cluster.changed = {name.lower() for name in cluster.changed}
            self.add(cluster)

    def add(self, cluster: Cluster) -> None:
        self.clusters[cluster.id] = cluster
        counts = self.counts[cluster.access_point, cluster.owner, cluster.universe]
        for status, count in enumerate(cluster.counts):
            counts[status] += count
        if cluster.factory:
            self.factories[cluster] = cluster.factory

    def enter(self, job: Job) -> None:
        """A job has materialised."""
        job.cluster.jobs[job.proc] = job
        for counts in self._counts_of(job.cluster):
            counts[job.status] += 1
        self.changes.jobs.append((job.cluster.id, job.proc, job.status, job.priority, True, job.row))
        self.touched[job] = None

    def drop_factory(self, cluster: Cluster) -> None:
        del self.factories[cluster]
        cluster.factory = None
        if not cluster.jobs:
            del self.clusters[cluster.id]

    def find(self, cluster: int, proc: int) -> Job | None:
        return self.clusters[cluster].jobs.get(proc) if cluster in self.clusters else None

    def count(self, access_point: str, owner: str | None = None, but_universe: int = 0) -> list[int]:
        rows = [
            row
            for (at, who, universe), row in self.counts.items()
            if access_point in (at, "*") and owner in (who, None) and universe != but_universe
        ]
        return [sum(row[status] for row in rows) for status in range(STATUS_COUNT)]

    def take_serial(self) -> int:
        self._next_serial += 1
        return self._next_serial

    def reconsider(self, job: Job) -> None:
        """Have the job sent on afresh, to the scheduler or wherever it now belongs."""
        if job not in self.touched:
            self._before_change(job)
            self.touched[job] = None

    def edit(self, job: Job) -> ClassAd:
        """The job's ad, to change. This is the only way to change a job."""
        if job not in self.touched:
            self.reconsider(job)
        self._unstored[job] = None
        job.is_pristine = False
        if job.open_ad is None:
            job.open_ad = job.ad
        self._unnoted[job] = job.open_ad
        return job.open_ad

    def note_changes(self) -> None:
        for job, ad in self._unnoted.items():
            job.cluster.changed.update(ad.own)
        self._unnoted.clear()

    def set_status(self, job: Job, status: int, now: float) -> ClassAd:
        ad = self.edit(job)
        ad.update({"LastJobStatus": job.status, "JobStatus": status, "EnteredCurrentStatus": int(now)})
        for counts in self._counts_of(job.cluster):
            counts[job.status] -= 1
            counts[status] += 1
        job.status = status
        return ad

    def _counts_of(self, cluster: Cluster) -> tuple[list[int], list[int]]:
        return cluster.counts, self.counts[cluster.access_point, cluster.owner, cluster.universe]

    def depart(self, job: Job, now: float, tell_access_point: bool) -> None:
        """Move a job to the history."""
        cluster, ad = job.cluster, job.ad
        for counts in self._counts_of(cluster):
            counts[job.status] -= 1
        self._unstored.pop(job, None)
        self._unnoted.pop(job, None)
        self.touched.pop(job, None)
        del cluster.jobs[job.proc]
        if cluster.factory:
            self.after_factory_job_left(cluster, now)
        elif not cluster.jobs:
            del self.clusters[cluster.id]
        own = encode_ad(job.own())
        self.changes.history.append(
            (self.take_serial(), cluster.id, job.proc, cluster.owner, cluster.access_point, job.status, int(now), own)
        )
        if tell_access_point:
            key = cluster.access_point, cluster.owner
            parcel = self._open_departures.get(key)
            if parcel is None or len(parcel.ads) >= _PARCEL_ADS or self._parcel_bytes[parcel.serial] > _PARCEL_BYTES:
                parcel = self._open_departures[key] = Departures(self.take_serial(), *key, [])
                self.changes.parcels.append(parcel)
            parcel.ads.append(ad.to_wire())
            self._parcel_bytes[parcel.serial] += len(cluster.shared) + len(own)

    def log(self, job: Job, code: int, at: float, fields: WireAd) -> None:
        ad, event = job.ad, Event(code, job.cluster.id, job.proc, at, fields)
        logs, wants_mail = _listeners(job.cluster, ad, at)
        for path, is_xml in logs:
            self.post(job.cluster, path, is_xml, event)
        self.post_to_site(job.cluster, event)
        if wants_mail and (letter := self.mailroom.letter(job, ad, code, at)):
            self.changes.parcels.append(letter)

    def post_to_site(self, cluster: Cluster, event: Event) -> None:
        if self.has_site_log(cluster.access_point):
            self.post(cluster, SITE, False, event)

    def post(self, cluster: Cluster, path: str, is_xml: bool, event: Event) -> int:
        """Put an event in the outbox, and return its parcel's serial."""
        key = cluster.access_point, cluster.owner if path else SITE, path
        parcel = self._open_logs.get(key)
        if parcel is None or len(parcel.events) >= _PARCEL_EVENTS or self._parcel_bytes[parcel.serial] > _PARCEL_BYTES:
            parcel = self._open_logs[key] = LogEvents(self.take_serial(), *key, [], is_xml)
            self.changes.parcels.append(parcel)
        parcel.events.append(event)
        self._parcel_bytes[parcel.serial] += len(encode_ad(event.fields))
        return parcel.serial

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        self.note_changes()
        for job in self._unstored:
            job.stored_as(row := encode_ad(job.own()))
            changes.jobs.append((job.cluster.id, job.proc, job.status, job.priority, False, row))
        changes.attempts = [(a.id, a.cluster, a.proc, encode_ad(a)) for a in self.unstored_attempts.values()]
        self.unstored_attempts.clear()
        self._unstored, self._open_logs, self._open_departures = {}, {}, {}
        self._parcel_bytes.clear()
        changes.next_cluster, changes.next_serial = self.next_cluster, self._next_serial
        return changes


LOG_ATTRIBUTES = frozenset({"userlog", "userlogusexml", "dagmannodeslog", "iwd"})


def logs_of(ad: ClassAd) -> list[tuple[str, bool]]:
    """Each log that the job's events go to, and whether it is in XML."""
    logs = {}
    for attribute in ("UserLog", "DAGManNodesLog"):
        path = ad.string(attribute)
        if path and path != "/dev/null":
            absolute = path if path.startswith("/") else f"{ad.string('Iwd')}/{path}"
            logs[absolute[:_PATH_MAX]] = attribute == "UserLog" and ad.boolean("UserLogUseXML")
    return list(logs.items())


_listeners = Recurring(
    [*LOG_ATTRIBUTES, "JobNotification"], lambda ad, now: (logs_of(ad), bool(ad.integer("JobNotification")))
)
