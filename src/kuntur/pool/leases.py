"""When an attempt may be taken for dead.

Times here are `ticks`, from a clock that nobody sets. A keeper kills a job one lease after its worker last asked for a
renewal that was granted. The manager counts from when it granted that renewal, which is later, and adds a margin.
"""

import math
from dataclasses import dataclass, field

RENEWALS_A_LEASE = 5

_DEFAULT_LEASE = 2400
_SHORTEST_LEASE, _LONGEST_LEASE = 5, 365 * 86400
_MARGIN_SECONDS = 2.0
_CLOCK_DRIFT = 1.001

Holder = tuple[str, str]
"""A worker's name and instance."""


def sound_lease(wanted: float) -> float:
    return max(_SHORTEST_LEASE, min(_LONGEST_LEASE, wanted or _DEFAULT_LEASE))


@dataclass(slots=True)
class _Account:
    granted_at: float
    shortest: float = math.inf
    leases: dict[int, float] = field(default_factory=dict)


class Leases:
    def __init__(self) -> None:
        self._accounts: dict[Holder, _Account] = {}
        self.next_check = math.inf

    def grant(self, holder: Holder, attempt: int, seconds: float, ticks: float) -> None:
        account = self._accounts.get(holder)
        if account is None:
            account = self._accounts[holder] = _Account(ticks)
        account.granted_at = ticks
        account.leases[attempt] = wait = seconds * _CLOCK_DRIFT + _MARGIN_SECONDS
        account.shortest = min(account.shortest, wait)
        self.next_check = min(self.next_check, ticks + wait)

    def renew(self, holder: Holder, ticks: float) -> None:
        if account := self._accounts.get(holder):
            account.granted_at = ticks

    def held_by(self, holder: Holder) -> list[int]:
        return list(self._accounts[holder].leases) if holder in self._accounts else []

    def end(self, holder: Holder, attempt: int) -> None:
        leases = self._accounts[holder].leases
        del leases[attempt]
        if not leases:
            del self._accounts[holder]

    def expired(self, ticks: float) -> list[int]:
        if ticks < self.next_check:
            return []
        over: list[int] = []
        self.next_check = math.inf
        for account in self._accounts.values():
            silence = ticks - account.granted_at
            if silence >= account.shortest:
                over += [attempt for attempt, wait in account.leases.items() if wait <= silence]
                account.shortest = min((wait for wait in account.leases.values() if wait > silence), default=math.inf)
            self.next_check = min(self.next_check, account.granted_at + account.shortest)
        return over
