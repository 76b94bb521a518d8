"""Work on many jobs that one event calls for. It is done a slice at a time, and the errands take turns."""

import hashlib
from collections.abc import Callable, Iterator
from itertools import islice

from kuntur.classad import parse
from kuntur.classad.meter import METER
from kuntur.job_terms import IDLE
from kuntur.pool.actions import Actions
from kuntur.pool.factories import Factories
from kuntur.pool.records import Records
from kuntur.queue import codes
from kuntur.queue.outbox import LogEvents
from kuntur.queue.selection import ACTING_COST, Scan, Selector
from kuntur.queue.state import Queue

_LOOKS_A_SLICE = 300

Errand = Callable[[float], bool]
"""Does one slice, and says whether that was the last."""


class Errands:
    def __init__(self, queue: Queue, actions: Actions, factories: Factories, removals: Records) -> None:
        self._factories = factories
        self._queue = queue
        self._actions = actions
        self._removals = removals
        """Dependants that are still to be removed. They are stored, as the job that named them may have left."""
        self._errands: dict[object, Errand] = {key: self._removal(key) for key in removals}

    @property
    def has_work(self) -> bool:
        return bool(self._errands or self._actions.dependants)

    def run(self, now: float) -> None:
        self._take_on_removals()
        if self._errands:
            key = next(iter(self._errands))
            errand = self._errands.pop(key)
            if not errand(now):
                self._errands[key] = errand
            self._take_on_removals()

    def _take_on_removals(self) -> None:
        while self._actions.dependants:
            (owner, constraint), reason = self._actions.dependants.popitem()
            key = hashlib.sha256(f"{owner} {constraint}".encode()).hexdigest()
            self._removals[key] = {"owner": owner, "constraint": constraint, "reason": reason}
            self._errands[key] = self._removal(key)

    def _removal(self, key: str) -> Errand:
        wanted, cursor = self._removals[key], None
        selector = Selector(constraint=parse(wanted["constraint"]), only_owner=wanted["owner"])

        def remove_some(now: float) -> bool:
            nonlocal cursor
            for cluster in self._factories.selected(selector, now) if cursor is None else ():
                self._factories.remove(cluster, now)
            scan = Scan(self._queue, selector, cursor, now)
            for _, jobs in scan.runs(ACTING_COST):
                for job in scan.affordable(jobs):
                    self._actions.remove(job, wanted["reason"], now)
            if (cursor := scan.cursor) is None:
                del self._removals[key]
            return cursor is None

        return remove_some

    def hold_unlogged(self, parcel: LogEvents, reason: str, errno: int) -> None:
        """Jobs that wait are held, as they would run unrecorded. One that runs is left to finish.

        This errand is not stored: an access point repeats its complaint to a manager that has restarted.
        """
        ids = _jobs_in(parcel)

        def hold_some(now: float) -> bool:
            looks, last_step = 0, METER.end_of_slice()
            for id in islice(ids, _LOOKS_A_SLICE):
                looks += 1
                if (job := self._queue.find(*id)) and job.status == IDLE:
                    self._actions.hold(job, reason, codes.UNWRITABLE_LOG, errno, now)
                if METER.steps > last_step:
                    return False
            return looks < _LOOKS_A_SLICE

        self._errands[parcel.serial] = hold_some


def _jobs_in(parcel: LogEvents) -> Iterator[tuple[int, int]]:
    return ((event.cluster, event.proc + offset) for event in parcel.events for offset in range(event.count))
