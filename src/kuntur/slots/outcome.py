"""How an attempt is told to stop, and how it ended."""

from typing import Literal, get_args

import msgspec

from kuntur.classad.wire import WireAd

StopMode = Literal[
    "recall",  # Only if it has not begun; then it is declined.
    "retire",  # Vacate it once its retirement time has passed.
    "vacate",  # Its kill signal, then SIGKILL after the vacate time.
    "hold",  # Likewise, with its HoldKillSig if it has one.
    "remove",  # Likewise, with its RemoveKillSig if it has one.
    "kill",  # SIGKILL now.
]

_HARSHNESS = {None: -1} | {mode: rank for rank, mode in enumerate(get_args(StopMode))}


def is_harsher(mode: StopMode, than: StopMode | None) -> bool:
    return _HARSHNESS[mode] > _HARSHNESS[than]


Occasion = Literal["exit", "eviction", "checkpoint", "failure"]
"""Why an attempt's files are sent back."""

OutcomeKind = Literal[
    "exited",  # It ended by itself, and its output is in place.
    "evicted",  # It was stopped, by the manager or by the machine.
    "failed",  # It cannot run as it is, so it is held.
    "declined",  # It never began.
    "lost",  # Its keeper died or its lease ended, and it is certainly not running.
]


class Outcome(msgspec.Struct, omit_defaults=True, gc=False):
    kind: OutcomeKind
    at: float
    exit_code: int | None = None
    signal: int | None = None
    dumped_core: bool = False
    reason: str = ""
    """One sentence for the user, for every kind but `exited`."""
    code: int = 0
    """The HoldReasonCode of a failure, or the VacateReasonCode of an eviction."""
    subcode: int = 0
    usage: WireAd = {}
    """Job attributes that this attempt measured: RemoteUserCpu, ResidentSetSize, DiskUsage, BytesSent..."""

    def amount(self, attribute: str) -> float:
        figure = self.usage.get(attribute, 0)
        return figure if isinstance(figure, (int, float)) else 0
