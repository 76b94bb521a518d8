"""Resources that are kept for a job as they come free, and what may run in them meanwhile."""

import math
from dataclasses import dataclass
from typing import Literal

from kuntur.classad import ClassAd
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.ledger import Booking, Ledger
from kuntur.scheduler.policy import Policy
from kuntur.scheduler.prospects import Resources, add_to, free_in, shortfall
from kuntur.scheduler.shapes import Shape
from kuntur.slots.amounts import without_drift
from kuntur.slots.claim import Claim


@dataclass(slots=True, eq=False)
class Reservation:
    """For whichever job is first in its shape."""

    kind: Literal["wide", "gang", "preemption"]
    shape: Shape
    needs: dict[Berth, Resources]
    weight: float
    made_at: float
    rival: Account | None = None
    """Who would have had the resources."""
    expected_start: float = 0.0
    estimated_at: float | None = None

    def is_met(self) -> bool:
        return not any(shortfall(need, free_in(berth.slot)) for berth, need in self.needs.items())


class Reservations:
    """Only preemptions share a slot, and they need no more than their victims free. So none waits for another."""

    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self.of_shape: dict[Shape, list[Reservation]] = {}
        self.on_berth: dict[Berth, list[Reservation]] = {}
        self._weights: dict[Account, float] = {}
        self._ledger = ledger
        self._policy = policy

    def all(self) -> list[Reservation]:
        return [reservation for held in self.of_shape.values() for reservation in held]

    def weight_of(self, account: Account) -> float:
        return self._weights.get(account, 0.0)

    def make(self, reservation: Reservation) -> None:
        account = reservation.shape.account
        self._weights[account] = self.weight_of(account) + reservation.weight
        self.of_shape.setdefault(reservation.shape, []).append(reservation)
        for berth in reservation.needs:
            self.on_berth.setdefault(berth, []).append(reservation)

    def drop(self, reservation: Reservation) -> None:
        shape = reservation.shape
        self._weights[shape.account] = without_drift(self._weights[shape.account] - reservation.weight)
        self.of_shape[shape].remove(reservation)
        if not self.of_shape[shape]:
            del self.of_shape[shape]
        for berth in reservation.needs:
            self.on_berth[berth].remove(reservation)
            if not self.on_berth[berth]:
                del self.on_berth[berth]

    def barring(self, shape: Shape, berth: Berth, free: Resources, claim: Claim, now: float) -> Reservation | None:
        """The reservation that keeps a job of this shape from taking `claim` out of `free`."""
        held = self.on_berth.get(berth)
        if not held or any(reservation.shape is shape for reservation in held):
            return None
        need: Resources = {}
        for reservation in held:
            add_to(need, reservation.needs[berth])
        if all(not taken or free.get(name, 0) - taken >= need.get(name, 0) for name, taken in claim.resources.items()):
            return None
        duration = self._declared(shape.ad, now)
        if duration < math.inf and all(now + duration <= self.expected_start(each, now) for each in held):
            return None
        return held[0]

    def expected_start(self, reservation: Reservation, now: float) -> float:
        if reservation.kind == "preemption":
            return now
        if reservation.estimated_at != now:
            rooms = [self._expected_room(berth, need, now) for berth, need in reservation.needs.items()]
            reservation.expected_start, reservation.estimated_at = max(rooms), now
        return reservation.expected_start

    def _expected_room(self, berth: Berth, need: Resources, now: float) -> float:
        free, at = dict(free_in(berth.slot)), now
        ends = {booking: self._expected_end(booking, now) for booking in self._ledger.on(berth)}
        for booking in sorted(ends, key=ends.__getitem__):
            if not shortfall(need, free):
                break
            add_to(free, booking.matches[0].claim.resources)
            at = max(at, ends[booking])
        return at

    def _expected_end(self, booking: Booking, now: float) -> float:
        """A job that declares nothing is taken to be halfway through."""
        began = booking.began_at or now
        duration = self._declared(booking.matches[0].job.ad, now)
        return began + (duration if duration < math.inf else 2 * (now - began))

    def _declared(self, job: ClassAd, now: float) -> float:
        formula = self._policy.declared_duration
        seconds = formula and formula.evaluate(job, None, now)
        return seconds if isinstance(seconds, int | float) and seconds > 0 else math.inf
