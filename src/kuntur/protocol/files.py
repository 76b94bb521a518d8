"""What is said at an access point's file port, and in the channels that it opens from a user to a running job."""

from typing import Literal

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.protocol.message import Done, Message, Request

Purpose = Literal[
    "inputs", "referenced", "credentials", "outputs", "checkpoint", "stream", "channel", "spool", "retrieve", "chirp"
]


class Exchange(msgspec.Struct):
    """Opens one exchange: a turn of records from the caller, then one from the access point."""

    version: int
    purpose: Purpose
    attempt: int
    ticket: str
    """For a channel, its secret."""


class OpenChannel(Request[Done]):
    """Answered by the access point itself. After the reply, the connection carries bytes to and from the worker."""

    needs = "WRITE"
    cluster: int
    proc: int
    purpose: str
    options: WireAd = {}
    node: int = 0


class Tailed(msgspec.Struct):
    data: bytes = b""
    end: int = 0
    problem: str = ""


class Tails(Message):
    files: list[Tailed]


class ReadTails(Request[Tails]):
    """Asked in a `tail` channel, as often as is wanted."""

    stdout: bool
    stderr: bool
    names: list[bytes]
    offsets: list[int]
    """For each of those, in that order, the `end` of the last reply; empty at first."""
    most_bytes: int
