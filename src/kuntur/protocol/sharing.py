"""What users and administrators ask of the scheduler: priorities, and the reasons for its decisions."""

from typing import Any, Literal

from kuntur.protocol.jobs import AdPage
from kuntur.protocol.message import Done, Message, Request
from kuntur.slots.claim import SlotSpec


class QueryAccounting(Request[AdPage]):
    """An ad for each group, then one for each user."""

    needs = "READ"
    rolls_up: bool = False


class Resources(Message):
    slots: list[tuple[str, float]]
    """Each slot's name, and since when it is held."""


class QueryResources(Request[Resources]):
    needs = "READ"
    name: str


class Machines(Message):
    machines: dict[str, list[SlotSpec]]


class QueryMachines(Request[Machines]):
    """The slots, as if nothing ran in them, of the next few machines by name. An empty reply is the last."""

    needs = "READ"
    after: str = ""


class ChangeAccount(Request[Done]):
    name: str
    setting: Literal["priority", "factor", "floor", "ceiling", "usage", "begin", "last", "reset", "delete"]
    value: float = 0.0


class ResetUsage(Request[Done]):
    """Of every user."""


class FactorChanges(Message):
    default: float
    changes: list[tuple[str, float | None, float | None]]
    """A name, and its factor before and after; None where it has none of its own."""


class ApplyMultipliers(Request[FactorChanges]):
    multipliers: dict[str, float]
    """A name that is no group's and has no domain means the user of that name in the manager's UID_DOMAIN."""
    prunes: bool = False
    """Clear the factor of everyone who is not named."""


class PreviewMultipliers(ApplyMultipliers):
    needs = "READ"


class Explanation(Message):
    subject: str
    state: str
    cause: str
    lines: list[str]
    remedy: str
    timeline: list[tuple[int, str]]
    facts: dict[str, Any]


class ExplainJob(Request[Explanation]):
    """A job in the queue or in the history. For a whole cluster, its first job that waits or is held."""

    needs = "READ"
    cluster: int
    proc: int


class ExplainMachine(Request[Explanation]):
    needs = "READ"
    name: str
