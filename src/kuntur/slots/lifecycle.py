"""The steps of an attempt that has its claim: fetch, run, deliver, end; and stopping or pausing it at any of them."""

import os
from collections.abc import Callable

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.slots import reasons, terms, usage
from kuntur.slots.machine import Machine
from kuntur.slots.outcome import Occasion, Outcome, OutcomeKind, is_harsher
from kuntur.slots.run import CannotRun, Effects, Eviction, Exit, Run


class Lifecycle:
    def __init__(self, machine: Machine, effects: Effects, on_end: Callable[[Run, float], None]) -> None:
        self._machine = machine
        self._effects = effects
        self._on_end = on_end
        self.alarms: dict[int, float] = {}
        """When each attempt next needs attention."""

    def slot_ad(self, run: Run, now: float) -> ClassAd:
        return self._machine.claim_ad(run.claim, now) if run.claim else ClassAd()

    def place(self, run: Run) -> str:
        return self._machine.slot_name(run.claim) if run.claim else self._machine.name

    def save(self, run: Run) -> None:
        self._effects.save(run)

    def begin(self, run: Run, now: float) -> None:
        run.status.began_at = now
        try:
            has_inputs = self._effects.prepare(run)
        except CannotRun as refusal:
            self.refuse(run, refusal, now)
            return
        if has_inputs:
            run.status.phase = "fetching"
            self._effects.save(run)
            self.accept(run)
            self._effects.fetch(run)
        else:
            self.launch(run, now)

    def accept(self, run: Run) -> None:
        if not run.is_accepted:
            run.is_accepted = True
            self._effects.report_accepted(run)

    def fetched(self, run: Run, manifest: bytes, now: float) -> None:
        run.status.manifest = manifest
        self.launch(run, now)

    def launch(self, run: Run, now: float) -> None:
        status = run.status
        try:
            if "DeferralTime" in run.ad and not status.restarts and (start_at := _deferral(run, now)) > now:
                status.phase, self.alarms[run.id] = "deferred", start_at
                self.accept(run)
            else:
                self._effects.spawn(run)
                status.phase = "running"
                if status.paused_by:
                    self._effects.pause(run, True)
        except CannotRun as refusal:
            self.refuse(run, refusal, now)
        else:
            self._effects.save(run)

    def started(self, run: Run, at: float) -> None:
        if not run.status.executed_at:
            run.status.executed_at, run.is_accepted = at, True
            self._effects.report_executing(run)

    def exited(self, run: Run, end: Exit, now: float) -> None:
        status = run.status
        usage.record(run, end.usage, end.at)
        if end.usage.oom:
            end.was_stopped = True  # By the kernel, whether or not the keeper came to it.
            if not (status.stop and status.stop.holds):
                status.stop = self.out_of_memory(run, end.usage.peak)
        if status.stop and (end.was_stopped or not status.executed_at):
            self._evicted(run, status.stop, now)
        elif end.failure:
            self._failed_to_start(run, reasons.failed_start(*end.failure, self.place(run)), now)
        else:
            outcome = _exit_outcome(end)
            self._deliver(run, outcome, "checkpoint" if terms.asks_for_checkpoint(run.ad, outcome) else "exit", now)

    def out_of_memory(self, run: Run, peak: int) -> Eviction:
        limit = run.claim.resources.get("Memory", 0) if run.claim else 0
        return reasons.out_of_memory(self.place(run), run.ad.integer("RequestMemory", int(limit)), limit, peak)

    def delivered(self, run: Run, measured: WireAd, failure: CannotRun | None, now: float) -> None:
        status, outcome = run.status, run.status.outcome
        assert outcome
        status.usage.update(measured)
        if failure and outcome.kind == "exited":
            if status.occasion == "exit":
                failure.reason = reasons.with_crash(failure.reason, outcome)
            outcome.kind = "failed" if failure.code else "lost"
            outcome.reason, outcome.code, outcome.subcode = failure.reason, failure.code, failure.subcode
        elif status.occasion == "checkpoint":
            self._restart(run, now)
            return
        self.end(run, outcome, now)

    def refuse(self, run: Run, refusal: CannotRun, now: float) -> None:
        kind: OutcomeKind = "failed" if refusal.code else "evicted" if run.is_accepted else "declined"
        code = refusal.code or reasons.WORKER_ERROR
        self.end(run, Outcome(kind, now, reason=refusal.reason, code=code, subcode=refusal.subcode), now)

    def end(self, run: Run, outcome: Outcome, now: float) -> None:
        status = run.status
        outcome.usage, status.usage = status.usage, {}
        status.phase, status.outcome, status.manifest = "ended", outcome, b""
        self.alarms.pop(run.id, None)
        self._effects.save(run)
        self._effects.report_ended(run, outcome)
        self._effects.clean(run)
        self._on_end(run, now)

    def lose(self, run: Run, reason: str, code: int, now: float) -> None:
        """Its processes are dead, and nothing that it did counts."""
        self._effects.cancel_transfer(run)
        self.end(run, Outcome("lost", now, reason=reason, code=code), now)

    def stop(self, run: Run, eviction: Eviction, now: float) -> None:
        """Stop it now, gently or not. A harsher mode replaces a gentler one."""
        status, earlier = run.status, run.status.stop
        is_news = not earlier or is_harsher(eviction.mode, earlier.mode)
        if status.phase == "ended" or not (is_news or (eviction.mode == "kill" and status.phase == "delivering")):
            return
        if earlier and earlier.holds:
            eviction = Eviction(eviction.mode, earlier.reason, earlier.code, earlier.subcode, holds=True)
        status.stop = eviction
        is_abrupt = eviction.mode == "kill" or (eviction.mode == "remove" and status.phase == "delivering")
        if status.phase in ("fetching", "deferred") or (is_abrupt and status.phase == "delivering"):
            self._effects.cancel_transfer(run)
            self.end(run, _eviction_outcome(eviction, now), now)
            return
        if not is_abrupt and not earlier:
            status.kill_at = now + terms.vacate_seconds(self.slot_ad(run, now), run.ad, status, now)
            self.alarms[run.id] = status.kill_at
        if status.phase == "running" and is_abrupt:
            self._effects.kill(run)
        elif status.phase == "running":
            self.pause(run, "", now)
            self._effects.signal(run, terms.kill_signal(run.ad, eviction.mode))
        self._effects.save(run)
        self.show(run, "Preempting", "Killing" if is_abrupt else "Vacating", now)

    def kill(self, run: Run, now: float) -> None:
        """End the grace of an attempt that is being stopped."""
        if stop := run.status.stop:
            self.stop(run, Eviction("kill", stop.reason, stop.code, stop.subcode, stop.holds), now)

    def pause(self, run: Run, by: str, now: float) -> None:
        """`by` is "user" or "policy"; empty, it lets the attempt continue."""
        status = run.status
        if bool(by) == bool(status.paused_by) or (by and status.stop) or status.phase == "ended":
            return
        if by:
            status.paused_by, status.paused_at = "user" if by == "user" else "policy", now
        else:
            status.paused_by, status.paused_seconds = "", status.paused_seconds + now - status.paused_at
        if status.phase == "running":
            self._effects.pause(run, bool(by))
        self._effects.save(run)
        self.accept(run)
        self._effects.report_paused(run, now)
        self.show(run, "Claimed", "Suspended" if by else "Busy", now)

    def show(self, run: Run, state: str, activity: str, now: float) -> None:
        before = run.shown.get("State", "Claimed"), run.shown.get("Activity", "Busy")
        if run.claim and (state, activity) != before:
            changed: WireAd = {"State": state, "Activity": activity, "EnteredCurrentActivity": int(now)}
            changed["TotalJobSuspendTime"] = int(run.status.paused_seconds)
            if state != before[0]:
                changed["EnteredCurrentState"] = int(now)
            run.shown.update(changed)
            self._machine.set_claim_attributes(run.claim, changed)
            self._effects.report_progress(run, {}, changed)

    def _failed_to_start(self, run: Run, refusal: CannotRun, now: float) -> None:
        if run.status.executed_at and refusal.code:  # A wrapper or a container ran, and may have said more.
            outcome = Outcome("failed", now, reason=refusal.reason, code=refusal.code, subcode=refusal.subcode)
            self._deliver(run, outcome, "failure", now)
        else:
            self.refuse(run, refusal, now)

    def _evicted(self, run: Run, stop: Eviction, now: float) -> None:
        outcome = _eviction_outcome(stop, now)
        if stop.code == reasons.LEASE_ENDED:
            self.lose(run, stop.reason, stop.code, now)
        elif stop.holds:
            self._deliver(run, outcome, "failure", now)
        elif stop.mode in ("vacate", "hold") and run.status.executed_at:
            self._deliver(run, outcome, "eviction", now)
        else:
            self.end(run, outcome, now)

    def _deliver(self, run: Run, outcome: Outcome, occasion: Occasion, now: float) -> None:
        status = run.status
        status.phase, status.outcome, status.occasion = "delivering", outcome, occasion
        if self._effects.deliver(run):
            self._effects.save(run)
        else:
            self.delivered(run, {}, None, now)

    def _restart(self, run: Run, now: float) -> None:
        status = run.status
        if status.stop:
            self.end(run, _eviction_outcome(status.stop, now), now)
            return
        status.restarts, status.outcome = status.restarts + 1, None
        status.earlier_cpu = usage.amount(run, "RemoteUserCpu"), usage.amount(run, "RemoteSysCpu")
        checkpoint: WireAd = {"JobLastCheckpointTime": int(now), "JobCurrentStartExecutingDate": int(now)}
        self._effects.report_progress(run, status.usage | checkpoint, {})
        self.launch(run, now)


def _deferral(run: Run, now: float) -> float:
    start_at = terms.seconds(run.ad, "DeferralTime", now, None, now)
    late = int(now - min(max(start_at, 0), now))
    if late > max(terms.seconds(run.ad, "DeferralWindow", 0.0, None, now), 0) and run.status.phase != "deferred":
        reason = f"The job missed its deferral_time by {late} seconds. Allow for that with deferral_window."
        raise CannotRun(reason, reasons.MISSED_DEFERRAL)
    return start_at


def _exit_outcome(end: Exit) -> Outcome:
    if os.WIFSIGNALED(end.status):
        return Outcome("exited", end.at, signal=os.WTERMSIG(end.status), dumped_core=os.WCOREDUMP(end.status))
    return Outcome("exited", end.at, exit_code=os.WEXITSTATUS(end.status))


def _eviction_outcome(stop: Eviction, now: float) -> Outcome:
    return Outcome("failed" if stop.holds else "evicted", now, reason=stop.reason, code=stop.code, subcode=stop.subcode)
