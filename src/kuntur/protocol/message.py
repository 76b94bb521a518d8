"""What every message has in common.

A message travels as its class name and a MessagePack map. A reader skips fields that it does not know and fills in
the defaults of those that are missing, so neighbouring versions work together as long as new fields have defaults.
Renaming a class or a field is a change of `PROTOCOL_VERSION`.
"""

from typing import ClassVar, Generic, TypeVar, cast

import msgspec

from kuntur.errors import KunturError

PROTOCOL_VERSION = 1
MAX_MESSAGE_BYTES = 64 * 2**20

Packed = tuple[str, msgspec.Raw]

_KINDS: dict[str, type["Message"]] = {}
_encode = msgspec.msgpack.Encoder().encode


class Message(msgspec.Struct, omit_defaults=True):
    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if _KINDS.setdefault(cls.__name__, cls) is not cls:
            raise TypeError(f"two messages are named {cls.__name__}")


Reply = TypeVar("Reply", bound=Message)


class Request(Message, Generic[Reply]):
    """A message that gets one reply: a `Reply`, or `Refused`."""

    needs: ClassVar[str] = "ADMINISTRATOR"
    """The permission that the caller must have: READ, WRITE, ADMINISTRATOR, CONFIG or DAEMON."""


class Done(Message):
    """The reply to a request that has nothing to tell."""

    warnings: list[str] = []


class Refused(Message):
    reason: str
    code: str = "invalid"


class Refusal(KunturError):
    """A request was refused. `code` is invalid, denied, not_found, unavailable (worth retrying) or unsupported."""

    def __init__(self, reason: str, code: str = "invalid") -> None:
        super().__init__(reason)
        self.code = code


class Caller(msgspec.Struct, frozen=True):
    """Who makes a request, as the access point or a token vouches."""

    user: str
    """name@domain"""
    access_point: str = ""
    is_administrator: bool = False

    @property
    def name(self) -> str:
        return self.user.rpartition("@")[0]


def pack(message: Message) -> Packed:
    return type(message).__name__, msgspec.Raw(_encode(message))


def unpack(packed: Packed) -> Message:
    """Decode a message. Its module must have been imported."""
    kind, body = packed
    if kind not in _KINDS:
        raise Refusal(f"This version of Kuntur has no message named {kind[:80]!r}.", "unsupported")
    try:
        return msgspec.msgpack.decode(body, type=_KINDS[kind])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"A {kind} message is malformed: {error}.") from None


def reply_to(request: Request[Reply], packed: Packed) -> Reply:
    """The reply that `request` asked for; a refusal is raised."""
    reply = unpack(packed)
    if isinstance(reply, Refused):
        raise Refusal(reply.reason, reply.code)
    return cast(Reply, reply)
