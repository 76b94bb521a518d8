"""Rows that no longer count, waiting to be deleted together with their neighbours.

Jobs end in no order, so deleting each one's rows at once would rewrite whole pages for every job. Instead its row in
`departed` voids the one in `queued`, and an attempt is void when its job is.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

from kuntur.queue.changes import Changes
from kuntur.store.database import Database
from kuntur.store.views import HAS_DEPARTED

Key = TypeVar("Key")

LIVE_JOBS = f"queued j WHERE j.pool_id = 0 AND NOT {HAS_DEPARTED}"
IS_OF_A_LIVE_JOB = (
    f"EXISTS (SELECT 1 FROM {LIVE_JOBS} AND j.cluster_id = attempts.cluster_id AND j.proc_id = attempts.proc_id)"
)

_SPARE_DELETIONS = 1000
"""For each commit, beyond twice the rows that it voids. A backlog then shrinks, and no commit takes long over it."""


class Leftovers:
    def __init__(self) -> None:
        self._jobs: _Backlog[tuple[int, int]] = _Backlog()
        self._attempts: _Backlog[int] = _Backlog()

    def add_job(self, cluster: int, proc: int) -> None:
        self._jobs.add((cluster, proc), (cluster // 64, proc // 256))

    def add_attempt(self, id: int) -> None:
        self._attempts.add(id, id // 1024)

    def exchange(self, changes: Changes, may_stay: int) -> tuple[list[int], dict[int, list[int]]]:
        """Take the rows that a commit voids, and give those that it is to delete: attempts, and procs by cluster."""
        departed = dict.fromkeys(row[1:3] for row in changes.history)
        for cluster, proc in departed:
            self.add_job(cluster, proc)
        attempts, procs = [], defaultdict(list)
        for id, cluster, proc in changes.dropped_attempts:
            if (cluster, proc) in departed:
                self.add_attempt(id)
            else:
                attempts.append(id)
        enough = 2 * max(len(departed), len(changes.dropped_attempts)) + _SPARE_DELETIONS
        for cluster, proc in self._jobs.take(may_stay, enough):
            procs[cluster].append(proc)
        return attempts + self._attempts.take(may_stay, enough), procs


class _Backlog(Generic[Key]):
    """The keys of one table's void rows. Neighbourhoods take turns, so each gathers many meanwhile."""

    def __init__(self) -> None:
        self._neighbourhoods: OrderedDict[Hashable, list[Key]] = OrderedDict()
        self._count = 0

    def add(self, key: Key, neighbourhood: Hashable) -> None:
        self._neighbourhoods.setdefault(neighbourhood, []).append(key)
        self._count += 1

    def take(self, may_stay: int, enough: int) -> list[Key]:
        """Whole neighbourhoods, until no more than `may_stay` keys are left or `enough` are taken."""
        taken: list[Key] = []
        while self._count - len(taken) > may_stay and len(taken) < enough:
            taken += self._neighbourhoods.popitem(last=False)[1]
        self._count -= len(taken)
        return taken


def delete_void_jobs(database: Database) -> int:
    return database.execute(f"DELETE FROM queued AS j WHERE {HAS_DEPARTED}")


def delete_void_attempts(database: Database) -> int:
    return database.execute(f"DELETE FROM attempts WHERE NOT {IS_OF_A_LIVE_JOB}")
