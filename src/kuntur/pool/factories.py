"""Running the factories of late materialisation: making jobs as there is room, pausing, editing and ending."""

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.meter import METER
from kuntur.classad.wire import WireAd
from kuntur.eventlog import event
from kuntur.job_terms import COMPLETED, HELD, IDLE, REMOVED
from kuntur.pool.access_points import AccessPoints
from kuntur.pool.actions import Fate
from kuntur.queue import codes, steering, timeline
from kuntur.queue.admission import status_and_priority, submit_fields
from kuntur.queue.attributes import Rejected
from kuntur.queue.factory import LIMIT, MADE_AT, MAX_IDLE, NEXT_PROC, PAUSE_REASON, PAUSED, RECORD_KIND, Factory
from kuntur.queue.job import Cluster, Job, decode_ad, encode_ad
from kuntur.queue.selection import SLICE_BYTES, Selector
from kuntur.queue.state import Queue

_JOBS_A_SLICE = 500
_CONTROLS = {name.lower(): name for name in (LIMIT, MAX_IDLE, PAUSED)}


class Factories:
    def __init__(self, queue: Queue, access_points: AccessPoints) -> None:
        self._queue = queue
        self._access_points = access_points
        self.due: dict[Cluster, None] = dict.fromkeys(queue.factories)
        """Those that may have room for a job, or be finished."""
        queue.after_factory_job_left = self._job_left

    def begin(self, cluster: Cluster, now: float) -> None:
        factory = self._queue.factories[cluster]
        notes = submit_fields(self.next_job(cluster).ad, factory.course.submit_host)
        self._log(cluster, event.CLUSTER_SUBMIT, notes, now)
        self._store(cluster)
        self._make_some(cluster, now, METER.end_of_slice())

    def run(self, now: float) -> None:
        made, last_step = 0, METER.end_of_slice()
        while self.due and made < _JOBS_A_SLICE and METER.steps <= last_step:
            cluster = next(iter(self.due))
            del self.due[cluster]
            made += 1 + self._make_some(cluster, now, last_step)
            self._close_if_finished(cluster, now)

    def _make_some(self, cluster: Cluster, now: float, last_step: float) -> int:
        factory, room = self._queue.factories[cluster], self._room(cluster, now)
        made = size = 0
        while made < room:
            size += self._make(cluster, factory, now).ad_bytes
            made += 1
            if made == _JOBS_A_SLICE or size > SLICE_BYTES or METER.steps > last_step:
                self.due[cluster] = None
                break
        if made:
            self._store(cluster)
        return made

    def _room(self, cluster: Cluster, now: float) -> int:
        ad, room = cluster.ad, len(self._queue.factories[cluster].unmade)
        if ad.integer(PAUSED, now=now):
            return 0
        if (most := ad.integer(LIMIT, now=now)) > 0:
            room = min(room, most - len(cluster.jobs))
        if (most_idle := ad.integer(MAX_IDLE, -1, now=now)) >= 0:
            room = min(room, most_idle - cluster.counts[IDLE] - cluster.counts[HELD])
        return room

    def _make(self, cluster: Cluster, factory: Factory, now: float) -> Job:
        proc = cluster.size - len(factory.unmade)
        row = encode_ad(decode_ad(factory.unmade.popleft()) | {MADE_AT: int(now)})
        job = Job(cluster, proc, IDLE, 0, row, True)
        ad = job.ad
        job.status, job.priority = status_and_priority(ad, now)
        factory.course.attributes[NEXT_PROC] = proc + 1
        self._queue.enter(job)
        if edits := factory.course.edits:
            try:
                # The edit was judged on one job, and this one may differ.
                self._access_points[cluster.access_point].rules.judge_edit(ad, edits, now)
                steering.set_attributes(self._queue, job, edits, now)
            except Rejected as refusal:
                timeline.note(self._queue.edit(job), now, f"Its cluster's edits were left out: {refusal}")
        self._queue.log(job, event.SUBMIT, now, submit_fields(ad, factory.course.submit_host))
        return job

    def _job_left(self, cluster: Cluster, now: float) -> None:
        self.due[cluster] = None
        # Nothing of an empty cluster would be loaded after a restart, so it must end in the same commit.
        if not cluster.jobs:
            self._close_if_finished(cluster, now)

    def _close_if_finished(self, cluster: Cluster, now: float) -> None:
        """Jobs that `leave_in_queue` keeps do not delay it, or whoever waits on the log would wait for ever."""
        factory = self._queue.factories[cluster]
        ended = cluster.counts[COMPLETED] + cluster.counts[REMOVED]
        if factory.unmade or cluster.attempts or ended < len(cluster.jobs):
            return
        made = factory.course.attributes[NEXT_PROC]
        fields: WireAd = {"NextProcId": made, "NextRow": 0, "Completion": int(made == cluster.size)}
        self._log(cluster, event.CLUSTER_REMOVE, fields, now)
        self._queue.changes.records[RECORD_KIND, str(cluster.id)] = None
        self._queue.drop_factory(cluster)
        self.due.pop(cluster, None)

    def _log(self, cluster: Cluster, code: int, fields: WireAd, now: float) -> None:
        logged = event.Event(code, cluster.id, event.OF_THE_CLUSTER, now, fields)
        for path, is_xml in self._queue.factories[cluster].course.logs:
            self._queue.post(cluster, path, is_xml, logged)
        self._queue.post_to_site(cluster, logged)

    def _store(self, cluster: Cluster) -> None:
        course = self._queue.factories[cluster].course
        cluster.ad.update_wire(course.attributes)
        self._queue.changes.records[RECORD_KIND, str(cluster.id)] = msgspec.json.encode(course)

    def _steer(self, cluster: Cluster, attributes: WireAd) -> Fate:
        self._queue.factories[cluster].course.attributes |= attributes
        self._store(cluster)
        self.due[cluster] = None
        return "done"

    def pause(self, cluster: Cluster, reason: str, now: float) -> Fate:
        if cluster.ad.integer(PAUSED, now=now):
            return "already_done"
        fields: WireAd = {"Reason": reason, "PauseCode": 1, "HoldCode": codes.USER_REQUEST}
        self._log(cluster, event.FACTORY_PAUSED, fields, now)
        return self._steer(cluster, {PAUSED: 1, PAUSE_REASON: reason})

    def resume(self, cluster: Cluster, reason: str, now: float) -> Fate:
        if not cluster.ad.integer(PAUSED, now=now):
            return "wrong_status"
        self._log(cluster, event.FACTORY_RESUMED, {"Reason": reason}, now)
        self._queue.factories[cluster].course.attributes.pop(PAUSE_REASON, None)
        cluster.ad.pop(PAUSE_REASON)
        return self._steer(cluster, {PAUSED: 0})

    def remove(self, cluster: Cluster, now: float) -> Fate:
        """The jobs that it has yet to make are forgotten."""
        factory = self._queue.factories[cluster]
        if factory.course.is_removed:
            return "already_done"
        factory.course.is_removed = True
        factory.unmade.clear()
        self._queue.changes.never_made.append(cluster.id)
        self._steer(cluster, {})
        if not cluster.jobs:
            self._close_if_finished(cluster, now)
        return "done"

    def edit(self, cluster: Cluster, attributes: WireAd) -> Fate:
        course, keys = self._queue.factories[cluster].course, set(map(str.lower, attributes))
        course.edits = {name: value for name, value in course.edits.items() if name.lower() not in keys}
        course.edits |= {name: value for name, value in attributes.items() if name.lower() not in _CONTROLS}
        controls = {_CONTROLS[name.lower()]: value for name, value in attributes.items() if name.lower() in _CONTROLS}
        return self._steer(cluster, controls)

    def next_job(self, cluster: Cluster) -> Job:
        """As it would be made now. It is not queued."""
        factory = self._queue.factories[cluster]
        own = decode_ad(factory.unmade[0] if factory.unmade else b"{}") | factory.course.edits
        return Job(cluster, cluster.size - len(factory.unmade), IDLE, 0, encode_ad(own), False)

    def may_make_more_now(self, cluster: Cluster) -> bool:
        """Whether the changes to its jobs have yet to be weighed."""
        return cluster in self.due or any(job.cluster is cluster for job in self._queue.touched)

    def selected(self, selector: Selector, now: float) -> list[Cluster]:
        """A factory is selected with its whole cluster, or by a constraint that its own ad meets."""
        return [
            cluster
            for cluster in self._queue.factories
            if selector.named_procs(cluster.id, cluster.owner, cluster.access_point) is None
            and (selector.constraint is None or selector.admits(self.ad_of(cluster), now))
        ]

    def ad_of(self, cluster: Cluster) -> ClassAd:
        """It has no JobStatus, and nothing in which the jobs differ, so a constraint on those selects only jobs."""
        factory, counts, ad = self._queue.factories[cluster], cluster.counts, cluster.ad.copy()
        ad.update_wire(factory.course.edits)
        for name in ("JobStatus", *cluster.varying):
            ad.pop(name)
        waiting, ended = counts[IDLE] + counts[HELD], counts[COMPLETED] + counts[REMOVED]
        ad.update(
            {
                "JobsPresent": len(cluster.jobs),
                "JobsIdle": counts[IDLE],
                "JobsHeld": counts[HELD],
                "JobsRunning": len(cluster.jobs) - waiting - ended,
                "JobsUnmaterialized": len(factory.unmade),
                "JobFactoryPaused": _mode(factory, ad),
                # HTCondor's tools know a factory by this, though here it has no file.
                "JobMaterializeDigestFile": "",
            }
        )
        return ad


def _mode(factory: Factory, ad: ClassAd) -> int:
    """HTCondor's codes for running, held, out of items and removed."""
    return 3 if factory.course.is_removed else 1 if ad.integer(PAUSED) else 0 if factory.unmade else 2
