"""A place that pilots go to, and one pilot there."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kuntur.federation.batch import Seen
from kuntur.slots.claim import SlotSpec

_TAG_END = re.compile(r"(\d{1,9})c(\d{1,12})m(\d{1,9})g(\d{1,15})d-([0-9a-f]{16})")


class Size(NamedTuple):
    cpus: int
    memory: int
    """In MiB."""
    gpus: int
    disk: int
    """In KiB."""

    def __str__(self) -> str:
        return f"{self.cpus} core(s), {self.memory} MB" + f", {self.gpus} GPU(s)" * bool(self.gpus)


@dataclass(frozen=True)
class Site:
    name: str
    largest: Size
    smallest: Size
    most: int
    most_waiting: int
    lifetime: int
    idle: int
    grace: int
    backoff: int
    offer: Callable[[Size], SlotSpec]
    """The slot that a pilot of that size is expected to advertise."""


@dataclass
class Pilot:
    """Its tag in the other system holds all that must outlast a crash."""

    size: Size
    token_id: str
    seen: Seen | None = None
    """None until a listing shows it."""
    has_joined: bool = False
    has_worked: bool = False
    needless_since: float | None = None
    is_cancelled: bool = False

    def tag(self, prefix: str) -> str:
        return "{}{}c{}m{}g{}d-{}".format(prefix, *self.size, self.token_id)

    @classmethod
    def from_tag(cls, tag: str) -> "Pilot | None":
        found = _TAG_END.fullmatch("-".join(tag.split("-")[-2:]))
        return cls(Size(*map(int, found.groups()[:4])), found[5]) if found else None

    @property
    def is_queued(self) -> bool:
        return not self.has_joined and (self.seen is None or self.seen.state in ("waiting", "held"))
