"""One command of one client, and the parts of a request that several commands share."""

import logging
from dataclasses import dataclass

from kuntur.cedar.locations import Target
from kuntur.cedar.stream import Stream
from kuntur.classad import ClassAd, WireAd, unparse
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.errors import KunturError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    stream: Stream
    session: Session
    """With the pool, as the caller."""
    config: Config
    port: int
    target: Target
    user: str
    command: int

    def note_refusal(self, error: KunturError) -> None:
        _log.warning("Refused command %d of %s: %s", self.command, self.user, error)

    def error_ad(self, error: KunturError) -> WireAd:
        self.note_refusal(error)
        return {"ErrorCode": 1, "ErrorString": str(error)}


def expression_in(request: ClassAd, name: str) -> str:
    value = request.get(name)
    return "" if value is None else unparse(value)


def projection_in(request: ClassAd, name: str = "Projection") -> list[str] | None:
    """It comes as a list or as one string. With no names, every attribute is wanted."""
    value = request.evaluate(name)
    parts = value if isinstance(value, list | tuple) else [value]
    return [word for part in parts if isinstance(part, str) for word in part.replace(",", " ").split()] or None


def limit_in(request: ClassAd, name: str) -> int | None:
    limit = request.integer(name, -1)
    return None if limit < 0 else limit
