"""The conversation between the manager and a worker.

The worker opens with `WorkerHello`, then repeats the reports of every attempt that it lists, as the manager may not
have stored them. Reports are idempotent. Every attempt ends in exactly one `Ended`, which the worker keeps, across its
own restarts, until `Stored` names it.
"""

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.protocol.message import Message
from kuntur.slots.claim import Claim, SlotSpec
from kuntur.slots.outcome import Outcome, StopMode


class WorkerHello(Message):
    name: str
    instance: str
    """Random, and kept with the worker's state: it tells this worker from another that has the same name."""
    slots: list[SlotSpec]
    attempts: list[int]
    """All that run here, and all that ended and are not yet stored. The manager queues its others again at once."""
    access_point: str = ""
    """Set by a worker with no slots that runs the local and scheduler universe jobs of this access point."""
    sent_at: float = 0.0
    """The time of day on the worker, by which the manager corrects the times in its reports."""
    is_outpost: bool = False
    """It runs this access point's jobs in other systems instead: see `away.py`."""


class SlotsChanged(Message):
    """The layout or the attributes of the slots changed. It replaces them all; claims stay."""

    slots: list[SlotSpec]


class SlotAttributes(Message):
    """A few attributes changed, in one slot or, with `slot` 0, in all."""

    slot: int
    attributes: WireAd


class Goodbye(Message):
    """The worker is shutting down: offer it nothing more."""


class Renew(Message):
    """Renews the lease of every attempt of this worker, counted from `asked_at` on its own CLOCK_BOOTTIME."""

    asked_at: float


class Renewed(Message):
    asked_at: float
    spent: dict[int, float] = {}
    """For each guest, how many seconds of its lease had passed at home. They are not renewed."""


class Origin(msgspec.Struct):
    """Where a guest from another pool comes from."""

    attempt: int
    """Its id there, by which its access point knows it."""
    authority: str
    """The certificates by which that access point is checked: DER, in base64."""


class Start(Message):
    """Run a job. If its claim is in use, it waits behind the attempts that have that claim, and inherits it."""

    attempt: int
    """Unique in the pool."""
    shared: bytes
    """The cluster's ad: a WireAd in JSON, the same bytes for all its jobs. Empty if it is the last Start's."""
    own: WireAd
    claim: Claim | None
    """None for a local or scheduler universe job, and for an outpost."""
    lease: float
    """0 for an attempt that has none."""
    ticket: str
    """Shown to the access point, it opens this job's files for as long as this attempt counts."""
    files_at: str
    """The access point's host:port."""
    node: int = 0
    nodes: int = 0
    """How many nodes a parallel job has; 0 for any other."""
    origin: Origin | None = None


class Stop(Message):
    """Idempotent, and a harsher mode replaces a gentler one. An unknown attempt gets no answer."""

    attempt: int
    mode: StopMode
    reason: str = ""
    code: int = 0


class Pause(Message):
    attempt: int
    is_paused: bool


class Stored(Message):
    attempts: list[int]


class Report(Message):
    attempt: int


class Accepted(Report):
    """The attempt has its claim and is fetching its input. Left out when `Executing` follows at once."""

    at: float


class Executing(Report):
    at: float
    scratch: str


class Progress(Report):
    """Job attributes that the attempt has measured or set, and attributes of its slot, such as Activity."""

    job: WireAd = {}
    slot: WireAd = {}


class Paused(Report):
    at: float
    is_paused: bool


class Ended(Report):
    outcome: Outcome


class DialChannel(Message):
    """Dial the attempt's access point with `secret`, and serve `purpose` there to the job's owner."""

    attempt: int
    purpose: str
    options: WireAd
    secret: str


decode_shared = msgspec.json.Decoder(WireAd).decode
