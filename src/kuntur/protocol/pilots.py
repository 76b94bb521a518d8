"""Pilots' tokens, and what a worker that leaves by itself tells whoever started it.

A pilot token carries no permission. All it does is buy a worker token, once for each of its uses, which lasts for the
pilot's stay. So it can be short-lived, and neither its expiry nor a manager's restart troubles a pilot that has joined.
"""

from typing import Literal

import msgspec

from kuntur.protocol.message import Done, Message, Request

PILOT = "pilot"
"""The kind of the token."""
PILOT_NAME = "glidein_"
"""How the name of every pilot's worker begins."""
EVERYONE = "*"
FAREWELL_FILE = "farewell.json"
"""In the worker's folder."""


def name_prefix(token_id: str) -> str:
    """Of the daemons of the pilots that join with a token, which thus cannot pass for any other machine."""
    return f"{PILOT_NAME}{token_id[:8]}_"


class PilotToken(Message):
    token: str
    users: list[str]


class IssuePilotToken(Request[PilotToken]):
    users: list[str]
    """Whose jobs its pilots take: each a name, name@domain or EVERYONE. With none, the caller's."""
    seconds: int
    stay: int
    """The longest time for which a pilot may remain."""
    uses: int = 1


class LapsedPilotTokens(Message):
    ids: list[str]
    """Those that were never used, and no longer can be."""


class ExtendPilotTokens(Request[LapsedPilotTokens]):
    """Let these join for `seconds` more. A pilot's wait in another system's queue has no known end."""

    ids: list[str]
    seconds: int


class WithdrawPilotTokens(Request[Done]):
    """Revoke them, and the worker tokens that they bought. An id that the pool does not know gets a warning."""

    ids: list[str]


class KnownPilotToken(msgspec.Struct):
    id: str
    state: Literal["valid", "used", "expired", "revoked"]
    issued_at: int
    expires_at: int
    users: list[str]


class KnownPilotTokens(Message):
    tokens: list[KnownPilotToken]


class ListPilotTokens(Request[KnownPilotTokens]):
    """Those with which a pilot may join, or may still be in the pool."""


class PilotAdmitted(Message):
    token: str
    seconds: int
    users: list[str]


class JoinAsPilot(Request[PilotAdmitted]):
    """The caller shows a pilot token."""

    needs = "ALLOW"
    nonce: str
    """With the same one, a request whose reply was lost costs no further use."""
    seconds: int | None = None


class Farewell(msgspec.Struct):
    format: Literal[1]
    reason: str
    has_worked: bool
