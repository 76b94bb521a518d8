"""A machine's policy for a running job. Its expressions are attributes of the slot's ad, named as their knobs are."""

from typing import Literal

import msgspec

from kuntur.classad import ClassAd
from kuntur.slots import reasons, terms
from kuntur.slots.lifecycle import Lifecycle
from kuntur.slots.run import Eviction, Run

EXPRESSIONS = (
    *("PREEMPT", "SUSPEND", "CONTINUE", "KILL", "WANT_SUSPEND", "WANT_VACATE"),
    *("WANT_HOLD", "WANT_HOLD_REASON", "WANT_HOLD_SUBCODE"),
)
"""A slot's ad has only those that the site set."""


class Closing(msgspec.Struct, frozen=True, omit_defaults=True):
    """The machine takes no more jobs, as it is draining or shutting down."""

    pace: Literal["peaceful", "graceful", "quick", "fast"]
    """Its jobs run to their end, get their retirement time, get only their vacate time, or are killed."""
    reason: str
    code: int
    since: float
    fills_in: bool = False
    """While earlier jobs retire, others may start if the slot's Requirements allow. They get no retirement."""


def enforce(lifecycle: Lifecycle, run: Run, closing: Closing | None, now: float) -> None:
    status, job = run.status, run.ad
    slot = lifecycle.slot_ad(run, now)
    if status.stop:
        if slot.boolean("KILL", target=job, now=now):
            lifecycle.kill(run, now)
        return
    if status.executed_at and status.phase == "running":
        _suspend_or_preempt(lifecycle, run, slot, now)
    if closing and closing.pace in ("quick", "fast"):
        _preempt(lifecycle, run, slot, _eviction_for(closing), now)
    elif eviction := status.retirement or (closing and closing.pace == "graceful" and _eviction_for(closing)):
        _retire(lifecycle, run, slot, eviction, now)
    if not status.stop and status.phase != "ended":
        activity = "Suspended" if status.paused_by else "Retiring" if status.retirement or closing else "Busy"
        lifecycle.show(run, "Claimed", activity, now)


def _eviction_for(closing: Closing) -> Eviction:
    return Eviction("kill" if closing.pace == "fast" else "vacate", closing.reason, closing.code)


def _suspend_or_preempt(lifecycle: Lifecycle, run: Run, slot: ClassAd, now: float) -> None:
    def holds(name: str, default: bool = False) -> bool:
        return slot.boolean(name, target=run.ad, now=now) if name in slot else default

    status = run.status
    # A job that the machine would rather suspend is preempted only once it is suspended.
    if not status.paused_by and holds("WANT_SUSPEND"):
        if holds("SUSPEND"):
            lifecycle.pause(run, "policy", now)
    elif not status.retirement and holds("PREEMPT"):
        reason = f"The PREEMPT expression of {lifecycle.place(run)} became true."
        status.retirement = Eviction("vacate", reason, reasons.PREEMPT_EXPRESSION)
        lifecycle.save(run)
    elif status.paused_by == "policy" and holds("CONTINUE", default=True):
        lifecycle.pause(run, "", now)


def _retire(lifecycle: Lifecycle, run: Run, slot: ClassAd, eviction: Eviction, now: float) -> None:
    """The kill signal comes early enough for the job to be gone when its retirement ends."""
    left = terms.retirement_left(slot, run.ad, run.status, now)
    if _wants_vacate(slot, run, now):
        left -= terms.vacate_seconds(slot, run.ad, run.status, now)
    if left > 0:
        lifecycle.alarms[run.id] = min(now + left, lifecycle.alarms.get(run.id, now + left))
        return
    if eviction.code == reasons.PREEMPT_EXPRESSION and slot.boolean("WANT_HOLD", target=run.ad, now=now):
        reason = slot.string("WANT_HOLD_REASON", "The machine's WANT_HOLD expression is true.", target=run.ad, now=now)
        subcode = slot.integer("WANT_HOLD_SUBCODE", target=run.ad, now=now)
        reason = f"Error from {lifecycle.place(run)}: {reason}"
        eviction = Eviction("hold", reason, reasons.HELD_BY_MACHINE, subcode, holds=True)
    _preempt(lifecycle, run, slot, eviction, now)


def _preempt(lifecycle: Lifecycle, run: Run, slot: ClassAd, eviction: Eviction, now: float) -> None:
    if not _wants_vacate(slot, run, now):
        eviction = msgspec.structs.replace(eviction, mode="kill")
    lifecycle.stop(run, eviction, now)


def _wants_vacate(slot: ClassAd, run: Run, now: float) -> bool:
    return slot.boolean("WANT_VACATE", default=True, target=run.ad, now=now)
