"""Taking in a submission: its parts are checked and stored as they come, and its jobs appear all at once."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.classad.meter import METER
from kuntur.classad.wire import WireAd, WireValue
from kuntur.errors import KunturError
from kuntur.eventlog.event import SUBMIT, Event
from kuntur.job_terms import HELD, IDLE, PARALLEL_UNIVERSE, UNIVERSES
from kuntur.queue.attributes import (
    BOOKKEEPING,
    IDENTITY,
    LONGEST_REASON,
    OF_A_TOKEN,
    Rejected,
    check_names,
    check_size,
    check_values,
)
from kuntur.queue.changes import ClusterRow
from kuntur.queue.factory import LIMIT, MADE_AT, MAX_IDLE, UNMADE, Course, Factory, asks_for_factory
from kuntur.queue.job import Cluster, Job, decode_ad, encode_ad, priority_of
from kuntur.queue.rules import SiteRules
from kuntur.queue.state import LOG_ATTRIBUTES, Queue, logs_of

RESERVATION_SECONDS = 86400
_STAGING_SECONDS = 3600
_MOST_FELLOWS = 1000
_NOTES = {"LogNotes": "SubmitEventNotes", "UserNotes": "SubmitEventUserNotes"}
_SHAPE_THE_EVENT = LOG_ATTRIBUTES | {name.lower() for name in _NOTES.values()}
_UNPROVEN = "Who you are is recorded from the token or certificate that you showed, and not from the job's attributes."
_NO_FACTORY = "max_idle and max_materialize have no effect on spooled or parallel jobs. All of them are queued at once."
_NO_ROOM = "With max_idle = 0 no job materialises. Raise it with: condor_qedit {} JobMaterializeMaxIdle N"
_SHAPE_THE_JOB = frozenset({"jobstatus", "jobprio"})


class Submitter(NamedTuple):
    """What is known of who submits, beyond their account."""

    proof: tuple[tuple[str, str], ...] = ()
    """The attributes that their token or certificate bears out."""
    unproven: frozenset[str] = OF_A_TOKEN
    """Those that a submission's own word cannot set."""


_LOCAL = Submitter()


