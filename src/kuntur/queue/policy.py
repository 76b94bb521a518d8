"""What a job's own expressions, and its site's, say should become of it."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kuntur.classad import ERROR, ClassAd, Expr, is_true, parse, reads, unparse
from kuntur.config import Config
from kuntur.job_terms import ACTIVE, COMPLETED, HELD, REMOVED
from kuntur.queue import codes
from kuntur.queue.attributes import LONGEST_REASON
from kuntur.queue.job import Job
from kuntur.queue.recurring import Recurring

Action = Literal["hold", "release", "remove", "vacate"]

_LONGEST_WAIT_TO_RELEASE = 60
_SPOOLING_HOURS = 12
_DURATIONS = (
    ("AllowedJobDuration", "JobCurrentStartDate", "job", codes.JOB_DURATION_EXCEEDED),
    ("AllowedExecuteDuration", "JobCurrentStartExecutingDate", "execute", codes.EXECUTE_DURATION_EXCEEDED),
)
_OWN: dict[Action, str] = {
    "vacate": "PeriodicVacate",
    "hold": "PeriodicHold",
    "release": "PeriodicRelease",
    "remove": "PeriodicRemove",
}
_LIMITS = ("TimerRemove", *(duration[0] for duration in _DURATIONS))
_TRIGGERS = (*_OWN.values(), *_LIMITS, "StageInStart")
_TRIGGER_KEYS = frozenset(name.lower() for name in _TRIGGERS)


class Verdict(NamedTuple):
    action: Action
    reason: str
    code: int = 0
    subcode: int = 0


class _Rule(NamedTuple):
    source: str
    code: int
    condition: Expr
    reason: Expr | None
    subcode: Expr | None

    def verdict(self, action: Action, ad: ClassAd, shown: str, now: float) -> Verdict:
        reason = self.reason and self.reason.evaluate(ad, now=now)
        subcode = self.subcode and self.subcode.evaluate(ad, now=now)
        if not (isinstance(reason, str) and reason):
            reason = f"The {self.source} expression '{shown}' evaluated to TRUE"
        return Verdict(action, reason[:LONGEST_REASON], self.code, subcode if isinstance(subcode, int) else 0)


def _has_triggers(ad: ClassAd) -> bool:
    return any(ad.get(name) not in (None, False) for name in _TRIGGERS)


_job_has_triggers = Recurring(_TRIGGERS, lambda ad, now: _has_triggers(ad))


def _own_rule(name: str, code: int) -> _Rule:
    return _Rule(f"job attribute {name}", code, parse(name), parse(f"{name}Reason"), parse(f"{name}SubCode"))


_OWN_RULES = {
    action: _own_rule(name, codes.JOB_POLICY_VACATE if action == "vacate" else codes.JOB_POLICY)
    for action, name in _OWN.items()
}
_ON_EXIT_HOLD = _own_rule("OnExitHold", codes.JOB_POLICY)


class Policy:
    """The periodic policy of one access point."""

    def __init__(self, config: Config) -> None:
        self._system = {action: _system_rules(config, action) for action in _OWN}
        self._has_system_rules = any(self._system.values())
        self._max_releases = config.integer("SYSTEM_MAX_RELEASES")

    def concerns(self, ad: ClassAd, varying: frozenset[str] = frozenset()) -> bool:
        """Whether any rule could ever apply to this ad, or to one that differs from it in `varying`."""
        return self._has_system_rules or bool(varying & _TRIGGER_KEYS) or _has_triggers(ad)

    def review(self, job: Job, now: float) -> tuple[Verdict | None, float]:
        """What to do with the job now, and the time from which the passing of time alone may change that."""
        ad = job.ad
        if job.status == REMOVED or not (self._has_system_rules or _job_has_triggers(job.cluster, ad, now)):
            return None, math.inf
        if job.status in ACTIVE:
            ad = _counting_this_run(ad, now)
        due = math.inf
        for deadline, verdict in _deadlines(job.status, ad, now):
            if deadline <= now:
                return verdict, now
            due = min(due, deadline)
        consulted: list[Expr | str] = [*_LIMITS]
        for action in self._actions(job, ad):
            for rule in (_OWN_RULES[action], *self._system[action]):
                consulted.append(rule.condition)
                value = rule.condition.evaluate(ad, now=now)
                can_hold = job.status not in (HELD, COMPLETED)
                if value is ERROR and can_hold and (limit := rule.condition.limit_passed(ad, now=now)):
                    return Verdict("hold", f"The {rule.source} has no value. {limit}", codes.JOB_POLICY_UNDEFINED), now
                if not is_true(value):
                    continue
                if action == "release" and now < _earliest_release(ad):
                    due = min(due, _earliest_release(ad))
                    continue
                shown = _text(ad, _OWN[action]) if rule is _OWN_RULES[action] else str(rule.condition)
                return rule.verdict(action, ad, shown, now), now
        read = reads(ad, consulted)
        runs_on = job.status in ACTIVE and "remotewallclocktime" in read.own
        return None, now if runs_on or read.clock or read.random or read.opaque else due

    def _actions(self, job: Job, ad: ClassAd) -> tuple[Action, ...]:
        if job.status in ACTIVE:
            return "vacate", "hold", "remove"
        if job.status == HELD:
            is_spent = 0 <= self._max_releases <= ad.integer("NumHolds")
            is_kept = is_spent or ad.integer("HoldReasonCode") in (codes.USER_REQUEST, codes.SPOOLING_INPUT)
            return ("remove",) if is_kept else ("release", "remove")
        return ("remove",) if job.status == COMPLETED else ("hold", "remove")


def _system_rules(config: Config, action: Action) -> list[_Rule]:
    base = f"SYSTEM_PERIODIC_{action.upper()}"
    code = codes.SYSTEM_POLICY_VACATE if action == "vacate" else codes.SYSTEM_POLICY
    rules = []
    for knob in [*(f"{base}_{name}" for name in config.words(f"{base}_NAMES")), base]:
        if (condition := config.expression(knob)) is not None and str(condition) != "false":
            reason, subcode = config.expression(f"{knob}_REASON"), config.expression(f"{knob}_SUBCODE")
            rules.append(_Rule(f"system macro {knob}", code, condition, reason, subcode))
    return rules


def _text(ad: ClassAd, name: str) -> str:
    value = ad.get(name)
    return "" if value is None else unparse(value)[:LONGEST_REASON]


def _deadlines(status: int, ad: ClassAd, now: float) -> Iterator[tuple[float, Verdict]]:
    """What is to befall the job at a time that is known beforehand."""
    for limit, since, what, code in _DURATIONS if status in ACTIVE else ():
        allowed, began = ad.integer(limit, now=now), ad.integer(since)
        if not allowed or began < ad.integer("JobCurrentStartDate"):
            continue
        if what == "execute":
            began = max(began, ad.integer("JobLastCheckpointTime"))
        reason = f"The job exceeded allowed {what} duration of {_duration(allowed)}"
        # The start is rounded down to a second, and a job must get all of its time.
        yield began + allowed + 1, Verdict("hold", reason, code)
    if (deadline := ad.integer("TimerRemove", -1, now=now)) >= 0:
        yield deadline, Verdict("remove", f"The job attribute TimerRemove expression '{deadline}' evaluated to TRUE")
    if status == HELD and ad.integer("HoldReasonCode") == codes.SPOOLING_INPUT:
        reason = f"Its input was not spooled within {_SPOOLING_HOURS} hours. Submit it again."
        yield ad.integer("EnteredCurrentStatus") + 3600 * _SPOOLING_HOURS, Verdict("remove", reason)


def _duration(seconds: int) -> str:
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    clock = f"{hours:02}:{minutes:02}:{seconds % 60:02}"
    return f"{days}+{clock}" if days else clock.lstrip("0:")


def _counting_this_run(ad: ClassAd, now: float) -> ClassAd:
    if "RemoteHost" not in ad:
        return ad
    so_far = ad.number("RemoteWallClockTime") + max(0, int(now) - ad.integer("JobCurrentStartDate"))
    return ClassAd({"RemoteWallClockTime": so_far}, ad)


def _earliest_release(ad: ClassAd) -> float:
    """Without a wait that grows, a job that is held and released by policy would go round a thousand times a second."""
    wait = min(_LONGEST_WAIT_TO_RELEASE, 1 << min(6, max(0, ad.integer("NumHolds") - 1)))
    return ad.integer("EnteredCurrentStatus") + wait


def _on_exit(ad: ClassAd, now: float) -> tuple[Verdict | None, str]:
    if is_true(ad.evaluate("OnExitHold", now=now)):
        return _ON_EXIT_HOLD.verdict("hold", ad, _text(ad, "OnExitHold"), now), ""
    leaves = ad.evaluate("OnExitRemove", now=now)
    if isinstance(leaves, (int, float)) and not leaves:  # Only a plain false keeps it, not undefined.
        return None, f"The job attribute OnExitRemove expression '{_text(ad, 'OnExitRemove')}' evaluated to FALSE"
    return None, ""


on_exit = Recurring(("OnExitHold", "OnExitHoldReason", "OnExitHoldSubCode", "OnExitRemove"), _on_exit)
"""For a job that has exited: the verdict that holds it, or why it is to run again. With neither, it is finished."""
