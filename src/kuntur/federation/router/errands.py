"""The life of each errand.

A copy is submitted gated, and is let start only once its id is stored. So after a crash, a copy whose submission is in
doubt has not run, and is cancelled. An outcome is reported only when the other system has said that the copy is over.
"""

import math

from kuntur.federation.batch import Seen
from kuntur.federation.router import fates
from kuntur.federation.router.effects import Drop, Effect, Interrupt, Result, Save, Step, Tell, Visit
from kuntur.federation.router.errand import Errand, Phase
from kuntur.federation.router.visits import Contacts
from kuntur.protocol.away import Placed
from kuntur.protocol.work import Ended, Executing, Paused, Progress, Stop
from kuntur.slots.outcome import Outcome

DOUBT_SECONDS = 600.0
_RETRY_SECONDS = 5.0
_FOLDER_PATIENCE = 86400.0


class Errands(dict[int, Errand]):
    """By attempt."""

    def __init__(self, contacts: Contacts, effects: list[Effect]) -> None:
        super().__init__()
        self.troubles: dict[int, str] = {}
        self.verdicts: list[tuple[Errand, Outcome]] = []
        """How copies have fared in the other system, for the throttles. An order from home is no verdict."""
        self._contacts = contacts
        self._effects = effects
        self._busy: set[int] = set()
        self._retries: dict[int, float] = {}

    @property
    def next_retry(self) -> float:
        return min(self._retries.values(), default=math.inf)

    def begin(self, errand: Errand) -> None:
        self[errand.attempt] = errand
        self._enter(errand, errand.phase)

    def restore(self, errand: Errand, now: float) -> None:
        self[errand.attempt] = errand
        if errand.phase == "submitting":
            self._doubt(errand, "the router was restarted while it submitted the job", now)
        elif errand.is_stored and not errand.has_folder:
            self._keep_or_drop(errand)
        else:
            self._step(errand)

    def retry(self, now: float) -> None:
        for attempt in [attempt for attempt, due in self._retries.items() if due <= now]:
            self._step(self[attempt])

    def repeat_reports(self, errand: Errand, now: float) -> None:
        if errand.copy_id and errand.outcome is None:
            self._effects.append(Tell(Placed(errand.attempt, fates.placement(errand))))
        if errand.executed_at:
            self._effects.append(Tell(Executing(errand.attempt, errand.executed_at, "")))
            self._effects.append(Tell(Paused(errand.attempt, now, errand.is_paused)))
        if errand.phase == "over" and errand.outcome:
            self._report_end(errand, errand.outcome)

    def stop(self, errand: Errand, order: Stop, now: float) -> None:
        if errand.outcome or (order.mode == "recall" and errand.executed_at):
            return
        if errand.phase == "returning" and order.mode in ("recall", "retire", "vacate"):
            return
        if order.mode == "recall" and errand.phase == "placed":
            # It may have begun since the last look.
            errand.is_recalled = True
            self._contacts.hurry(errand.site, now)
            return
        errand.outcome = Outcome("evicted" if errand.executed_at else "declined", now, reason=order.reason)
        errand.outcome.code = order.code
        if errand.attempt in self._busy:
            self._effects += [Save(errand), Interrupt(errand.attempt)]
        else:
            self._withdraw(errand, now)

    def pause(self, errand: Errand, is_paused: bool, now: float) -> None:
        errand.wants_pause = is_paused
        self._effects.append(Save(errand))
        self._contacts.hurry(errand.site, now)

    def stored(self, errand: Errand) -> None:
        if errand.phase == "over":
            errand.is_stored = True
            self._keep_or_drop(errand)

    def finished(self, errand: Errand, result: Result, now: float) -> None:
        """The answer to a `Step`."""
        self._busy.discard(errand.attempt)
        self.troubles.pop(errand.attempt, None)
        if errand.phase in ("clearing", "over"):
            self._cleared(errand, result.trouble, now)
        elif errand.phase == "submitting":
            self._submitted(errand, result, now)
        elif errand.outcome:
            self._withdraw(errand, now)
        elif result.trouble:
            self._retry_later(errand, result.trouble, now)
        elif result.outcome:
            self._execute(errand, result.executed_at)
            self._judge(errand, result.outcome)
            self._enter(errand, "clearing")
        else:
            errand.manifest, errand.has_copy = result.manifest, True
            self._enter(errand, "submitting")

    def plan(self, errand: Errand, visit: Visit) -> None:
        """Add the errand's part to a visit."""
        seen = errand.seen
        if errand.phase in ("placed", "cancelling"):
            visit.expected[errand.tag] = errand.copy_id
        if errand.phase == "placed" and not errand.is_admitted and (seen is None or seen.is_gated):
            visit.admit.append(errand.copy_id)
        elif errand.phase == "placed" and errand.executed_at and errand.wants_pause != errand.is_paused:
            (visit.pause if errand.wants_pause else visit.resume).append(errand.copy_id)
        elif errand.phase == "cancelling" and seen and seen.state != "leaving":
            visit.cancel.append(seen.id)
        elif not errand.is_out and errand.has_copy:
            visit.leftovers.append(errand.tag)
            if seen:
                (visit.forget if seen.has_ended else visit.cancel).append(seen.id)

    def sighted(self, errand: Errand, seen: Seen | None, visit: Visit, has_acted: bool, now: float) -> None:
        """What a visit found under the errand's tag. `has_acted` is whether all its actions were taken."""
        if errand.tag in visit.leftovers:
            self._leftover(errand, seen, has_acted and bool(seen and seen.id in visit.forget), now)
        elif errand.tag not in visit.expected or errand.phase not in ("placed", "cancelling"):
            return
        elif seen is None or seen.has_ended:
            errand.seen = seen
            self._contacts.hurry(errand.site, now)
            self._enter(errand, "clearing" if errand.phase == "cancelling" else "returning")
        elif errand.phase == "cancelling":
            if errand.seen is None:
                self._contacts.hurry(errand.site, now)
            errand.seen = seen
        else:
            if has_acted and seen.id in (*visit.pause, *visit.resume):
                errand.is_paused = seen.id in visit.pause
                self._effects += [Save(errand), Tell(Paused(errand.attempt, now, errand.is_paused))]
            self._follow(errand, seen, now)

    def _follow(self, errand: Errand, seen: Seen, now: float) -> None:
        before, errand.seen = errand.seen, seen
        if before is None or (before.state, before.is_gated) != (seen.state, seen.is_gated):
            errand.is_admitted |= not seen.is_gated
            errand.seen_since = now
            self._effects += [Save(errand), Tell(Placed(errand.attempt, fates.placement(errand)))]
        if seen.state in ("running", "suspended"):
            self._execute(errand, fates.time_in(seen, "JobCurrentStartDate", errand, now))
        if errand.executed_at and fates.usage_of(seen) != fates.usage_of(before):
            self._effects.append(Tell(Progress(errand.attempt, fates.usage_of(seen))))
        if outcome := fates.verdict_on_live(errand, seen, now):
            self._judge(errand, outcome)
            self._withdraw(errand, now)
        elif errand.is_recalled and not errand.executed_at and seen.state == "waiting":
            errand.outcome = Outcome("declined", now, reason="It was recalled before it began.")
            self._withdraw(errand, now)

    def _execute(self, errand: Errand, at: float) -> None:
        if at and not errand.executed_at:
            errand.executed_at = at
            self._effects += [Save(errand), Tell(Executing(errand.attempt, at, ""))]

    def _submitted(self, errand: Errand, result: Result, now: float) -> None:
        errand.copy_id = result.copy_id
        if result.trouble:
            self._doubt(errand, result.trouble, now)
        elif errand.outcome:
            self._withdraw(errand, now)
        elif result.outcome:
            self._judge(errand, result.outcome)
            self._withdraw(errand, now)
        else:
            self._enter(errand, "placed")
            self._effects.append(Tell(Placed(errand.attempt, fates.placement(errand))))
            self._contacts.hurry(errand.site, now)

    def _doubt(self, errand: Errand, reason: str, now: float) -> None:
        errand.doubted_until = now + DOUBT_SECONDS
        if errand.outcome is None:
            self._judge(errand, fates.setback(errand, reason, now))
        self._withdraw(errand, now)

    def _judge(self, errand: Errand, outcome: Outcome) -> None:
        errand.outcome = outcome
        self.verdicts.append((errand, outcome))

    def _withdraw(self, errand: Errand, now: float) -> None:
        """The outcome is known, and no step is under way."""
        if errand.phase in ("submitting", "placed"):
            self._enter(errand, "cancelling")
            self._contacts.hurry(errand.site, now)
        else:
            self._enter(errand, "clearing")

    def _cleared(self, errand: Errand, trouble: str, now: float) -> None:
        """A folder that cannot be removed now does not hold up the job."""
        assert errand.outcome
        errand.has_folder = bool(trouble) and now < errand.outcome.at + _FOLDER_PATIENCE
        was_clearing, errand.phase = errand.phase == "clearing", "over"
        self._keep_or_drop(errand)
        if was_clearing:
            self._report_end(errand, errand.outcome)
        if errand.has_copy:
            self._contacts.hurry(errand.site, now)
        if errand.has_folder:
            self._retry_later(errand, trouble, now + 10 * _RETRY_SECONDS)

    def _leftover(self, errand: Errand, seen: Seen | None, is_forgotten: bool, now: float) -> None:
        if seen and not errand.seen:
            self._contacts.hurry(errand.site, now)
        errand.seen = seen
        if is_forgotten or (seen is None and now >= errand.doubted_until):
            errand.has_copy = False
            self._keep_or_drop(errand)

    def _report_end(self, errand: Errand, outcome: Outcome) -> None:
        if errand.copy_id:
            outcome.usage = outcome.usage | fates.last_word(errand, outcome)
            self._effects.append(Tell(Placed(errand.attempt, fates.last_word(errand, outcome))))
        self._effects.append(Tell(Ended(errand.attempt, outcome)))

    def _keep_or_drop(self, errand: Errand) -> None:
        if errand.is_stored and not errand.has_copy and not errand.has_folder:
            del self[errand.attempt]
            self._effects.append(Drop(errand.attempt))
        else:
            self._effects.append(Save(errand))

    def _enter(self, errand: Errand, phase: Phase) -> None:
        errand.phase = phase
        self._effects.append(Save(errand))
        self._step(errand)

    def _step(self, errand: Errand) -> None:
        self._retries.pop(errand.attempt, None)
        if errand.phase in ("staging", "returning") and errand.outcome:
            self._enter(errand, "clearing")
        elif errand.phase not in ("placed", "cancelling") and (errand.phase != "over" or errand.has_folder):
            self._busy.add(errand.attempt)
            self._effects.append(Step(errand))

    def _retry_later(self, errand: Errand, trouble: str, now: float) -> None:
        self.troubles[errand.attempt] = trouble
        self._retries[errand.attempt] = now + _RETRY_SECONDS