class Staged:
    """A cluster whose jobs are arriving."""

    def __init__(
        self, row: ClusterRow, ad: WireAd, rules: SiteRules, submit_host: str, submitter: Submitter, now: float
    ) -> None:
        self.row = row
        self.began_at = now
        self.is_complete = False
        self.warnings: dict[str, None] = {}
        self.events: list[tuple[str, bool, Event]] = []
        self._rules = rules
        self._submit_host = submit_host
        self._names: set[str] = set()
        self._user = row.owner.rpartition("@")[0]
        check_names(ad)
        check_values(ad)
        self._identity: WireAd = {"Owner": self._user, "User": row.owner, "ClusterId": row.id, "QDate": int(now)}
        self._identity.update(submitter.proof)
        self._unproven = submitter.unproven
        defaults: WireAd = {"MyType": "Job", "JobStatus": IDLE, "EnteredCurrentStatus": int(now)}
        self._submitted = ClassAd.from_wire(defaults)
        self._submitted.update_wire(self._without_reserved(ad) | self._identity)
        if self._submitted.integer("JobUniverse") == PARALLEL_UNIVERSE:
            # Sites' START and RANK expressions tell parallel jobs by this.
            self._submitted["Scheduler"] = f"DedicatedScheduler@{row.access_point}"
        self.cluster = Cluster(row.id, row.owner, row.access_point, b"{}")

    def _without_reserved(self, ad: WireAd) -> WireAd:
        kept = {}
        for name, value in ad.items():
            key = name.lower()
            if key == "owner" and value not in (self._user, ("undefined",)):
                raise Rejected(f"A job's Owner is the user who submits it, {self._user}. Remove +Owner.", "denied")
            if key in self._rules.secure:
                raise Rejected(f"A submission cannot set {name}: SECURE_JOB_ATTRS names it.", "denied")
            if key in self._unproven:
                self.warnings[_UNPROVEN] = None
            elif key not in IDENTITY and key not in BOOKKEEPING:
                kept[name] = value
        return kept

    def add(self, procs: list[WireAd], now: float, last_step: float) -> list[Job]:
        """Jobs that must be evaluated one by one are taken until the meter passes `last_step`."""
        if not procs:
            return []
        procs = self._checked(procs)
        if not self.cluster.size:
            self._share(procs[0], now)
        if self.cluster.universe == PARALLEL_UNIVERSE and self.cluster.size + len(procs) > _MOST_FELLOWS:
            raise Rejected(f"A parallel cluster may have up to {_MOST_FELLOWS} jobs. Ask for nodes with machine_count.")
        is_ruled = self._rules.tells_apart(self._submitted, self.cluster.varying)
        if not (is_ruled or self.cluster.varying & (_SHAPE_THE_JOB | _SHAPE_THE_EVENT)):
            return self._take(procs, now)
        jobs = []
        for own in procs:
            jobs += self._take([self._ruled(self.cluster.size, own, now) if is_ruled else own], now)
            if METER.steps > last_step:
                break
        return jobs

    def _take(self, procs: list[WireAd], now: float) -> list[Job]:
        cluster = self.cluster
        jobs = self._make_jobs(procs, now)
        if cluster.factory:
            if jobs[0].proc == 0:
                cluster.factory.course.logs = logs_of(jobs[0].ad)
        elif cluster.varying & _SHAPE_THE_EVENT:
            for job in jobs:
                self._note_submit(job, 1, now)
        else:
            self._note_submit(jobs[0], len(jobs), now)
        return jobs

    def _checked(self, procs: list[WireAd]) -> list[WireAd]:
        for own in procs:
            check_values(own)
        fresh = set().union(*procs) - self._names
        check_names(fresh)
        self._names |= fresh
        keys = {name.lower() for name in self._names}
        if "jobuniverse" in keys:
            raise Rejected("The jobs of one cluster must have one universe. Submit them apart.")
        self.cluster.varying |= keys
        if keys & (IDENTITY | BOOKKEEPING | self._unproven | self._rules.secure):
            return [self._without_reserved(own) for own in procs]
        return procs

    def _share(self, first: WireAd, now: float) -> None:
        """Build the cluster's ad, under the site's rules. If they tell its jobs apart, it is the first job's."""
        varying = self.cluster.varying
        if self._rules.tells_apart(self._submitted, varying):
            shared = self._transformed(self._submitted.to_wire(), first | {"ProcId": 0}, now)
            shared.pop("ProcId")
        else:
            shared = self._transformed(self._submitted.to_wire(), {}, now)
        universe = shared.get("JobUniverse")
        if universe is not None and (type(universe) is not int or universe not in UNIVERSES.values()):
            raise Rejected(f"JobUniverse must be one of the numbers {sorted(UNIVERSES.values())}. Remove +JobUniverse.")
        row = self.row
        self.cluster = Cluster(row.id, row.owner, row.access_point, check_size(encode_ad(shared.to_wire())))
        self.cluster.varying = varying
        if asks_for_factory(shared):
            self._open_factory(shared)

    def _open_factory(self, shared: ClassAd) -> None:
        if self.cluster.universe == PARALLEL_UNIVERSE or "StageInStart" in shared:
            self.warnings[_NO_FACTORY] = None
            return
        if shared.get(MAX_IDLE) == 0:
            self.warnings[_NO_ROOM.format(self.row.id)] = None
        for command, name, least in (("max_idle", MAX_IDLE, 0), ("max_materialize", LIMIT, 1)):
            if isinstance(most := shared.get(name), int) and most < least:
                self.warnings[f"{command} = {most} sets no limit. Give a number above 0, or leave it out."] = None
        self.cluster.factory = Factory(Course(self._submit_host))

    def _transformed(self, shared: WireAd, own: WireAd, now: float) -> ClassAd:
        ad = ClassAd.from_wire(shared)
        ad.update_wire(own)
        for transform in self._rules.transforms:
            transform.apply(ad, now)
            ad.update_wire(self._identity)
        self.warnings |= dict.fromkeys(self._rules.judge(ad, now))
        return ad

    def _ruled(self, proc: int, own: WireAd, now: float) -> WireAd:
        """How one job differs from its cluster once the site's rules have been applied to it."""
        ad = self._transformed(self._submitted.to_wire(), own | {"ProcId": proc}, now)
        ad.pop("ProcId")
        shared = decode_ad(self.cluster.shared)
        differences = {name: value for name, value in ad.to_wire().items() if not _same(shared.get(name), value)}
        differences |= {name: ("undefined",) for name in shared if name not in ad}
        self.cluster.varying |= {name.lower() for name in differences}
        return differences

    def _make_jobs(self, procs: list[WireAd], now: float) -> list[Job]:
        cluster = self.cluster
        status, priority = status_and_priority(cluster.ad, now)
        each_has_its_own, factory = bool(cluster.varying & _SHAPE_THE_JOB), cluster.factory
        jobs = []
        for proc, own in enumerate(procs, cluster.size):
            if each_has_its_own:
                status, priority = status_and_priority(ClassAd.from_wire(own | {"ProcId": proc}, cluster.ad), now)
            job = Job(cluster, proc, status, priority, check_size(encode_ad(own)), True)
            if factory:
                job.status = UNMADE
                factory.unmade.append(job.row)
            else:
                cluster.jobs[proc] = job
                cluster.counts[status] += 1
            jobs.append(job)
        cluster.size += len(jobs)
        return jobs

    def submit_event(self) -> Event:
        return Event(SUBMIT, self.row.id, 0, self.began_at, {"SubmitHost": self._submit_host}, self.cluster.size)

    def _note_submit(self, job: Job, count: int, now: float) -> None:
        ad = job.ad
        fields = submit_fields(ad, self._submit_host)
        for path, is_xml in logs_of(ad):
            self.events.append((path, is_xml, Event(SUBMIT, job.cluster.id, job.proc, now, fields, count)))


