"""The claims in use: who is charged for each, and which jobs have it or wait behind it."""

import math
from collections import Counter

import msgspec

from kuntur.classad import ClassAd
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.scheduler.accounts import Account, Accountant
from kuntur.scheduler.decisions import Match
from kuntur.scheduler.inventory import Berth, Inventory
from kuntur.scheduler.limits import Draws, Limits, parse_draws
from kuntur.scheduler.shapes import Shape
from kuntur.slots.amounts import without_drift
from kuntur.slots.claim import Claim

MATCHED_LIMITS = "MatchedConcurrencyLimits"


class Booking(msgspec.Struct, eq=False):
    """One claim, from its match to its release."""

    matches: list[Match]
    """The job that has the claim, then those on standby."""
    account: Account
    weight: float
    draws: Draws
    made_at: float
    shape: Shape | None
    """None if it was found running after a restart."""
    began_at: float | None = None
    """When the job that has the claim began."""
    is_leaving: bool = False
    gang: "list[Booking] | None" = None
    """The bookings of a parallel job share this list of them all."""


class Ledger:
    def __init__(self, inventory: Inventory, accountant: Accountant, limits: Limits) -> None:
        self.bookings: dict[str, dict[tuple[int, int], Booking]] = {}
        """By machine, then by slot and claim number."""
        self.running: Counter[str] = Counter()
        self.most_running: dict[str, int] = {}
        """Both count bookings, by access point."""
        self._gangs: dict[int, list[Booking]] = {}
        self._inventory = inventory
        self._accountant = accountant
        self._limits = limits

    def on(self, berth: Berth) -> list[Booking]:
        booked, slot = self.bookings.get(berth.machine.name, {}), berth.slot
        return [booked[key] for number in slot.claims if (key := (slot.spec.id, number)) in booked]

    def has_room(self, access_point: str, slots: int) -> bool:
        return self.running[access_point] + slots <= self.most_running.get(access_point, math.inf)

    def book(self, match: Match, shape: Shape, weight: float, draws: Draws, now: float) -> Booking:
        booking = Booking([match], shape.account, weight, draws, now, shape)
        self._enter(booking, now)
        self._occupy(match, now)
        return booking

    def adopt(self, match: Match, began: bool, now: float) -> None:
        booking = self.bookings.get(match.machine, {}).get(_key(match.claim))
        if booking is None:
            ad = match.job.ad
            account = self._accountant.of_job(ad, match.job.cluster, now)
            draws = parse_draws(ad.string(MATCHED_LIMITS if began and MATCHED_LIMITS in ad else "ConcurrencyLimits"))
            booking = Booking(
                [match], account, self._inventory.weigh(None, match.claim.resources, now), draws, now, None
            )
            self._enter(booking, None)
        else:
            booking.matches.insert(0 if began else len(booking.matches), match)
            match.booking = booking
        if began:
            booking.began_at = match.job.ad.number("JobCurrentStartDate", now)

    def _enter(self, booking: Booking, now: float | None) -> None:
        match = booking.matches[0]
        match.booking = booking
        self.bookings.setdefault(match.machine, {})[_key(match.claim)] = booking
        self._accountant.charge(booking.account, booking.weight, 1, now)
        self._limits.draw(booking.draws, 1)
        self.running[match.job.cluster.access_point] += 1
        if match.job.cluster.universe == PARALLEL_UNIVERSE:
            booking.gang = self._gangs.setdefault(match.job.cluster.id, [])
            booking.gang.append(booking)

    def mark_leaving(self, booking: Booking, is_leaving: bool = True) -> None:
        account = booking.account
        account.leaving = without_drift(account.leaving + (is_leaving - booking.is_leaving) * booking.weight)
        booking.is_leaving = is_leaving

    def _occupy(self, match: Match, now: float) -> None:
        if machine := self._inventory.machines.get(match.machine):
            is_new = machine.tenancy(match.claim) is None
            machine.occupy(match.claim, _open_ad(match), now)
            if is_new and (berth := self._inventory.find(match.machine, match.claim)):
                self._inventory.claims_changed(berth)

    def reoccupy(self, name: str, now: float) -> None:
        """A machine has joined, perhaps with jobs that it kept running meanwhile."""
        machine = self._inventory.machines[name]
        for booking in self.bookings.get(name, {}).values():
            match = booking.matches[0]
            if machine.tenancy(match.claim) is None:
                self._occupy(match, booking.began_at or now)
            weight = self._inventory.weigh(self._inventory.find(name, match.claim), match.claim.resources, now)
            if weight != booking.weight and not booking.is_leaving:
                self._accountant.charge(booking.account, weight - booking.weight, 0, now)
                booking.weight = weight

    def end(self, match: Match, now: float) -> bool:
        """True if the claim is released, and not inherited."""
        booking: Booking = match.booking
        match.booking = None
        had_claim = booking.matches[0] is match
        booking.matches.remove(match)
        if had_claim and booking.is_leaving:
            self.mark_leaving(booking, False)
        if booking.matches:
            if had_claim:
                booking.began_at = now
                self._occupy(booking.matches[0], now)
            return False
        if booking.gang:
            booking.gang.remove(booking)
            if not booking.gang:
                del self._gangs[match.job.cluster.id]
        booked = self.bookings[match.machine]
        del booked[_key(match.claim)]
        if not booked:
            del self.bookings[match.machine]
        self._accountant.charge(booking.account, -booking.weight, -1, now)
        self._limits.draw(booking.draws, -1)
        self.running[match.job.cluster.access_point] -= 1
        if machine := self._inventory.machines.get(match.machine):
            machine.release(match.claim, now)
            if berth := self._inventory.find(match.machine, match.claim):
                self._inventory.claims_changed(berth)
        return True


def _key(claim: Claim) -> tuple[int, int]:
    return claim.slot, claim.number


def _open_ad(match: Match) -> ClassAd:
    """A job with an attempt has an open ad. Opening it here spares building it twice."""
    job = match.job
    job.open_ad = job.ad
    return job.open_ad
