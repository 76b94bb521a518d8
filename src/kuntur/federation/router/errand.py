"""One attempt in another system, from its start order until nothing of it is left there."""

from typing import Literal

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.federation.batch import Seen
from kuntur.federation.router.sites import Site
from kuntur.protocol.work import Start
from kuntur.slots.outcome import Outcome

FORMAT = 1
GRID = ""
"""The route of a grid universe job."""

Phase = Literal[
    "staging",  # Its input is being fetched.
    "submitting",  # The other system may or may not have a copy, which cannot start.
    "placed",  # The copy's id is stored, so it may be let start.
    "cancelling",  # The copy is to go. The outcome is known, and waits until the system confirms that.
    "returning",  # The copy has ended, and its output is being sent home.
    "clearing",  # The outcome is final, and the folder is being removed.
    "over",  # The outcome is reported.
]


class Errand(msgspec.Struct, kw_only=True, omit_defaults=True):
    """It is stored before each step that it records, so every step must bear repeating. New fields need defaults."""

    format: int
    start: Start
    job: tuple[int, int]
    route: str
    site: Site
    tag: str
    staging: str
    """JOB_ROUTER_STAGING_DIR as it was at the start."""
    copy: WireAd
    changed: list[str] = []
    """The attributes of `copy` that the route has set, in lower case."""
    began_at: float
    phase: Phase = "staging"
    manifest: bytes = b""
    copy_id: str = ""
    is_admitted: bool = False
    seen: Seen | None = None
    """The copy at the last look; when it is `returning`, None if the system had forgotten it."""
    seen_since: float = 0.0
    executed_at: float = 0.0
    is_recalled: bool = False
    wants_pause: bool = False
    is_paused: bool = False
    outcome: Outcome | None = None
    is_stored: bool = False
    has_folder: bool = True
    has_copy: bool = False
    """The other system may still have something under the tag."""
    doubted_until: float = 0.0
    """A submission whose answer was lost may yet arrive there, so the tag is looked for until then."""

    @property
    def attempt(self) -> int:
        return self.start.attempt

    @property
    def ad(self) -> ClassAd:
        return ClassAd.from_wire(self.copy)

    @property
    def is_waiting(self) -> bool:
        """It has yet to run, or waits to run again."""
        return self.outcome is None and (not self.executed_at or bool(self.seen and self.seen.state == "waiting"))

    @property
    def is_out(self) -> bool:
        return self.phase not in ("clearing", "over")
