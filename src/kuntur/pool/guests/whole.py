"""A guest's way from the lobby to a stay, and the comings and goings of homes."""

import math

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.errors import KunturError
from kuntur.pool.dispatch import Dispatch
from kuntur.pool.guests.homes import GuestNews, Home, Word
from kuntur.pool.guests.lobby import Lobby, ad_from
from kuntur.pool.guests.stays import RECORD_VERSION, Record, Stay, Stays
from kuntur.pool.leases import sound_lease
from kuntur.pool.orders import Order, StartOrder
from kuntur.pool.records import Records
from kuntur.queue import runs
from kuntur.queue.job import Attempt, encode_ad
from kuntur.queue.state import Queue
from kuntur.scheduler import Match, Scheduler
from kuntur.slots.outcome import Outcome

_END_KEPT_SECONDS = 30 * 86400
"""For a home that never comes back."""


class Guests:
    def __init__(self, queue: Queue, scheduler: Scheduler, dispatch: Dispatch, records: Records) -> None:
        self.homes: dict[str, Home] = {}
        self._orders: list[Order] = []
        self.lobby = Lobby(scheduler, dispatch.workers)
        self.stays = Stays(queue, scheduler, records, self._orders)
        self._queue = queue
        self._scheduler = scheduler
        self._workers = dispatch.workers
        self._records = records

    def restore(self, now: float, ticks: float) -> None:
        for key, stored in list(self._records.items()):
            if stored["version"] > RECORD_VERSION:
                raise KunturError("A later version of Kuntur stored this pool's guests. Upgrade this one.")
            record = msgspec.convert(stored, Record)
            attempt = record.attempt
            if attempt.outcome and attempt.outcome.at < now - _END_KEPT_SECONDS:
                del self._records[key]
                continue
            assert attempt.claim
            home = self.homes.setdefault(record.home, Home(record.home, record.access_point))
            match = Match(self.lobby.job_of(home, record.owner, record.ad, now), attempt.worker, attempt.claim)
            self.stays.track(Stay(home, record, match), ticks)
            if attempt.outcome is None:
                self._scheduler.adopt(match, bool(attempt.began_at), now)

    def home_joined(self, name: str, access_point: str, domain: str, authority: str, now: float) -> Home:
        self.home_left(name, now)
        home = self.homes.setdefault(name, Home(name, access_point))
        home.domain, home.authority, home.next_renewal = domain, authority, 0.0
        for stay in self.stays.of_home[home].values():
            self.stays.tell_home(stay)
        return home

    def home_left(self, name: str, now: float) -> None:
        """Its guests run on until their leases end."""
        if home := self.homes.get(name):
            self.lobby.turn_out(home, now)
            home.next_renewal, home.unsaid = math.inf, []
            if not self.stays.of_home[home]:
                del self.homes[name], self.stays.of_home[home]

    def start(
        self,
        home: Home,
        id: int,
        shared: bytes,
        own: WireAd,
        lease: float,
        ticket: str,
        files_at: str,
        now: float,
        ticks: float,
    ) -> None:
        """The home's answer to a `TakeGuest`. `id` is the attempt's there. Raises Rejected."""
        if id in self.stays.of_home[home]:
            return
        named = ClassAd.from_wire(ad_from(shared, own))
        job_id = named.integer("ClusterId"), named.integer("ProcId")
        offered = self.lobby.offered(home, job_id)
        ad = self.lobby.admit(home, offered.cluster.owner, shared, own) if offered else {}
        if (match := self.lobby.call(home, job_id, now)) is None:
            reason = "Its slot was gone by the time that its home answered."
            home.tell(GuestNews(id, outcome=Outcome("declined", now, reason=reason)))
            return
        worker, owner, serial = self._workers[match.machine], match.job.cluster.owner, self._queue.take_serial()
        attempt = Attempt(serial, 0, 0, worker.name, worker.instance, sound_lease(lease), ticket, now, match.claim)
        attempt.slot_name = self._scheduler.machines[match.machine].slot_name(match.claim)
        stay = Stay(home, Record(RECORD_VERSION, home.name, home.access_point, id, owner, ad, attempt), match)
        self.stays.track(stay, ticks)
        self.stays.store(stay)
        given = runs.provisioned(attempt)
        self._orders.append(StartOrder(worker.name, attempt, encode_ad(ad), given, files_at, 0, (id, home.authority)))

    def preempt(self, match: Match, reason: str, code: int, now: float) -> None:
        self.lobby.release(match.job, now)
        for stay in self.stays.on(self._workers[match.machine]):
            if stay.match is match:
                self.stays.stop(stay, "retire", reason, code)

    def tend(self, now: float, ticks: float) -> None:
        self.lobby.tend(now, ticks)
        for home in self.homes.values():
            if ticks >= home.next_renewal:
                home.renew(ticks)

    @property
    def next_ticks(self) -> float:
        renewals = (home.next_renewal for home in self.homes.values())
        return min(self.stays.leases.next_check, self.lobby.next_ticks, *renewals)

    def take_orders(self) -> list[Order]:
        orders = self._orders[:]
        self._orders.clear()
        return orders

    def take_words(self) -> dict[str, list[Word]]:
        """Like orders, they leave once the changes taken with them are committed."""
        words = {name: home.unsaid for name, home in self.homes.items() if home.unsaid}
        for name in words:
            self.homes[name].unsaid = []
        return words
