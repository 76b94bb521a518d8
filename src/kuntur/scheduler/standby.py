"""Standby matches: the next jobs of a shape wait at the worker behind a short one, and inherit its claim.

Fair share has just given the claim to that shape, and the decision is taken to stand for a second. Then the claim
runs dry and is given out afresh. A job that would have had it first ends the arrangement at once.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass

from kuntur.scheduler.accounts import Accountant
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.decisions import Decision, Match, Recall
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.ledger import Booking
from kuntur.scheduler.shapes import Batch, Shape, order_of
from kuntur.scheduler.waiting import Waiting

SHORT_SECONDS = 1.0
_SECONDS_AHEAD = 0.15
"""The work that waits behind a claim covers the worker's gathering of reports, a commit and the way back."""
_FEWEST = 2


@dataclass(slots=True)
class _Lease:
    shape: Shape
    first_order: int
    """That of the job that won the claim. The submitter's jobs before it did not fit."""
    ends_at: float
    recall_at: float = math.inf


class Standby:
    def __init__(self, accountant: Accountant) -> None:
        self.next_wake = math.inf
        self._accountant = accountant
        self._leases: dict[Booking, _Lease] = {}
        self._hungry: dict[Booking, None] = {}
        self._recalls: list[Decision] = []

    def consider(self, booking: Booking, shape: Shape, berth: Berth, now: float) -> None:
        """Call it for a claim just given to a shape of short jobs."""
        worklife = berth.slot.ad.number("ClaimWorklife", -1, now=now)
        seconds = SHORT_SECONDS if worklife < 0 else min(worklife, SHORT_SECONDS)
        self._leases[booking] = _Lease(shape, order_of(booking.matches[0].job), now + seconds)
        self._hungry[booking] = None

    def job_ended(self, booking: Booking, went_well: bool) -> None:
        if booking not in self._leases:
            return
        if not booking.matches:
            del self._leases[booking]
        elif went_well:
            self._hungry[booking] = None
        else:
            self.cancel(booking)

    def cancel(self, booking: Booking) -> None:
        self._leases.pop(booking, None)
        self._recalls += [Recall(match) for match in booking.matches[1:]]

    def cancel_all(self, machine: str | None = None) -> None:
        for booking in list(self._leases):
            if machine in (None, booking.matches[0].machine):
                self.cancel(booking)

    def jobs_arrived(self, shape: Shape, batch: Batch) -> None:
        if not self._leases:
            return
        job, turn = batch.first(), self._accountant.turn
        for booking, lease in list(self._leases.items()):
            last = booking.matches[-1].job
            if shape is lease.shape:
                goes_first = job.priority > last.priority
            elif shape.account is booking.account:
                goes_first = order_of(job) < order_of(last)
            else:
                is_new = shape.count == batch.count
                goes_first = is_new and turn(shape.account) < turn(booking.account, -booking.weight)
            if goes_first:
                self.cancel(booking)

    def take_recalls(self, now: float) -> list[Decision]:
        if now >= self.next_wake:
            self.next_wake = math.inf
            for booking, lease in list(self._leases.items()):
                if now >= lease.recall_at:
                    self.cancel(booking)
                else:
                    self.next_wake = min(self.next_wake, lease.recall_at)
        recalls, self._recalls = self._recalls, []
        return recalls

    def top_up(self, waiting: Waiting, most: int, decisions: list[Decision], budget: Budget, now: float) -> None:
        """Only once no waiting job fits an open slot. Claims take a job each in turn, which keeps the jobs' order."""
        while self._hungry:
            budget.spend(10)
            booking = next(iter(self._hungry))
            del self._hungry[booking]
            lease = self._leases.get(booking)
            depth = min(most, _depth(lease.shape)) if lease else 0
            if lease and now < lease.ends_at and len(booking.matches) <= depth and _is_next(lease, waiting):
                job, holder = lease.shape.first(), booking.matches[0]
                waiting.remove(job)
                match = Match(job, holder.machine, holder.claim, 0, holder.attributes, booking)
                booking.matches.append(match)
                decisions.append(match)
                lease.recall_at = now + SHORT_SECONDS
                self.next_wake = min(self.next_wake, lease.recall_at)
                if len(booking.matches) <= depth:
                    self._hungry[booking] = None


def note_run(shape: Shape, seconds: float) -> None:
    if seconds >= SHORT_SECONDS:
        shape.short_runs = 0
        return
    shape.short_runs += 1
    shape.short_seconds += (seconds - shape.short_seconds) / min(shape.short_runs, 8)


def _depth(shape: Shape) -> int:
    """It grows with the evidence, so that one quick job does not strand many long ones."""
    return max(_FEWEST, min(shape.short_runs // 2, int(_SECONDS_AHEAD / max(shape.short_seconds, 0.001))))


def _is_next(lease: _Lease, waiting: Waiting) -> bool:
    """Whether no other shape of the submitter has reached the front since the claim was won."""
    shape = lease.shape
    if shape.order is None or not shape.short_runs:
        return False
    for lane in waiting.lanes[shape.account].values():
        place = bisect_right(lane.orders, lease.first_order)
        if place < len(lane.orders) and lane.orders[place] < shape.order:
            return False
    return True
