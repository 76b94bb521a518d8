"""Local and scheduler universe jobs take no slot: they start in order, while their access point allows more."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from kuntur.classad import ClassAd, is_true
from kuntur.classad.meter import METER
from kuntur.job_terms import LOCAL_UNIVERSE, SCHEDULER_UNIVERSE
from kuntur.pool.access_points import AccessPoint
from kuntur.queue.job import Job

_LOOKS_A_TURN = 200


class LocalJobs:
    def __init__(self) -> None:
        self._waiting: dict[tuple[str, int], dict[Job, None]] = defaultdict(dict)
        self._running: Counter[tuple[str, int]] = Counter()
        self.may_start = False
        """Something has changed since `ready` last looked."""

    def add(self, job: Job) -> None:
        self._waiting[_line(job)][job] = None
        self.may_start = True

    def withdraw(self, job: Job) -> None:
        self._waiting[_line(job)].pop(job, None)

    def count(self, job: Job, change: int) -> None:
        self._running[_line(job)] += change
        self.may_start = True

    @property
    def has_waiting(self) -> bool:
        return any(self._waiting.values())

    def ready(self, access_point: AccessPoint, now: float) -> Iterator[Job]:
        """The jobs to start now. The caller counts each as running before it takes the next."""
        rules, name = access_point.rules, access_point.name
        for universe, start in ((SCHEDULER_UNIVERSE, rules.start_scheduler), (LOCAL_UNIVERSE, rules.start_local)):
            waiting = self._waiting[name, universe]
            refused, last_step = [], METER.end_of_slice()
            for job in list(islice(waiting, _LOOKS_A_TURN)):
                if METER.steps > last_step:
                    break
                host, ad = self._host_ad(access_point), job.ad
                # The access point offers no Memory or Disk, so clauses about them are undefined and refuse nothing.
                if ad.evaluate("Requirements", host, now) is False:
                    refused.append(job)
                elif start is None or is_true(start.evaluate(host, ad, now)):
                    del waiting[job]
                    yield job
            for job in refused:
                waiting[job] = waiting.pop(job)

    def _host_ad(self, access_point: AccessPoint) -> ClassAd:
        running = {
            "TotalLocalJobsRunning": self._running[access_point.name, LOCAL_UNIVERSE],
            "TotalSchedulerJobsRunning": self._running[access_point.name, SCHEDULER_UNIVERSE],
        }
        return ClassAd(running, access_point.rules.ad)


def _line(job: Job) -> tuple[str, int]:
    return job.cluster.access_point, job.cluster.universe
