"""What the router's core asks of its shell, in order, and what the shell finds. A `Save` is durable before the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur.federation.batch import Seen
from kuntur.federation.router.errand import Errand
from kuntur.federation.router.sites import Site
from kuntur.protocol.message import Message
from kuntur.slots.outcome import Outcome


class Save(NamedTuple):
    errand: Errand


class Drop(NamedTuple):
    attempt: int


class Tell(NamedTuple):
    """Lost if there is no link."""

    message: Message


class Step(NamedTuple):
    """Do the work of the errand's phase, and answer with one `Result`."""

    errand: Errand


class Interrupt(NamedTuple):
    """Cut short the step under way, if that is safe. It still gets its answer."""

    attempt: int


@dataclass
class Visit:
    """Act on copies, by their ids, and then look at the queue. A site has one visit at a time."""

    site: Site
    admit: list[str] = field(default_factory=list)
    cancel: list[str] = field(default_factory=list)
    forget: list[str] = field(default_factory=list)
    pause: list[str] = field(default_factory=list)
    resume: list[str] = field(default_factory=list)
    expected: dict[str, str] = field(default_factory=dict)
    """The id, if it is known, of each tag whose submission was over before this visit. Only these can be missed."""
    leftovers: list[str] = field(default_factory=list)
    """The tags of errands that are over."""


Effect = Save | Drop | Tell | Step | Interrupt | Visit


class Sighting(NamedTuple):
    """The answer to a `Visit`."""

    copies: list[Seen] | None
    """None if the system could not be asked."""
    trouble: str = ""
    """Why not, or why an action failed."""


class Result(NamedTuple):
    manifest: bytes = b""
    copy_id: str = ""
    outcome: Outcome | None = None
    executed_at: float = 0.0
    trouble: str = ""
    """The step was not done, or nobody knows whether it was."""
