"""The runner's dealings with the queue."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.client.session import Session
from kuntur.dag.board import Run
from kuntur.errors import KunturError
from kuntur.eventlog import event
from kuntur.job_terms import COMPLETED, REMOVED
from kuntur.protocol.jobs import ActOnJobs, EditJobs, QueryHistory, QueryJobs, whole_clusters
from kuntur.protocol.message import Refusal

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.5
_ENDING = ["ClusterId", "ProcId", "JobStatus", "ExitBySignal", "ExitSignal", "ExitCode", "DAGNodeName"]


class Gateway:
    """Each call is safe to repeat, and waits for a pool that is down or full."""

    def __init__(self, session: Session, say: Callable[[str], None]) -> None:
        self._session = session
        self._say = say
        self._missing: set[tuple[int, int]] = set()

    def new_cluster(self) -> int:
        return self._patiently(self._session.new_cluster)

    def submit(self, cluster: int, ad: WireAd, procs: list[WireAd]) -> list[str]:
        """Returns the manager's warnings."""
        return self._patiently(lambda: self._session.submit([(cluster, ad, procs)]))[1]

    def remove(self, clusters: list[int], reason: str) -> None:
        if clusters:
            self._patiently(lambda: self._session.call(ActOnJobs("remove", whole_clusters(clusters), reason)))

    def edit(self, cluster: int, attributes: WireAd) -> None:
        self._patiently(lambda: self._session.call(EditJobs(whole_clusters([cluster]), attributes)))

    def job(self, cluster: int, attributes: list[str] | None = None) -> ClassAd:
        """Empty if it is not in the queue."""
        ads = self._patiently(
            lambda: list(self._session.ads(QueryJobs(whole_clusters([cluster]), attributes, limit=1)))
        )
        return ClassAd.from_wire(ads[0] if ads else {})

    def own_job(self, cluster: int) -> ClassAd:
        job = self.job(cluster)
        if "ClusterId" not in job:
            raise KunturError(f"CONDOR_ID names job {cluster}, which is not in the queue. Use condor_submit_dag.")
        return job

    def unlogged_ends(self, clusters: Mapping[int, Run]) -> Iterator[tuple[int, int, int, int]]:
        """The cluster, proc, event and status of each job that has left the queue, though the runner has not heard."""
        lists = [run.jobs for run in clusters.values() if run.jobs and run.jobs.is_queued]
        late = whole_clusters([jobs.cluster for jobs in lists])
        unmade = self._patiently(lambda: self._session.unmade(late)) if lists else {}
        made = {jobs: unmade[jobs.cluster].start if jobs.cluster in unmade else jobs.size for jobs in lists}
        live = {(jobs.cluster, proc) for jobs in lists for proc in range(made[jobs]) if jobs.is_live(proc)}
        found = self._endings(QueryJobs, live, clusters)
        found |= self._endings(QueryHistory, live - found.keys(), clusters)
        # With no history, a job that has just left is missing until its event is written.
        lost, self._missing = self._missing - found.keys(), live - found.keys()
        for cluster, proc in sorted(live):
            job = found.get((cluster, proc), ClassAd())
            if (cluster, proc) in lost or job.integer("JobStatus") == REMOVED:
                yield cluster, proc, event.ABORTED, 0
            elif job.integer("JobStatus") == COMPLETED:
                status = -job.integer("ExitSignal") if job.boolean("ExitBySignal") else job.integer("ExitCode")
                yield cluster, proc, event.TERMINATED, status

    def _endings(
        self, query: type[QueryJobs | QueryHistory], jobs: set[tuple[int, int]], runs: Mapping[int, Run]
    ) -> dict[tuple[int, int], ClassAd]:
        """If the journal comes from another pool, its ids are those of other jobs here. Those are left out."""
        clusters = sorted({cluster for cluster, _ in jobs})
        ads = (
            self._patiently(lambda: list(self._session.ads(query(whole_clusters(clusters), _ENDING))))
            if clusters
            else []
        )
        found = {(job.integer("ClusterId"), job.integer("ProcId")): job for job in map(ClassAd.from_wire, ads)}
        return {id: job for id, job in found.items() if job.string("DAGNodeName") == runs[id[0]].node.name}

    def _patiently(self, call: Callable[[], _T]) -> _T:
        has_said = False
        while True:
            try:
                return call()
            except Refusal as refusal:
                if refusal.code not in ("unavailable", "full"):
                    raise
                if not has_said:
                    self._say(f"Waiting for the pool: {refusal}")
                has_said = True
            time.sleep(_PAUSE_SECONDS)
