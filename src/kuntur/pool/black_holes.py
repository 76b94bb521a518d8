"""Finding a machine that fails every job at once, where the same jobs do well elsewhere.

Such a failure cannot be taken back once it is logged, so it is kept in doubt for a few seconds: until the machine runs
a job well, or the job's cluster fails on another machine too, or enough failures have gathered to close the machine.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakKeyDictionary

from kuntur.config import Config
from kuntur.pool.dispatch import Run
from kuntur.pool.records import Records
from kuntur.queue.job import Attempt, Cluster
from kuntur.scheduler import Scheduler
from kuntur.slots.outcome import Outcome

_WITNESSES = 50


@dataclass(slots=True)
class _Evidence:
    """How one cluster's jobs fare."""

    succeeded_on: dict[str, None] = field(default_factory=dict)
    failed_on: dict[str, None] = field(default_factory=dict)


class BlackHoles:
    def __init__(self, config: Config, scheduler: Scheduler, closed: Records, now: float) -> None:
        self._scheduler = scheduler
        self._closed = closed
        """For each closed machine: when it reopens, and why it is closed."""
        self._evidence: WeakKeyDictionary[Cluster, _Evidence] = WeakKeyDictionary()
        self._doubted: dict[str, list[Run]] = defaultdict(list)
        self._doubted_since: dict[str, float] = {}
        self._cleared: list[Run] = []
        self.reconfigure(config)
        for name, record in closed.items():
            scheduler.close_machine(name, record["reason"], now)

    def reconfigure(self, config: Config) -> None:
        self._failures = config.integer("BLACK_HOLE_FAILURES")
        self._quick = config.number("BLACK_HOLE_SECONDS")
        self._closed_for = config.number("BLACK_HOLE_CLOSED_SECONDS")

    def doubts(self, run: Run, outcome: Outcome, now: float) -> bool:
        """Hear of an end. If the answer is true, the run comes back later from `verdicts`."""
        attempt, cluster = run.attempt, run.job.cluster
        evidence = self._evidence.get(cluster) or self._evidence.setdefault(cluster, _Evidence())
        if outcome.kind not in ("exited", "failed") or attempt.is_void or not attempt.began_at:
            return False
        has_failed = (
            outcome.kind == "failed" or outcome.signal or outcome.exit_code != run.job.ad.integer("JobSuccessExitCode")
        )
        if not has_failed or outcome.at - attempt.began_at >= self._quick:
            _note(evidence.succeeded_on, attempt.worker)
            self._clear(attempt.worker)
            return False
        _note(evidence.failed_on, attempt.worker)
        if any(name != attempt.worker and name not in self._closed for name in evidence.failed_on):
            self._acquit(cluster)
            return False
        others = (*evidence.succeeded_on, *(other.worker for other in _live_attempts(run)))
        if not self._failures or all(name == attempt.worker for name in others):
            return False
        self._doubted[attempt.worker].append(run)
        self._doubted_since.setdefault(attempt.worker, now)
        return True

    def _acquit(self, cluster: Cluster) -> None:
        """The cluster fails on more than one open machine, so the fault is its own."""
        for name in [name for name, runs in self._doubted.items() if any(run.job.cluster is cluster for run in runs)]:
            self._clear(name)

    def _clear(self, name: str) -> None:
        if self._doubted_since.pop(name, None) is not None:
            self._cleared += self._doubted.pop(name)

    def _does_well_elsewhere(self, run: Run, now: float) -> bool:
        evidence, name = self._evidence[run.job.cluster], run.attempt.worker
        return any(other != name for other in evidence.succeeded_on) or any(
            other.worker != name and 0 < other.executed_at <= now - self._quick / 2 for other in _live_attempts(run)
        )

    def verdicts(self, now: float) -> list[tuple[Run, str]]:
        """The runs whose doubt is over, each with why its failure does not count, or "" if it does."""
        spared = []
        for name, since in list(self._doubted_since.items()):
            runs = self._doubted[name]
            if self._may_close(name) and sum(self._does_well_elsewhere(run, now) for run in runs) >= self._failures:
                self._close(name, len(runs), now)
            if name in self._closed:
                spared += [(run, self._closed[name]["reason"]) for run in self._doubted.pop(name)]
                del self._doubted_since[name]
            elif now >= since + self._quick:
                self._clear(name)
        for name in [name for name, record in self._closed.items() if record["until"] <= now]:
            self.reopen(name, now)
        counted, self._cleared = [(run, "") for run in self._cleared], []
        return spared + counted

    def reopen(self, name: str, now: float) -> bool:
        """False if it was not closed."""
        if self._closed.pop(name, None) is None:
            return False
        self._scheduler.close_machine(name, "", now)
        return True

    def _may_close(self, name: str) -> bool:
        """Any user's jobs can fail where they choose, so they must not close most of the pool."""
        machines = self._scheduler.machines
        return name not in self._closed and 2 * (sum(each in machines for each in self._closed) + 1) <= len(machines)

    def _close(self, name: str, failures: int, now: float) -> None:
        reason = (
            f"{name} is closed for {self._closed_for:.0f} s: {failures} jobs in a row failed there within "
            f"{self._quick:.0f} s, while their like ran well elsewhere."
        )
        self._closed[name] = {"until": now + self._closed_for, "reason": reason}
        self._scheduler.close_machine(name, reason, now)

    def next_wake(self, now: float) -> float:
        if self._cleared:
            return now
        reopening = min((record["until"] for record in self._closed.values()), default=math.inf)
        return min(reopening, now + self._quick / 10 if self._doubted_since else math.inf)


def _live_attempts(run: Run) -> list[Attempt]:
    """Some of the attempts of its cluster, the oldest first."""
    return list(islice((each for each in run.job.cluster.attempts.values() if each.outcome is None), _WITNESSES))


def _note(machines: dict[str, None], name: str) -> None:
    """The latest few are enough to tell one machine from several."""
    machines.pop(name, None)
    machines[name] = None
    if len(machines) > _WITNESSES:
        del machines[next(iter(machines))]
