"""`max_materialize` and `max_idle`. Every job is queued at once, but only those in their cluster's window may start."""

import sys

from kuntur.job_terms import ACTIVE, IDLE
from kuntur.queue.job import Cluster, Job

_LIMITS = ("JobMaterializeLimit", "JobMaterializeMaxIdle")


class Windows:
    def __init__(self) -> None:
        self._outside: dict[Cluster, dict[Job, None]] = {}
        """The jobs that have yet to enter, the next one last."""

    def __contains__(self, job: Job) -> bool:
        """Whether the job waits outside."""
        return job in self._outside.get(job.cluster, ())

    def keep_out(self, cluster: Cluster, idle: list[Job]) -> bool:
        """Take charge of a new cluster's idle jobs, if it has a window."""
        if not (idle and any(name in cluster.ad for name in _LIMITS)):
            return False
        self._outside[cluster] = dict.fromkeys(reversed(idle))
        return True

    def forget(self, job: Job) -> None:
        self._outside.get(job.cluster, {}).pop(job, None)

    def let_in(self, cluster: Cluster) -> list[Job]:
        """The idle jobs for which the window now has room."""
        outside = self._outside.get(cluster)
        if not outside:
            self._outside.pop(cluster, None)
            return []
        ad = next(reversed(outside)).ad
        most, most_idle = (ad.integer(name) if ad.integer(name) > 0 else sys.maxsize for name in _LIMITS)
        inside = len(cluster.jobs) - len(outside)
        room = min(most - inside, most_idle - inside + sum(cluster.counts[status] for status in ACTIVE), len(outside))
        entering = [outside.popitem()[0] for _ in range(room)]
        return [job for job in entering if job.status == IDLE]
