"""The access points of other pools that send guests here, and what is to be said to them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur.classad.wire import WireAd
from kuntur.pool.leases import RENEWALS_A_LEASE
from kuntur.slots.outcome import Outcome

_LONGEST_SILENCE = 60.0


class AskRenewal(NamedTuple):
    asked_at: float


class TakeGuest(NamedTuple):
    cluster: int
    proc: int
    serial: int
    slot_name: str
    slot: WireAd
    resources: dict[str, int | float]
    address: str


class GuestNews(NamedTuple):
    """What is known of an attempt, by its id at home."""

    attempt: int
    began_at: float = 0.0
    executed_at: float = 0.0
    scratch: str = ""
    paused: tuple[float, bool] | None = None
    progress: WireAd | None = None
    outcome: Outcome | None = None


Word = AskRenewal | TakeGuest | GuestNews


@dataclass(slots=True, eq=False)
class Home:
    name: str
    access_point: str
    domain: str = ""
    """Its token vouches for the users of this one."""
    authority: str = ""
    """Whose certificate its access point shows."""
    renewed_at: float = -math.inf
    """When the last renewal that it granted was asked for, in ticks."""
    next_renewal: float = math.inf
    """Infinite while it is not connected."""
    leases: dict[int, float] = field(default_factory=dict)
    """Of its live attempts."""
    unsaid: list[Word] = field(default_factory=list)
    """It may leave only once the changes made with it are committed."""

    def tell(self, word: Word) -> None:
        if self.next_renewal < math.inf:
            self.unsaid.append(word)

    def renew(self, ticks: float) -> None:
        self.tell(AskRenewal(ticks))
        self.next_renewal = ticks + min(
            min(self.leases.values(), default=math.inf) / RENEWALS_A_LEASE, _LONGEST_SILENCE
        )

    def lend(self, attempt: int, lease: float, ticks: float) -> None:
        self.leases[attempt] = lease
        if self.next_renewal < math.inf:
            self.next_renewal = min(self.next_renewal, ticks + lease / RENEWALS_A_LEASE)
