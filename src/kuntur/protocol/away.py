"""How a job is sent elsewhere: to another pool as a guest, along a route, or to the system that it names.

An *outpost* is a daemon beside an access point that stands for the other system. It links to its own manager as a
worker with no slots, and all of `work.py` holds for it. Only the choice of jobs differs:

1. The outpost says what it `Wants`.
2. The manager sends an `Offer` for each of the first few waiting jobs of every kind that it wants, and a `Retract` when
   one of them stops waiting, for whatever reason. An offered job may still start at home, or go to another outpost.
3. The outpost says `Take`. If the offer stands, the manager commits an attempt and sends its `Start`, with no claim, in
   place of the `Retract`. Otherwise the `Retract` is already on its way.

Offers last as long as their link. Attempts are stored, and an outpost's hello lists those that it still answers for.
"""

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.protocol.message import Done, Message, Request
from kuntur.protocol.work import Report


class Outlet(msgspec.Struct, omit_defaults=True):
    """A route, or another pool."""

    name: str
    constraint: str
    patience: float = 0.0
    """For how many seconds jobs of a kind must have waited, to leave the home pool and earlier outlets the choice."""


class Wants(Message):
    """It replaces the last one. The manager retracts every offer, and starts over."""

    outlets: list[Outlet]


class Offer(Message):
    cluster: int
    proc: int
    owner: str
    """name@domain"""
    outlets: list[str]
    """Those whose constraint it meets, in their order."""
    shared: bytes
    own: WireAd
    serial: int = 0


class Retract(Message):
    cluster: int
    proc: int


class Take(Message):
    cluster: int
    proc: int
    place: str
    """What the job's RemoteHost is to be."""
    is_leased: bool = False
    """Without a lease the attempt counts until the outpost reports its end, however long that is silent."""
    slot: WireAd = {}
    """The ad of the slot that it gets, if that is known: for `$$(...)` and the MachineAttr attributes."""
    resources: dict[str, int | float] = {}
    address: str = ""
    """Of the machine, for the execute event."""
    serial: int = 0
    """That of the offer, so that a job which was edited and offered again meanwhile is not taken for its old ad."""
    pool: str = ""
    """What a guest's RemotePool is to be."""


class Placed(Report):
    """The other system has the job, which stays idle until `Executing`. Send it again when its attributes change.

    The first one with a GridJobId is logged, with GridResource, as the job's grid submit event.
    """

    job: WireAd


class Visit(msgspec.Struct, omit_defaults=True):
    outlet: str
    lines: list[str]


class Prospects(Message):
    visits: list[Visit]


class CheckChannel(Request[Done]):
    """The manager asks an outpost before a `DialChannel`, so that a user who can get none is told why at once."""

    needs = "DAEMON"
    attempt: int
    purpose: str


class AskProspects(Request[Prospects]):
    """The manager asks an outpost, for `kuntur why`: why has each outlet not taken this job, or how does it fare?"""

    needs = "DAEMON"
    job: Offer
    attempt: int = 0
    """Set if this outpost has it."""
