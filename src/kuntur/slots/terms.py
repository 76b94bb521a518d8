"""The terms on which a job is stopped: with which signal, and after how long."""

import signal

from kuntur.classad import ClassAd
from kuntur.slots.outcome import Outcome, StopMode
from kuntur.slots.run import Status

DEFAULT_VACATE_SECONDS = 600.0
_SIGNAL_OF_MODE = {"hold": "HoldKillSig", "remove": "RemoveKillSig"}


def _signal_number(job: ClassAd, attribute: str) -> int:
    value = job.evaluate(attribute)
    if isinstance(value, str):
        name = value.upper()
        value = int(name) if name.isdecimal() else signal.Signals.__members__.get("SIG" + name.removeprefix("SIG"), 0)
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


def retirement_left(slot: ClassAd, job: ClassAd, status: Status, now: float) -> float:
    """Retirement counts from the job's start, without its time suspended. A job may waive some of it."""
    granted = slot.number("MaxJobRetirementTime", 0.0, target=job, now=now)
    granted = min(granted, job.number("MaxJobRetirementTime", granted, target=slot, now=now))
    paused = status.paused_seconds + (now - status.paused_at if status.paused_by else 0.0)
    return max(granted - (now - status.began_at - paused), 0.0)


def vacate_seconds(slot: ClassAd, job: ClassAd, status: Status, now: float) -> float:
    """A job may ask for less than the machine gives, or for more out of its retirement time."""
    granted = slot.number("MachineMaxVacateTime", DEFAULT_VACATE_SECONDS, target=job, now=now)
    wanted = job.number("JobMaxVacateTime", job.number("KillSigTimeout", granted), target=slot, now=now)
    return max(min(wanted, max(granted, retirement_left(slot, job, status, now))), 0.0)
