"""What the dashboard needs of others: a sign-in, a look at a job's output, and the outline of a DAG."""

from typing import Annotated, Literal

import msgspec

from kuntur.protocol.files import Tails
from kuntur.protocol.message import Message, Request

PEEK_BYTES = 8192

DAG_OUTLINE, DAG_PROGRESS = "KunturDagOutline", "KunturDagProgress"
"""Attributes of a DAG's own job, in JSON: an `Outline`, and a `BoxProgress` for each of its boxes."""
MOST_BOXES, MOST_ARROWS = 150, 1000


class SignInLink(Message):
    url: str
    seconds: int
    """How long it waits to be used."""
    fingerprint: str
    """The SHA-256 of the certificate that a browser will be shown. Empty if that is the site's own."""


class OpenDashboard(Request[SignInLink]):
    needs = "READ"


class PeekAtOutput(Request[Tails]):
    """The ends of a running job's standard output and error. The manager passes it on to the job's access point."""

    needs = "WRITE"
    cluster: int
    proc: int
    node: int = 0


class Outline(msgspec.Struct):
    version: Literal[1]
    labels: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MOST_BOXES)]
    """A box is a node or, in a large DAG, some levels of them. A join has no label."""
    arrows: Annotated[list[tuple[int, int]], msgspec.Meta(max_length=MOST_ARROWS)]
    """From parent to child. A parent comes before its children in `labels`."""


NodeState = Literal["failed", "held", "running", "script", "idle", "ready", "waiting", "futile", "done"]
"""A box of several nodes has the colour of the first of these that any is in."""


class BoxProgress(msgspec.Struct, array_like=True):
    counts: dict[NodeState, Annotated[int, msgspec.Meta(ge=0, le=2**40)]]
    cluster: int = 0
    """That of the node's latest jobs, if the box is one node."""
