"""The scheduler's face: events and the time go in, decisions come out."""

import math
from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.queue.job import Job
from kuntur.scheduler.budget import Budget, OutOfBudgetError
from kuntur.scheduler.decisions import Decision, Match
from kuntur.scheduler.ledger import Booking
from kuntur.scheduler.matcher import Matcher
from kuntur.scheduler.preemptor import Preemptor
from kuntur.scheduler.reserver import Reserver
from kuntur.scheduler.standby import note_run
from kuntur.scheduler.starter import Starter
from kuntur.scheduler.state import State
from kuntur.scheduler.why.idle import warning_for
from kuntur.slots.claim import SlotSpec

_SLICE_UNITS = 5000
"""For sorting new jobs, and as much again for matching."""
_PRIORITY_SECONDS = 0.25
_CLOCK_SECONDS = 2.0
_OVERDUE_SECONDS = 60.0


class Scheduler:
    def __init__(self, config: Config, records: MutableMapping[str, Any], now: float) -> None:
        self.state = State(config, records)
        self.machines = self.state.inventory.machines
        self._reserver = Reserver(self.state)
        self._matcher = Matcher(self.state, Starter(self.state, self._reserver))
        self._preemptor = Preemptor(self.state)
        self._has_work = False
        self.is_midway = False
        self._priorities_at = now
        self._clock_read_at = now

    def reconfigure(self, config: Config, now: float) -> None:
        """Raises InputError, and then changes nothing."""
        self.state.reconfigure(config, now)
        self._preemptor.start_over()
        self.look_again()

    def look_again(self) -> None:
        """Something has changed that may let a job start."""
        self.state.epoch += 1
        self._preemptor.look_again()
        self._has_work = True

    def machine_joined(self, name: str, specs: Iterable[SlotSpec], now: float) -> None:
        self.state.standby.cancel_all(name)
        self.state.inventory.join(name, specs, now)
        self.state.ledger.reoccupy(name, now)
        self.look_again()

    def machine_changed(self, name: str, slot: int, attributes: WireAd, now: float) -> None:
        if self.state.inventory.set_attributes(name, slot, attributes, now):
            self.look_again()

    def claim_changed(self, match: Match, attributes: WireAd, now: float) -> None:
        machine = self.machines.get(match.machine)
        if machine and match.booking and match.booking.matches[0] is match:
            machine.set_claim_attributes(match.claim, attributes)

    def machine_left(self, name: str, now: float) -> None:
        self.state.standby.cancel_all(name)
        self.state.inventory.leave(name)
        self.look_again()

    def close_machine(self, name: str, reason: str, now: float) -> None:
        """Give it no jobs, even if it joins again, until this is called with no reason."""
        self.state.standby.cancel_all(name)
        self.state.inventory.close(name, reason)
        self.look_again()

    def limit_running(self, access_point: str, most: int) -> None:
        self.state.ledger.most_running[access_point] = most
        self.state.standby.cancel_all()
        self.look_again()

    def jobs_idle(self, jobs: Sequence[Job], now: float) -> None:
        """The jobs are all of one cluster."""
        self.state.waiting.add(jobs)
        self._preemptor.look_again()
        self._has_work = True

    def job_withdrawn(self, job: Job) -> None:
        if job.place is not None:
            self.state.waiting.remove(job)
            self._has_work |= bool(self.state.reservations.of_shape)

    def adopt(self, match: Match, began: bool, now: float) -> None:
        """Take up a match from before a restart."""
        self.state.ledger.adopt(match, began, now)

    def began(self, match: Match, now: float) -> None:
        booking: Booking | None = match.booking
        if booking and booking.matches[0] is match:
            booking.began_at = now

    def ended(self, match: Match, now: float, declined: str = "", seconds: float | None = None) -> None:
        """`declined` is the worker's reason, if it refused the job. `seconds` is how long it ran, by the worker."""
        state = self.state
        booking: Booking | None = match.booking
        if booking is None:
            return
        has_run = booking.matches[0] is match and booking.began_at is not None and not declined
        if shape := booking.shape:
            if has_run and not match.job.cluster.is_guest:  # A guest starts only by leave of its home: no standby.
                note_run(shape, now - (booking.began_at or 0) if seconds is None else seconds)
            elif declined and (berth := state.inventory.find(match.machine, match.claim)):
                state.refusals.note(shape, berth, declined, now)
        state.epoch += state.ledger.end(match, now)
        state.standby.job_ended(booking, went_well=has_run)
        self._has_work = True

    def decide(self, now: float) -> list[Decision]:
        """One slice of work. `next_wake` says when to call again."""
        state = self.state
        self._keep_time(now)
        decisions: list[Decision] = []
        if self._has_work:
            self._match(decisions, now)
        if not self._has_work and now >= self._reserver.next_review and self._reserver.review(Budget(0), now):
            self.look_again()
        if not self._has_work and now >= self._preemptor.next_wake:
            self._preemptor.run(decisions, Budget(_SLICE_UNITS), now)
        return decisions + state.standby.take_recalls(now)

    def _match(self, decisions: list[Decision], now: float) -> None:
        state = self.state
        if state.inventory.is_outdated:
            state.start_over()
            self._preemptor.start_over()
        state.accountant.groups.share_out(state.inventory.total_weight)
        state.waiting.sort(Budget(_SLICE_UNITS), now)
        budget = Budget(_SLICE_UNITS)
        try:
            self._matcher.run(decisions, budget, now)
            state.standby.top_up(state.waiting, state.policy.standby_jobs, decisions, budget, now)
            self.is_midway = False
        except OutOfBudgetError:
            self.is_midway = True
        self._has_work = self.is_midway or bool(state.waiting.unsorted)
        if not state.waiting.unsorted and state.inventory.vocabulary.is_overgrown():
            state.inventory.is_outdated = True
        self._reserver.review_soon(now)

    def _keep_time(self, now: float) -> None:
        state = self.state
        if now >= state.accountant.next_save:
            self.save(now)
        if self._matcher.resting and now >= min(self._matcher.resting.values()):
            self._has_work = True
        if now >= state.refusals.next_wake:
            state.refusals.expire(now)
            self.look_again()
        if abs(now - self._priorities_at) >= _PRIORITY_SECONDS:
            self._priorities_at = now
            for account in state.waiting.lanes:
                state.accountant.advance(account, now)
        # A search that takes many slices would never end if its verdicts expired under it.
        if abs(now - self._clock_read_at) >= (_OVERDUE_SECONDS if self.is_midway else _CLOCK_SECONDS / 2):
            self._clock_read_at = now
            state.placer.expire()
            state.waiting.forget_idle_lenses()
            state.accountant.tidy()
            for lens in state.waiting.lenses.values():
                if lens.is_volatile:
                    lens.expire()
                    self._has_work = True

    @property
    def next_wake(self) -> float | None:
        state = self.state
        if self._has_work:
            return 0.0
        wake = min(state.accountant.next_save, state.refusals.next_wake, state.standby.next_wake)
        wake = min(wake, self._reserver.next_review, self._preemptor.next_wake, *self._matcher.resting.values())
        if state.inventory.open_count and state.waiting.reads_clock():
            wake = min(wake, self._clock_read_at + _CLOCK_SECONDS)
        return None if wake == math.inf else wake

    def could_ever_run(self, job: Job, now: float) -> str:
        """A warning if no slot now in the pool could run the job even when empty; otherwise nothing."""
        return warning_for(self.state, job, now) if self.machines else ""

    def priorities_changed(self) -> None:
        self.state.standby.cancel_all()
        self.look_again()

    def save(self, now: float) -> None:
        self.state.accountant.save(now)

    def submitter_ads(self, now: float) -> list[ClassAd]:
        """One for each submitter who has jobs waiting or running."""
        return [
            ClassAd(
                {
                    "MyType": "Submitter",
                    "Name": account.name,
                    "ScheddName": account.access_point,
                    "Machine": account.access_point.rpartition("@")[2],
                    "IdleJobs": account.idle,
                    "RunningJobs": account.running,
                    "WeightedRunningJobs": account.usage,
                }
            )
            for account in self.state.accountant.accounts.values()
            if account.idle or account.running
        ]