def submit_fields(ad: ClassAd, submit_host: str) -> WireAd:
    fields: WireAd = {field: ad.string(name)[:LONGEST_REASON] for field, name in _NOTES.items() if name in ad}
    fields["SubmitHost"] = submit_host
    return fields


def _same(one: WireValue | None, other: WireValue) -> bool:
    return one == other and type(one) is type(other)


def status_and_priority(ad: ClassAd, now: float) -> tuple[int, int]:
    status = ad.get("JobStatus")
    if type(status) is not int or status not in (IDLE, HELD):
        raise Rejected("A new job's JobStatus must be 1 (idle) or 5 (held).")
    return status, priority_of(ad, now)


class Admission:
    """The clusters that have an id and are not yet queued."""

    def __init__(self, queue: Queue, rows: Iterable[ClusterRow]) -> None:
        self._queue = queue
        self.reserved = {row.id: row for row in rows if not row.size}
        self.staged: dict[int, Staged] = {}
        self._may_have_rows = set(self.reserved)
        """Their parts were staged before a restart, perhaps more of them than will come now."""

    def reserve(self, owner: str, access_point: str, now: float) -> int:
        self._forget_abandoned(now)
        row = ClusterRow(self._queue.next_cluster, owner, access_point, int(now))
        self._queue.next_cluster += 1
        self.reserved[row.id] = row
        self._queue.changes.clusters.append(row)
        return row.id

    def _forget_abandoned(self, now: float) -> None:
        for cluster in [id for id, staged in self.staged.items() if staged.began_at + _STAGING_SECONDS < now]:
            self.discard(cluster)
        while self.reserved and (oldest := next(iter(self.reserved.values()))).reserved_at + RESERVATION_SECONDS < now:
            self.discard(oldest.id)
            del self.reserved[oldest.id]

    def begin(
        self, cluster: int, ad: WireAd, rules: SiteRules, submit_host: str, now: float, submitter: Submitter = _LOCAL
    ) -> None:
        self.discard(cluster)
        self.staged[cluster] = Staged(self.reserved[cluster], ad, rules, submit_host, submitter, now)

    def discard(self, cluster: int) -> None:
        if staged := self.staged.pop(cluster, None):
            staged.cluster.jobs.clear()  # They refer back to it, and a large manager seldom looks for cycles.
        if staged or cluster in self._may_have_rows:
            self._may_have_rows.discard(cluster)
            changes = self._queue.changes
            changes.jobs = [row for row in changes.jobs if row[0] != cluster]
            changes.cleared_clusters.append(cluster)

    def add(
        self, cluster: int, first: int, procs: list[WireAd], rules: SiteRules, now: float, last_step: float = math.inf
    ) -> Staged:
        staged = self.staged.get(cluster)
        if staged is None or staged.cluster.size != first:
            raise _incomplete(cluster)
        try:
            self._check_limits(staged.row, first + len(procs), len(procs), rules)
            jobs = staged.add(procs, now, last_step)
        except KunturError:
            self.discard(cluster)
            raise
        self._queue.changes.jobs += [(cluster, job.proc, job.status, job.priority, True, job.row) for job in jobs]
        return staged

    def _check_limits(self, row: ClusterRow, size: int, arriving: int, rules: SiteRules) -> None:
        def total(owner: str | None) -> int:
            staged = (each for each in self.staged.values() if owner in (each.row.owner, None))
            waiting = sum(each.cluster.size for each in staged if each.row.access_point == row.access_point)
            for cluster, factory in self._queue.factories.items():
                if cluster.access_point == row.access_point and owner in (cluster.owner, None):
                    waiting += len(factory.unmade)
            return sum(self._queue.count(row.access_point, owner)) + waiting + arriving

        for knob, count in (("PER_SUBMISSION", size), ("PER_OWNER", total(row.owner)), ("SUBMITTED", total(None))):
            if count > rules.limits[knob]:
                raise Rejected(f"The number of jobs would exceed MAX_JOBS_{knob}, which is {rules.limits[knob]}.")

    def release(self, clusters: list[int]) -> tuple[list[Cluster], set[int]]:
        """Queue these clusters. Returns them, and the serials of the parcels that hold their submit events."""
        for id in clusters:
            if id not in self.staged or not self.staged[id].is_complete or not self.staged[id].cluster.size:
                raise _incomplete(id)
        queued, serials = [], set()
        for id in dict.fromkeys(clusters):
            staged = self.staged.pop(id)
            cluster = staged.cluster
            cluster.ad["TotalSubmitProcs"] = cluster.size
            if cluster.factory:
                cluster.varying |= {MADE_AT.lower()}
                if not 0 < cluster.ad.integer(LIMIT) < cluster.size:
                    cluster.ad[LIMIT] = cluster.size
            cluster.shared = encode_ad(cluster.ad.to_wire())
            row = self.reserved.pop(id)._replace(
                size=cluster.size, varying=" ".join(cluster.varying), ad=cluster.shared
            )
            self._queue.changes.clusters.append(row)
            self._queue.add(cluster)
            serials |= {self._queue.post(cluster, *event) for event in staged.events}
            if not cluster.factory:
                self._queue.post_to_site(cluster, staged.submit_event())
            queued.append(cluster)
        return queued, serials


def _incomplete(cluster: int) -> Rejected:
    return Rejected(f"A part of cluster {cluster} is missing, so nothing was queued. Submit it again.", "incomplete")
