"""One attempt as its worker sees it, and what the worker's core can ask of the world."""

from typing import Literal, Protocol

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.slots.claim import Claim
from kuntur.slots.outcome import Occasion, Outcome, StopMode

Phase = Literal["waiting", "fetching", "deferred", "running", "delivering", "ended"]


class Eviction(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why and how an attempt is stopped."""

    mode: StopMode
    reason: str
    code: int = 0
    subcode: int = 0
    holds: bool = False
    """The machine puts the job on hold."""


class Status(msgspec.Struct, omit_defaults=True):
    """All that a restarted worker needs to carry on. The keeper stores it, so new fields need defaults."""

    phase: Phase = "waiting"
    began_at: float = 0.0
    executed_at: float = 0.0
    manifest: bytes = b""
    image: str = ""
    """That of its container."""
    restarts: int = 0
    """How often it was started again after a checkpoint."""
    earlier_cpu: tuple[float, float] = (0.0, 0.0)
    """User and system seconds before the latest restart."""
    retirement: Eviction | None = None
    stop: Eviction | None = None
    kill_at: float = 0.0
    paused_by: Literal["", "user", "policy"] = ""
    paused_at: float = 0.0
    paused_seconds: float = 0.0
    occasion: Occasion = "exit"
    outcome: Outcome | None = None
    usage: WireAd = {}


class Measurement(msgspec.Struct, gc=False):
    """What the keeper counts for the processes of one start, in seconds and bytes."""

    user: float = 0.0
    system: float = 0.0
    memory: int = 0
    peak: int = 0
    oom: int = 0


class Exit(msgspec.Struct, gc=False):
    """How a job's first process ended. None of its processes is left."""

    at: float
    status: int
    """As wait(2) gives it."""
    was_stopped: bool = False
    failure: tuple[str, int, str] | None = None
    """If its program never started: the step that failed, the errno, and the path."""
    usage: Measurement = msgspec.field(default_factory=Measurement)


class Run:
    __slots__ = ("ad", "claim", "id", "is_accepted", "reported", "sample", "shown", "status")

    def __init__(self, id: int, ad: ClassAd, claim: Claim | None, status: Status | None = None) -> None:
        self.id = id
        self.ad = ad
        self.claim = claim
        self.status = status or Status()
        self.is_accepted = False
        """The manager has been told that it began."""
        self.shown: WireAd = {}
        """What it has set in its slot's ad."""
        self.sample = (0.0, 0.0)
        """When its CPU time was last read, and that time."""
        self.reported = (0.0, 0)
        """When its usage was last reported, and its memory then."""


class CannotRun(Exception):
    """With a hold code, the job cannot run as it is. With none, it cannot run here now."""

    def __init__(self, reason: str, code: int = 0, subcode: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.code = code
        self.subcode = subcode


class Effects(Protocol):
    """None of these calls the core back; results come later, as events.

    What one event asks of the keeper reaches it whole or not at all, and before any report leaves.
    """

    def prepare(self, run: Run) -> bool:
        """Make its sandbox and its record, and say whether it has input to fetch. Raises CannotRun."""

    def save(self, run: Run) -> None: ...

    def fetch(self, run: Run) -> None: ...

    def spawn(self, run: Run) -> None:
        """Raises CannotRun."""

    def deliver(self, run: Run) -> bool:
        """Start to measure and send its files, for `status.occasion`. False if there are none."""

    def cancel_transfer(self, run: Run) -> None: ...

    def signal(self, run: Run, number: int) -> None: ...

    def kill(self, run: Run) -> None: ...

    def pause(self, run: Run, is_paused: bool) -> None: ...

    def clean(self, run: Run) -> None: ...

    def forget(self, run: Run) -> None: ...

    def report_accepted(self, run: Run) -> None: ...

    def report_executing(self, run: Run) -> None: ...

    def report_progress(self, run: Run, job: WireAd, slot: WireAd) -> None: ...

    def report_paused(self, run: Run, at: float) -> None: ...

    def report_ended(self, run: Run, outcome: Outcome) -> None: ...
