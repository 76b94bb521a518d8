"""A cluster, a job, and an attempt to run it."""

from __future__ import annotations

import sys
from typing import Any

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.job_terms import GRID_UNIVERSE, LOCAL_UNIVERSE, SCHEDULER_UNIVERSE, STATUS_COUNT, VANILLA_UNIVERSE
from kuntur.queue.factory import Factory
from kuntur.slots.claim import Claim
from kuntur.slots.outcome import Outcome, StopMode

_SMALL_ROW = 2000

encode_ad = msgspec.json.Encoder().encode
decode_ad = msgspec.json.Decoder(WireAd).decode


def priority_of(ad: ClassAd, now: float) -> int:
    return max(-(2**31), min(2**31 - 1, ad.integer("JobPrio", now=now)))


class Cluster:
    """The jobs of one submission, and the ad that they share. Only a factory's `Course` ever changes that ad."""

    is_guest = False
    """It is one job of another pool, and is not in this queue."""

    factory: Factory | None = None
    """While its jobs materialise late."""

    def __init__(self, id: int, owner: str, access_point: str, shared: bytes) -> None:
        self.id = id
        self.owner = owner
        """name@domain"""
        self.access_point = access_point
        self.shared = shared
        self.ad = ClassAd.from_wire(decode_ad(shared))
        self.universe = self.ad.integer("JobUniverse", VANILLA_UNIVERSE)
        self.varying: frozenset[str] = frozenset({"procid", "globaljobid"})
        """In lower case, the attributes in which its jobs differed when they were submitted."""
        self.changed: set[str] = set()
        """Likewise, those that any job has had of its own since. `Queue.note_changes` brings it up to date."""
        self.jobs: dict[int, Job] = {}
        """In order of proc."""
        self.attempts: dict[int, Attempt] = {}
        self.answers: dict[object, Any] = {}
        """Those of `Recurring`."""
        self.size = 0
        """How many jobs were submitted."""
        self.counts = [0] * STATUS_COUNT
        self._latest_attempt: Attempt | None = None
        self._submitted_at = self.ad.integer("QDate")

    @property
    def takes_slots(self) -> bool:
        return self.universe not in (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE, GRID_UNIVERSE)

    @property
    def may_travel(self) -> bool:
        return self.universe in (VANILLA_UNIVERSE, GRID_UNIVERSE)

    def enlist(self, attempt: Attempt) -> None:
        """There may be hundreds of thousands, so each shares with the one before it what they have alike."""
        self.attempts[attempt.id] = attempt
        before, self._latest_attempt = self._latest_attempt or attempt, attempt
        attempt.worker, attempt.instance = sys.intern(attempt.worker), sys.intern(attempt.instance)
        if attempt.expanded == before.expanded:
            attempt.expanded = before.expanded
        if (claim := attempt.claim) and before.claim:
            if claim.resources == before.claim.resources:
                claim.resources = before.claim.resources
            if claim.units == before.claim.units:
                claim.units = before.claim.units

    def global_id(self, proc: int) -> str:
        return f"{self.access_point}#{self.id}.{proc}#{self._submitted_at}"


class Job:
    """A waiting job keeps what is its own as JSON, a fraction of the size of an ad."""

    __slots__ = ("attempts", "cluster", "is_pristine", "open_ad", "place", "priority", "proc", "row", "status")

    def __init__(self, cluster: Cluster, proc: int, status: int, priority: int, row: bytes, is_pristine: bool) -> None:
        self.cluster = cluster
        self.proc = proc
        self.status = status
        self.priority = priority
        self.row = row
        self.is_pristine = is_pristine
        """Unchanged since it was submitted, so it differs from its cluster only in `cluster.varying`."""
        self.open_ad: ClassAd | None = None
        """Replaces `row` while the job has an attempt or a change that is not yet stored."""
        self.attempts: tuple[Attempt, ...] = ()
        self.place: Any = None
        """The scheduler's own, to find the job again."""

    @property
    def id(self) -> str:
        return f"{self.cluster.id}.{self.proc}"

    @property
    def ad_bytes(self) -> int:
        """About the size of its whole ad."""
        return len(self.cluster.shared) + len(self.row)

    @property
    def ad(self) -> ClassAd:
        """For reading only. It is built anew at each use unless the job is open."""
        if self.open_ad is not None:
            return self.open_ad
        return ClassAd.from_wire(self.own(), self.cluster.ad)

    def own(self) -> WireAd:
        """What it does not share with its cluster."""
        if self.open_ad is not None:
            return self.open_ad.to_wire(inherited=False)
        own: WireAd = decode_ad(self.row)
        own["ProcId"] = self.proc
        own.setdefault("GlobalJobId", self.cluster.global_id(self.proc))
        return own

    def stored_as(self, row: bytes) -> None:
        """Keep one form of the ad. Of an open job's row, only a large size or a `$$(` is ever of interest."""
        if not self.attempts:
            self.open_ad = None
        self.row = row if self.open_ad is None or len(row) > _SMALL_ROW or b"$$(" in row else b""

    def __repr__(self) -> str:
        return f"<Job {self.id}, status {self.status}>"


class Away(msgspec.Struct, omit_defaults=True):
    """What is particular to an attempt in another system."""

    is_leased: bool
    address: str = ""
    learnt: WireAd = {}
    """For the job's ad, when it begins."""
    is_logged: bool = False
    """Its grid submit event is."""


class Attempt(msgspec.Struct, omit_defaults=True, eq=False, gc=False):
    """One start order, for one node of a job. It is stored as it stands here."""

    id: int
    cluster: int
    proc: int
    worker: str
    instance: str
    lease: float
    ticket: str
    ordered_at: float
    claim: Claim | None = None
    slot_name: str = ""
    node: int = 0
    began_at: float = 0.0
    executed_at: float = 0.0
    stop_mode: StopMode | None = None
    stop_reason: str = ""
    stop_code: int = 0
    is_void: bool = False
    """The job was held or removed under it, so nothing that it reports changes the job's course."""
    outcome: Outcome | None = None
    """Kept while the other nodes of a parallel job end."""
    is_paused: bool = False
    """What a user asked for; the job's status says whether it is so."""
    expanded: WireAd = {}
    """The job's attributes that had `$$(...)` in them, filled in from this slot."""
    away: Away | None = None
    """With it, a claim only says what the other system gave."""
