"""What a running job asks of its worker, and what the worker asks of the manager on its behalf."""

from typing import Literal, TypeVar

import msgspec

from kuntur.classad.wire import WireValue
from kuntur.protocol.message import Done, Message, Request

DOOR_VARIABLE = "_CONDOR_CHIRP_CONFIG"
"""In a job's environment: the path of its worker's socket."""
KEY_VARIABLE = "_KUNTUR_JOB_KEY"
"""In a job's environment: what it shows there, as the first frame of each connection."""
REMOTE_SPOOL = "/_condor_spool"
"""In a path that is given to condor_chirp, this stands for the job's own folder on the access point."""

Reply = TypeVar("Reply", bound=Message)


class JobRequest(Request[Reply], kw_only=True):
    """One for the manager. The worker fills in these fields, so a job speaks only for itself."""

    needs = "DAEMON"
    attempt: int = 0
    ticket: str = ""


class AttributeText(Message):
    text: str


class GetAttribute(JobRequest[AttributeText]):
    name: str
    is_delayed: bool = False
    """The worker answers from what it knows."""


class SetAttribute(JobRequest[Done]):
    name: str
    value: WireValue
    is_delayed: bool = False
    """If the manager is away, the worker keeps it for later."""


class LogText(JobRequest[Done]):
    text: str


class PostNote(JobRequest[Done]):
    """Leave a note for the other nodes of a parallel job. It lasts as long as this run of the job."""

    topic: str
    text: str


class Notes(Message):
    found: dict[int, str] = {}
    ended: list[int] = []
    """Nodes that have ended and left no such note."""


class AwaitNotes(JobRequest[Notes]):
    """Answered once any of `nodes` has posted on `topic` or has ended, and otherwise after a while, with nothing."""

    topic: str
    nodes: list[int]


class Whereabouts(Message):
    slot: str
    cpus: int
    address: str
    """At which other machines reach this one."""


class Locate(Request[Whereabouts]):
    """Answered by the worker."""


class ReachFiles(Request[Done]):
    """After the reply, the connection carries one exchange with the access point. It opens with a `FileOrder`."""


class FileOrder(msgspec.Struct):
    action: Literal["fetch", "put", "remove"]
    path: bytes
    mode: str = ""
    """For a put: some of the letters a, c, t, w and x."""
    permissions: int = 0
