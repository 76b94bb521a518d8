"""The conversation between the manager and an access point, apart from the users' requests that it relays."""

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.protocol.message import Done, Message, Request
from kuntur.queue.outbox import AnyParcel


class AccessHello(Message):
    """Opens the link, and is sent again after a reconfig. The manager then sends every parcel not yet delivered."""

    name: str
    files_at: str
    """The host:port that workers dial."""
    config: msgspec.Raw
    """`Config.to_wire()` in MessagePack: this access point's rules and policy apply to its jobs."""
    wants_every_departure: bool = False
    """Otherwise it hears only of jobs that may have a spool folder."""


class Deliver(Message):
    """Parcels in order of serial. After a reconnection, some may have been delivered before."""

    parcels: list[AnyParcel]


class Delivered(Message):
    """These parcels are on disk, or never can be, and the manager may forget them."""

    serials: list[int]


class Undeliverable(Message):
    """A log cannot be written. Its jobs are held, and the access point goes on trying until it sends `Delivered`."""

    serial: int
    reason: str
    errno: int = 0


class Grant(Message):
    job: WireAd
    node: int = 0


class CheckTicket(Request[Grant]):
    """Refused, as `denied`, unless the attempt still counts."""

    needs = "DAEMON"
    attempt: int
    ticket: str


class RequestChannel(Request[Done]):
    """Made in the name of a user: have the worker of their running job dial back with `secret`."""

    needs = "WRITE"
    cluster: int
    proc: int
    purpose: str
    options: WireAd
    secret: str
    node: int = 0
