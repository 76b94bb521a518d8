"""The manager's end of each worker's link: reports become calls on the core."""

import logging
import time

from kuntur.classad.wire import WireAd
from kuntur.manager.engine import Engine, ticks
from kuntur.manager.outpost_links import hear_outpost
from kuntur.pool.dispatch import Worker
from kuntur.pool.guests import Stay
from kuntur.protocol import work
from kuntur.protocol.link import Link
from kuntur.protocol.message import Message
from kuntur.queue.attributes import LONGEST_REASON, sound
from kuntur.slots.figures import figures_in
from kuntur.slots.outcome import Outcome

_CLOCK_TOLERANCE = 10.0
_IN_LOCKSTEP = (work.Executing, work.Ended)
_log = logging.getLogger(__name__)


class WorkerSession:
    def __init__(self, engine: Engine, links: dict[str, Link], link: Link) -> None:
        self._engine = engine
        self._lockstep = engine.lines["worker"].lockstep
        """It gathers nothing while another line is read, so outposts and local workers are heard at once."""
        self._links = links
        self._link = link
        self._worker: Worker | None = None
        self._clock_behind = 0.0

    def hear(self, messages: list[Message]) -> None:
        now = self._lockstep.now()
        for message in messages:
            if not isinstance(message, _IN_LOCKSTEP) or message.attempt in self._engine.pool.guests.stays:
                self._lockstep.catch_up(self._link)
            if not self._link.is_open:  # A report has failed, and what follows must not overtake its repetition.
                break
            if isinstance(message, work.WorkerHello):
                self._greet(message, now)
            elif self._worker is None or self._links.get(self._worker.name) is not self._link:
                return
            elif isinstance(message, work.Renew):
                self._renew(self._worker, message)
            elif not self._engine.fault:
                # During a fault reports are dropped. Afterwards the link is closed, and the worker repeats them.
                self._take(self._worker, message, now)
        self._engine.wake()

    def _renew(self, worker: Worker, request: work.Renew) -> None:
        # A successor waits out one lease from when it took over, so a deposed manager must not extend any.
        if self._engine.is_leading:
            pool = self._engine.pool
            pool.dispatch.leases.renew((worker.name, worker.instance), ticks())
            self._link.send(work.Renewed(request.asked_at, pool.guests.stays.renew(worker, ticks())))

    def _greet(self, hello: work.WorkerHello, now: float) -> None:
        pool = self._engine.pool
        rival, known = self._links.get(hello.name), pool.dispatch.workers.get(hello.name)
        if rival and rival is not self._link:
            self._lockstep.catch_up(rival)
            has_jobs = bool(pool.dispatch.leases.held_by((hello.name, hello.instance)))
            if known and known.instance != hello.instance and rival.is_open and not has_jobs:
                _log.error(
                    "Two workers are named %s. Give the one at %s its own STARTD_NAME.", hello.name, self._address
                )
                self._link.close()
                return
            rival.close()
        self._links[hello.name] = self._link
        if hello.sent_at and abs(now - hello.sent_at) > _CLOCK_TOLERANCE:
            self._clock_behind = now - hello.sent_at
            _log.warning(
                "The clock of %s is off by %.0f s. Its reports are corrected.", hello.name, -self._clock_behind
            )
        is_outpost = hello.is_outpost and bool(hello.access_point)
        self._worker = Worker(hello.name, hello.instance, self._address, hello.access_point, is_outpost)
        if not self._engine.fault:
            pool.worker_joined(self._worker, hello.slots, hello.attempts, now, ticks())
        _log.info(
            "The worker %s joined, with %d slots and %d attempts.", hello.name, len(hello.slots), len(hello.attempts)
        )

    def _when(self, at: float, now: float) -> float:
        """A time on the worker's clock, on the manager's."""
        at += self._clock_behind
        return at if 0 < at < now else now

    @property
    def _address(self) -> str:
        return self._link.peer.address

    def _of_job(self, reported: WireAd) -> WireAd:
        """An outpost is the access point's own daemon, and also tells where a job is."""
        return sound(reported) if self._worker and self._worker.is_outpost else figures_in(reported)

    def _sound(self, outcome: Outcome, now: float) -> Outcome:
        outcome.at, outcome.usage = self._when(outcome.at, now), self._of_job(outcome.usage)
        outcome.reason = outcome.reason.replace("\0", "")[:LONGEST_REASON]
        return outcome

    def _take_of_guest(self, stay: Stay, report: work.Report, now: float) -> None:
        stays = self._engine.pool.guests.stays
        match report:
            case work.Ended():
                stays.ended(stay, self._sound(report.outcome, now), now)
            case work.Executing():
                stays.began(stay, self._when(report.at, now), now, report.scratch)
            case work.Accepted():
                stays.began(stay, self._when(report.at, now), now)
            case work.Progress():
                stays.progress(stay, self._of_job(report.job), sound(report.slot), now)
            case work.Paused():
                stays.paused(stay, report.is_paused, self._when(report.at, now))

    def _take(self, worker: Worker, message: Message, now: float) -> None:
        pool, name = self._engine.pool, worker.name
        reports, stays = pool.reports, pool.guests.stays
        match message:
            case work.Report() if stays and (stay := stays.live(worker, message.attempt)):
                self._take_of_guest(stay, message, now)
            case work.Ended():
                steps = reports.ended_in_steps(name, message.attempt, self._sound(message.outcome, now), now)
                self._lockstep.add(self._link, work.Ended, steps)
            case work.Executing():
                at = self._when(message.at, now)
                steps = reports.executing_in_steps(name, message.attempt, at, message.scratch, now)
                self._lockstep.add(self._link, work.Executing, steps)
            case work.Accepted():
                reports.accepted(name, message.attempt, self._when(message.at, now), now)
            case work.Progress():
                reports.progress(name, message.attempt, self._of_job(message.job), sound(message.slot), now)
            case work.Paused():
                reports.paused(name, message.attempt, message.is_paused, self._when(message.at, now), now)
            case work.SlotAttributes() if name in pool.scheduler.machines:
                pool.scheduler.machine_changed(name, message.slot, message.attributes, now)
            case work.SlotsChanged() if name in pool.scheduler.machines:
                pool.lay_out(name, message.slots, now)
            case work.Goodbye():
                pool.worker_closing(name, now)
            case _ if worker.is_outpost:
                hear_outpost(pool, worker, message, now)

    def end(self) -> None:
        if self._worker and self._links.get(self._worker.name) is self._link:
            _log.info("The worker %s has gone.", self._worker.name)
            del self._links[self._worker.name]
            self._engine.pool.worker_left(self._worker.name, time.time())
            self._engine.wake()
