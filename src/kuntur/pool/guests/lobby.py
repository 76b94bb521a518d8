"""The guests that wait for a slot. None of this is stored: a home offers its jobs again on each new link."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.job_terms import IDLE, VANILLA_UNIVERSE
from kuntur.pool.dispatch import Worker
from kuntur.pool.guests.homes import AskRenewal, Home, TakeGuest
from kuntur.pool.outposts import MOST_OFFERED_BYTES, MOST_OFFERS
from kuntur.queue.attributes import Rejected, check_names, check_size, check_values
from kuntur.queue.job import Cluster, Job, decode_ad, encode_ad, priority_of
from kuntur.scheduler import Match, Scheduler

_FIRST_CLUSTER = 2**40
"""Above every id of this pool's own, as the scheduler orders jobs by id."""
_ANSWER_SECONDS = 30.0

JobId = tuple[int, int]


def ad_from(shared: bytes, own: WireAd) -> WireAd:
    """Another pool's word is checked as a user's is. Raises Rejected."""
    try:
        attributes = decode_ad(check_size(shared)) | own
    except msgspec.DecodeError as error:
        raise Rejected(f"The job's ad is malformed: {error}.") from None
    check_names(attributes)
    check_values(attributes)
    return attributes


@dataclass(slots=True, eq=False)
class _Guest:
    home: Home
    id: JobId
    serial: int
    job: Job
    match: Match | None = None
    """Held for it while its home is asked."""


class Lobby:
    def __init__(self, scheduler: Scheduler, workers: dict[str, Worker]) -> None:
        self.runs_as_owner = False
        self._scheduler = scheduler
        self._workers = workers
        self._offers: dict[Home, dict[JobId, _Guest]] = defaultdict(dict)
        self._bytes: Counter[Home] = Counter()
        self._guests: dict[Job, _Guest] = {}
        self._asked: dict[_Guest, float] = {}
        """Until when each answer is awaited, the earliest first."""
        self._cluster_ids = count(_FIRST_CLUSTER)

    def admit(self, home: Home, owner: str, shared: bytes, own: WireAd) -> WireAd:
        """The job's ad as this pool sees it. Raises Rejected."""
        name, _, domain = owner.rpartition("@")
        if not name or domain.lower() != home.domain.lower():
            raise Rejected(
                f"The flocking token vouches only for users of {home.domain}, and not for {owner[:200]}. "
                "Issue one with 'kuntur token flock --domain' and the home pool's UID_DOMAIN."
            )
        ad = ClassAd.from_wire(ad_from(shared, own))
        if ad.get("JobUniverse") != VANILLA_UNIVERSE:
            raise Rejected("Only jobs of the vanilla, container and docker universes flock.")
        ad.update({"User": owner, "Owner": name, "FlockedFrom": home.access_point})
        for claim in ("AccountingGroup", "AcctGroup"):
            if not self._may_claim(ad.get(claim)):
                ad.pop(claim)
        if not self.runs_as_owner:
            # A slot user could not write in the owner's folders, so they do not count as shared.
            ad.update({"RunAsOwner": False, "FileSystemDomain": f"home of {owner}"})
        check_size(encode_ad(attributes := ad.to_wire()))
        return attributes

    def _may_claim(self, name: object) -> bool:
        """An expression could name one group now and another later."""
        allowed = self._scheduler.state.policy.guest_groups
        return isinstance(name, str) and any(
            group == "*" or f"{name}.".lower().startswith(f"{group}.".lower()) for group in allowed
        )

    def job_of(self, home: Home, owner: str, attributes: WireAd, now: float) -> Job:
        cluster = Cluster(next(self._cluster_ids), owner, f"guest:{home.access_point}", encode_ad(attributes))
        cluster.is_guest = True
        job = Job(cluster, 0, IDLE, priority_of(cluster.ad, now), b"{}", False)
        job.open_ad = cluster.ad
        return job

    def offer(self, home: Home, id: JobId, serial: int, job: Job, now: float) -> None:
        self.retract(home, id, now)
        if len(self._offers[home]) >= MOST_OFFERS or self._bytes[home] > 2 * MOST_OFFERED_BYTES:
            raise Rejected(f"{home.access_point} offers more jobs at once than the limit of {MOST_OFFERS}, or 256 MB.")
        self._offers[home][id] = self._guests[job] = _Guest(home, id, serial, job)
        self._bytes[home] += job.ad_bytes
        self._scheduler.jobs_idle([job], now)

    def offered(self, home: Home, id: JobId) -> Job | None:
        guest = self._offers[home].get(id)
        return guest.job if guest else None

    def retract(self, home: Home, id: JobId, now: float) -> None:
        if guest := self._offers[home].pop(id, None):
            self._scheduler.job_withdrawn(guest.job)
            self.release(guest.job, now)
            self._bytes[home] -= guest.job.ad_bytes
            del self._guests[guest.job]

    def turn_out(self, home: Home, now: float) -> None:
        for id in list(self._offers[home]):
            self.retract(home, id, now)
        del self._offers[home], self._bytes[home]

    def matched(self, match: Match, now: float, ticks: float) -> None:
        guest, machine = self._guests[match.job], self._scheduler.machines[match.machine]
        guest.match, self._asked[guest] = match, ticks + _ANSWER_SECONDS
        claim, address = match.claim, self._workers[match.machine].address
        slot = machine.claim_ad(claim, now).to_wire()
        # The grant then comes before the start, which has nearly its whole lease.
        guest.home.tell(AskRenewal(ticks))
        guest.home.tell(TakeGuest(*guest.id, guest.serial, machine.slot_name(claim), slot, claim.resources, address))

    def call(self, home: Home, id: JobId, now: float) -> Match | None:
        """Its home has started the job. Returns its match, if that still stands."""
        guest, match = self._offers[home].get(id), None
        if guest and guest.match and guest.match.machine in self._scheduler.machines:
            match, guest.match = guest.match, None
            del self._asked[guest]
        self.retract(home, id, now)
        return match

    def release(self, job: Job, now: float) -> None:
        """Give up its slot. Its home is sure to answer: with a retraction, or with a start that is then declined."""
        if (guest := self._guests.get(job)) and guest.match:
            del self._asked[guest]
            self._scheduler.ended(guest.match, now)
            guest.match = None

    def tend(self, now: float, ticks: float) -> None:
        while self.next_ticks <= ticks:
            self.release(next(iter(self._asked)).job, now)

    @property
    def next_ticks(self) -> float:
        return next(iter(self._asked.values()), math.inf)
