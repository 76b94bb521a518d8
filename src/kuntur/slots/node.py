"""The worker's core: every attempt on this machine, from its start order until the manager has stored its end."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from kuntur.classad.wire import WireAd
from kuntur.slots import policy, reasons, usage
from kuntur.slots.claim import Claim
from kuntur.slots.lifecycle import Lifecycle
from kuntur.slots.machine import Machine
from kuntur.slots.outcome import Outcome
from kuntur.slots.policy import Closing
from kuntur.slots.run import CannotRun, Effects, Eviction, Exit, Measurement, Run

_LEASE_ENDED = Eviction("kill", "The worker lost the manager until the job's lease ended.", reasons.LEASE_ENDED)
_DOUBT_A_SECOND = 0.05


@dataclass(frozen=True)
class Rules:
    report_interval: float = 300.0
    enforces_disk: bool = False
    doubt: float = 0.0
    """Seconds for which a job's end is held back, as the signal that caused it may be meant for the machine."""


class Node:
    def __init__(self, machine: Machine, effects: Effects) -> None:
        self.machine = machine
        self.rules = Rules()
        self.runs: dict[int, Run] = {}
        self.active: dict[int, Run] = {}
        """Those that have begun and not ended."""
        self.closing: Closing | None = None
        self._effects = effects
        self._lifecycle = Lifecycle(machine, effects, self._ended)
        self._standby: dict[tuple[int, int], deque[Run]] = {}
        self._uncovered: list[Run] = []
        self._ready: deque[Run] = deque()
        self._freed: deque[Claim] = deque()
        self._is_admitting = False
        self._doubted: dict[int, tuple[float, Exit]] = {}
        self.last_ended_at = 0.0

    @property
    def next_wake(self) -> float | None:
        return min([*self._lifecycle.alarms.values(), *(at for at, _ in self._doubted.values())], default=None)

    def has_heir(self, run: Run) -> bool:
        """Whether another job waits here for its claim."""
        return run.claim is not None and (run.claim.slot, run.claim.number) in self._standby

    def offer(self, run: Run, is_covered: bool, now: float) -> None:
        """A start order. Unless a recent renewal covers its lease, it waits for `covered`."""
        if self.runs.setdefault(run.id, run) is not run:
            return
        if is_covered and not self._uncovered:
            self._ready.append(run)
            self._admit_ready(now)
        else:
            self._uncovered.append(run)

    def covered(self, now: float) -> None:
        self._ready.extend(self._uncovered)
        self._uncovered.clear()
        self._admit_ready(now)

    def restore(self, run: Run, now: float) -> None:
        """Take up an attempt that an earlier worker began. The keeper's news of it follows as events."""
        status = run.status
        self.runs[run.id] = run
        if status.phase == "ended":
            self._effects.clean(run)
            return
        self.active[run.id], run.is_accepted = run, True
        if run.claim:
            self.machine.occupy(run.claim, run.ad, status.began_at)
        if status.stop or status.phase == "deferred":
            self._lifecycle.alarms[run.id] = status.kill_at
        if status.stop:
            self._lifecycle.show(run, "Preempting", "Vacating", now)
        if status.phase == "fetching":
            self._effects.fetch(run)
        elif status.phase == "delivering" and not self._effects.deliver(run):
            self._lifecycle.delivered(run, {}, None, now)

    def repeat_reports(self) -> None:
        for run in self.runs.values():
            status = run.status
            if run.is_accepted:
                self._effects.report_accepted(run)
            if status.executed_at:
                self._effects.report_executing(run)
            if status.phase == "ended" and status.outcome:
                self._effects.report_ended(run, status.outcome)
            elif run.is_accepted:
                self._effects.report_paused(run, status.paused_at or status.began_at)
                self._effects.report_progress(run, status.usage, run.shown)

    def stored(self, id: int) -> None:
        run = self.runs.get(id)
        if run and run.status.phase == "ended":
            self._effects.forget(self.runs.pop(id))

    def stop(self, id: int, eviction: Eviction, now: float) -> None:
        run = self.runs.get(id)
        if run and run.status.phase == "waiting":
            self._decline(run, eviction.reason or "It was recalled.", now)
        elif id not in self.active or not run or eviction.mode == "recall":
            return
        elif eviction.mode != "retire":
            self._lifecycle.stop(run, eviction, now)
        elif not run.status.retirement:
            run.status.retirement = Eviction("vacate", eviction.reason, eviction.code)
            self._effects.save(run)
            self._enforce(run, now)

    def pause(self, id: int, is_paused: bool, now: float) -> None:
        if run := self.active.get(id):
            self._lifecycle.pause(run, "user" if is_paused else "", now)

    def close(self, closing: Closing | None, now: float) -> None:
        """Take no more jobs, and stop those that run at the pace given; or, with None, open again."""
        self.closing = closing
        for run in [run for run in self.runs.values() if closing and run.status.phase == "waiting"]:
            self._decline(run, closing.reason if closing else "", now)
        for run in self._still_active():
            if closing and closing.pace == "fast":
                self._lifecycle.stop(run, Eviction("kill", closing.reason, closing.code), now)
        self.review(now)

    def fetched(self, id: int, manifest: bytes, now: float) -> None:
        self._lifecycle.fetched(self.active[id], manifest, now)

    def fetch_failed(self, id: int, failure: CannotRun, now: float) -> None:
        self._lifecycle.refuse(self.active[id], failure, now)

    def delivered(self, id: int, measured: WireAd, failure: CannotRun | None, now: float) -> None:
        self._lifecycle.delivered(self.active[id], measured, failure, now)

    def started(self, id: int, at: float) -> None:
        if run := self.active.get(id):
            self._lifecycle.started(run, at)

    def exited(self, id: int, end: Exit, now: float) -> None:
        if (run := self.active.get(id)) and run.status.phase == "running":
            if self.rules.doubt and not end.was_stopped:
                # A script whose child was signalled may well exit with 0, but short jobs cannot afford the whole wait.
                is_suspect = end.status or self.closing
                share = math.inf if is_suspect else (end.at - run.status.executed_at) * _DOUBT_A_SECOND
                self._doubted[id] = now + min(self.rules.doubt, share), end
            else:
                self._lifecycle.exited(run, end, now)

    def expired(self, id: int, now: float) -> None:
        """Its lease has ended, and the keeper is killing what is left of it."""
        if (run := self.active.get(id)) and run.status.phase in ("running", "delivering"):
            # If it had ended by itself, its result stands for as long as the manager takes it.
            run.status.stop = _LEASE_ENDED
        elif run:
            self._lifecycle.lose(run, _LEASE_ENDED.reason, _LEASE_ENDED.code, now)

    def lost(self, ids: list[int], now: float) -> None:
        """The keeper died, and every process that these attempts had is dead."""
        for id in ids:
            reason = f"The process that kept the jobs of {self.machine.name} died, so they were killed."
            self._lifecycle.lose(self.active[id], reason, reasons.WORKER_ERROR, now)

    def measured(self, measurements: dict[int, Measurement], now: float) -> None:
        for id, measurement in measurements.items():
            if (run := self.active.get(id)) and run.status.phase == "running":
                self._lifecycle.accept(run)  # It may still be opening a FIFO, or a file on a mount that hangs.
                self._note_usage(run, measurement, now)
                if measurement.oom:
                    self._lifecycle.stop(run, self._lifecycle.out_of_memory(run, measurement.peak), now)

    def disk_measured(self, id: int, kilobytes: int, now: float) -> None:
        run = self.active.get(id)
        if run and run.status.phase == "running":
            usage.record_disk(run, kilobytes)
            if self.rules.enforces_disk and run.claim and kilobytes > (limit := run.claim.resources.get("Disk", 0)):
                self._lifecycle.stop(run, reasons.out_of_disk(self._lifecycle.place(run), limit, kilobytes), now)

    def review(self, now: float) -> None:
        """Apply the machine's policy to every job."""
        for run in self._still_active():
            self._enforce(run, now)

    def wake(self, now: float) -> None:
        for id in [id for id, (at, _) in self._doubted.items() if at <= now]:
            _, end = self._doubted.pop(id)
            if (failed := self.active.get(id)) and failed.status.phase == "running":
                end.was_stopped |= bool(failed.status.stop and self.closing)
                self._lifecycle.exited(failed, end, now)
        alarms = self._lifecycle.alarms
        for id in [id for id, at in alarms.items() if at <= now]:
            if alarms.pop(id, None) is None:
                continue
            run = self.active[id]
            if run.status.stop:
                self._lifecycle.kill(run, now)
            elif run.status.phase == "deferred":
                self._lifecycle.launch(run, now)
            else:
                self._enforce(run, now)

    def is_filling_in(self) -> bool:
        """Whether a drain lets other jobs start, as some that it waits for still run."""
        closing = self.closing
        return bool(closing and closing.fills_in) and any(
            closing and run.status.began_at <= closing.since for run in self.active.values()
        )

    def _still_active(self) -> Iterator[Run]:
        return (run for run in list(self.active.values()) if run.id in self.active)

    def _enforce(self, run: Run, now: float) -> None:
        closing = self.closing
        if closing and closing.fills_in and run.status.began_at > closing.since:
            closing = None if self.is_filling_in() else Closing("quick", closing.reason, closing.code, now)
        policy.enforce(self._lifecycle, run, closing, now)

    def _note_usage(self, run: Run, measurement: Measurement, now: float) -> None:
        if not run.status.executed_at:
            return
        usage.record(run, measurement, now)
        of_slot = usage.slot_attributes(run, now)
        run.shown.update(of_slot)
        started: WireAd = {"JobState": "Running", "JobCurrentStartDate": int(run.status.began_at)}
        run.ad.update_wire(run.status.usage | started | {"MemoryUsage": of_slot["MemoryUsage"]})
        if run.claim:
            self.machine.set_claim_attributes(run.claim, of_slot)
        if usage.is_worth_reporting(run, self.rules.report_interval, now):
            run.reported = now, usage.memory_megabytes(run)
            self._effects.report_progress(run, run.status.usage, of_slot if run.claim else {})

    def _admit_ready(self, now: float) -> None:
        """A loop, as an attempt that fails at once makes the next one ready."""
        if self._is_admitting:
            return
        self._is_admitting = True
        while run := self._next_heir() or (self._ready and self._ready.popleft()):
            if run.status.phase == "waiting":
                self._admit(run, now)
        self._is_admitting = False

    def _next_heir(self) -> Run | None:
        while self._freed:
            claim = self._freed[0]
            if (line := self._standby.get(key := (claim.slot, claim.number))) and not self.machine.tenancy(claim):
                if len(line) == 1:
                    del self._standby[key]
                return line.popleft()
            self._freed.popleft()
        return None

    def _admit(self, run: Run, now: float) -> None:
        claim = run.claim
        if self.closing and not self.is_filling_in():
            self._decline(run, self.closing.reason, now)
        elif claim and self.machine.tenancy(claim):
            self._standby.setdefault((claim.slot, claim.number), deque()).append(run)
        elif claim and (objection := self._objection(run, claim, now)):
            self._decline(run, objection, now)
        else:
            if claim:
                self.machine.occupy(claim, run.ad, now)
            self.active[run.id] = run
            self._lifecycle.begin(run, now)

    def _objection(self, run: Run, claim: Claim, now: float) -> str:
        slot = self.machine.slots.get(claim.slot)
        if slot is None or not slot.has_room_for(claim):
            return f"{self.machine.slot_name(claim)} has no room for the job."
        if not slot.ad.boolean("Requirements", target=run.ad, now=now):
            return slot.ad.string("ClosedReason") or f"The START expression of {slot.name} is not true for the job."
        return ""

    def _decline(self, run: Run, reason: str, now: float) -> None:
        run.status.phase, run.status.outcome = "ended", Outcome("declined", now, reason=reason)
        self._effects.report_ended(run, run.status.outcome)

    def _ended(self, run: Run, now: float) -> None:
        del self.active[run.id]
        self.last_ended_at = now
        if claim := run.claim:
            self.machine.release(claim, now)
            self._freed.append(claim)
            self._admit_ready(now)
