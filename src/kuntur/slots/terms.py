"""The terms on which a job is stopped: with which signal, and after how long."""

import math
import signal

from kuntur.classad import ClassAd
from kuntur.slots.outcome import Outcome, StopMode
from kuntur.slots.run import Status

DEFAULT_VACATE_SECONDS = 600.0
_MOST_DIGITS = 9
_SIGNAL_OF_MODE = {"hold": "HoldKillSig", "remove": "RemoveKillSig"}


def _signal_number(job: ClassAd, attribute: str) -> int:
    value = job.evaluate(attribute)
    if isinstance(value, str):
        name = value.upper()
        is_number = name.isdecimal() and len(name) <= _MOST_DIGITS
        value = int(name) if is_number else signal.Signals.__members__.get("SIG" + name.removeprefix("SIG"), 0)
    return int(value) if isinstance(value, int) and 0 < value < signal.NSIG else 0


def kill_signal(job: ClassAd, mode: StopMode) -> int:
    own = _signal_number(job, _SIGNAL_OF_MODE[mode]) if mode in _SIGNAL_OF_MODE else 0
    return own or _signal_number(job, "KillSig") or int(signal.SIGTERM)


def asks_for_checkpoint(job: ClassAd, outcome: Outcome) -> bool:
    if outcome.signal:
        return job.boolean("SuccessCheckpointExitBySignal") and (
            outcome.signal == _signal_number(job, "SuccessCheckpointExitSignal")
        )
    return outcome.exit_code == job.integer("SuccessCheckpointExitCode", -1)


def seconds(ad: ClassAd, name: str, default: float, target: ClassAd | None, now: float) -> float:
    """NaN counts as unset, as an alarm for that time would never ring."""
    value = ad.number(name, default, target, now)
    return default if math.isnan(value) else value


def retirement_seconds(slot: ClassAd, job: ClassAd, now: float) -> float:
    """A job may waive some of what the machine grants."""
    granted = seconds(slot, "MaxJobRetirementTime", 0.0, job, now)
    return min(granted, seconds(job, "MaxJobRetirementTime", granted, slot, now))


def retirement_left(slot: ClassAd, job: ClassAd, status: Status, now: float) -> float:
    """Retirement counts from the job's start, without its time suspended."""
    paused = status.paused_seconds + (now - status.paused_at if status.paused_by else 0.0)
    return max(retirement_seconds(slot, job, now) - (now - status.began_at - paused), 0.0)


def vacate_seconds(slot: ClassAd, job: ClassAd, status: Status, now: float) -> float:
    """A job may ask for less than the machine gives, or for more out of its retirement time."""
    granted = seconds(slot, "MachineMaxVacateTime", DEFAULT_VACATE_SECONDS, job, now)
    wanted = seconds(job, "JobMaxVacateTime", seconds(job, "KillSigTimeout", granted, slot, now), slot, now)
    return max(min(wanted, max(granted, retirement_left(slot, job, status, now))), 0.0)
