"""What the queue owes to access points: events to log, and word of jobs that have left."""

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.eventlog.event import Event


class Parcel(msgspec.Struct, omit_defaults=True, tag=True):
    serial: int
    """Rises through the life of the pool, with gaps."""
    access_point: str
    owner: str
    """name@domain"""


class LogEvents(Parcel):
    path: str
    events: list[Event]
    is_xml: bool = False


class Departures(Parcel):
    """Jobs that have left the queue: their spool folders can go, and their records can be written."""

    ads: list[WireAd]


class Letter(Parcel):
    to: str
    """Empty for the owner's own address."""
    subject: str
    body: str


AnyParcel = LogEvents | Departures | Letter

SITE = ""
"""In place of an owner and a path: the access point's own log of all its jobs, EVENT_LOG."""
