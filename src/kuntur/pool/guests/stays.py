"""The attempts of guests. Each is stored from its start order until its home has stored its end."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.pool.accounting import account_for
from kuntur.pool.dispatch import Worker
from kuntur.pool.guests.homes import GuestNews, Home
from kuntur.pool.leases import Leases
from kuntur.pool.orders import ForgetOrder, Order, PauseOrder, reminders
from kuntur.pool.records import Records
from kuntur.queue import codes
from kuntur.queue.job import Attempt
from kuntur.queue.state import Queue
from kuntur.scheduler import Match, Scheduler
from kuntur.slots.outcome import Outcome, StopMode, is_harsher

RECORD_VERSION = 1


class Record(msgspec.Struct):
    version: int
    home: str
    access_point: str
    home_attempt: int
    owner: str
    ad: WireAd
    attempt: Attempt
    """Its cluster and proc are 0, as the guest has no id in this pool."""
    scratch: str = ""
    paused_at: float = 0.0


@dataclass(slots=True, eq=False)
class Stay:
    home: Home
    record: Record
    match: Match

    @property
    def attempt(self) -> Attempt:
        return self.record.attempt


class Stays(dict[int, Stay]):
    """By the attempt's id here."""

    def __init__(self, queue: Queue, scheduler: Scheduler, records: Records, orders: list[Order]) -> None:
        super().__init__()
        self.of_home: dict[Home, dict[int, Stay]] = defaultdict(dict)
        """By the attempt's id at home."""
        self.leases = Leases()
        self._queue = queue
        self._scheduler = scheduler
        self._records = records
        self._orders = orders

    def track(self, stay: Stay, ticks: float) -> None:
        attempt = stay.attempt
        self[attempt.id] = self.of_home[stay.home][stay.record.home_attempt] = stay
        if attempt.outcome is None:
            self.leases.grant((attempt.worker, attempt.instance), attempt.id, attempt.lease, ticks)
            stay.home.lend(attempt.id, attempt.lease, ticks)

    def store(self, stay: Stay) -> None:
        self._records[str(stay.attempt.id)] = stay.record

    def forget(self, stay: Stay) -> None:
        if stay.attempt.outcome:
            del self[stay.attempt.id], self.of_home[stay.home][stay.record.home_attempt]
            del self._records[str(stay.attempt.id)]

    def on(self, worker: Worker) -> list[Stay]:
        return [self[id] for id in self.leases.held_by((worker.name, worker.instance))]

    def live(self, worker: Worker, id: int) -> Stay | None:
        if (stay := self.get(id)) is None or stay.attempt.outcome:
            return None
        return stay if (stay.attempt.worker, stay.attempt.instance) == (worker.name, worker.instance) else None

    def stop(self, stay: Stay, mode: StopMode, reason: str, code: int) -> None:
        attempt = stay.attempt
        if attempt.outcome is None and is_harsher(mode, attempt.stop_mode):
            attempt.stop_mode, attempt.stop_reason, attempt.stop_code = mode, reason, code
            self.store(stay)
            self._orders += reminders(attempt)

    def pause(self, stay: Stay, is_paused: bool) -> None:
        stay.attempt.is_paused = is_paused
        self.store(stay)
        self._orders.append(PauseOrder(stay.attempt.worker, stay.attempt.id, is_paused))

    def worker_joined(self, worker: Worker, listed: set[int], now: float, ticks: float) -> list[int]:
        """Returns the attempts that it was given."""
        self.leases.renew((worker.name, worker.instance), ticks)
        given = self.on(worker)
        for stay in given:
            if stay.attempt.id in listed:
                self._orders += reminders(stay.attempt)
            else:
                self.lose(stay, f"{worker.name} came back without the job.", now)
        return [stay.attempt.id for stay in given]

    def renew(self, worker: Worker, ticks: float) -> dict[int, float]:
        """For each of its guests, how many seconds of the lease at home have passed."""
        self.leases.renew((worker.name, worker.instance), ticks)
        return {stay.attempt.id: min(stay.attempt.lease, ticks - stay.home.renewed_at) for stay in self.on(worker)}

    def began(self, stay: Stay, at: float, now: float, scratch: str | None = None) -> None:
        """With `scratch`, it is executing."""
        attempt = stay.attempt
        if not attempt.began_at:
            attempt.began_at = at
            self._scheduler.began(stay.match, now)
        if attempt.stop_mode == "recall":
            attempt.stop_mode = None
        if scratch is not None and not attempt.executed_at:
            attempt.executed_at, stay.record.scratch = at, scratch
        self.store(stay)
        self.tell_home(stay)

    def progress(self, stay: Stay, of_job: WireAd, of_slot: WireAd, now: float) -> None:
        if of_slot:
            self._scheduler.claim_changed(stay.match, of_slot, now)
        if of_job:
            stay.home.tell(GuestNews(stay.record.home_attempt, progress=of_job))

    def paused(self, stay: Stay, is_paused: bool, at: float) -> None:
        if is_paused != bool(stay.record.paused_at):
            stay.record.paused_at = at * is_paused
            self.store(stay)
            stay.home.tell(GuestNews(stay.record.home_attempt, paused=(at, is_paused)))

    def ended(self, stay: Stay, outcome: Outcome, now: float) -> None:
        attempt = stay.attempt
        attempt.outcome = outcome
        if outcome.kind == "exited":
            attempt.began_at = attempt.began_at or outcome.at
        if attempt.began_at:
            account_for(self._queue, stay.match.job, attempt, outcome)
        self.leases.end((attempt.worker, attempt.instance), attempt.id)
        del stay.home.leases[attempt.id]
        was_refused = outcome.kind == "declined" and attempt.stop_mode is None
        self._scheduler.ended(stay.match, now, outcome.reason if was_refused else "")
        self.store(stay)
        self._orders.append(ForgetOrder(attempt.worker, attempt.id))
        self.tell_home(stay)

    def lose(self, stay: Stay, reason: str, now: float) -> None:
        self.ended(stay, Outcome("lost", now, reason=reason, code=codes.RECONNECT_FAILED), now)

    def tell_home(self, stay: Stay) -> None:
        record, attempt = stay.record, stay.attempt
        paused = (record.paused_at or attempt.began_at, bool(record.paused_at)) if attempt.executed_at else None
        times = attempt.began_at, attempt.executed_at
        stay.home.tell(GuestNews(record.home_attempt, *times, record.scratch, paused, outcome=attempt.outcome))
