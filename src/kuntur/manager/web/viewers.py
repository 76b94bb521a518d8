"""Who is at a browser: one-time links, the sessions that they open, and what a session may ask."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from kuntur.manager.authority import KnownCaller
from kuntur.protocol.message import Refusal, Reply, Request
from kuntur.security.rules import Place

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

MOST_PER_USER = 20
MOST_IN_ALL = 10_000


@dataclass(frozen=True, slots=True)
class Voucher:
    """Who ran `kuntur dashboard`."""

    caller: KnownCaller
    site: object
    """The config, then, of the access point that vouched for them. `caller` holds a copy of its rules."""

    @classmethod
    def of(cls, manager: "Manager", caller: KnownCaller) -> "Voucher":
        return cls(caller, manager.pool.records("access_point").get(caller.access_point, {}).get("config"))


class Secrets:
    """Random keys to vouchers, kept only in memory. Past the limit, a user's oldest key stops working."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Voucher, float]] = {}

    def issue(self, voucher: Voucher, seconds: float) -> str:
        now = time.time()
        self._held = {key: held for key, held in self._held.items() if held[1] > now}
        own = [key for key, (other, _) in self._held.items() if other.caller.user == voucher.caller.user]
        if len(own) >= MOST_PER_USER:
            del self._held[own[0]]
        if len(self._held) >= MOST_IN_ALL:
            raise Refusal(f"The dashboard has {MOST_IN_ALL} sign-ins, which is its limit.", "unavailable")
        self._held[key := secrets.token_urlsafe(32)] = voucher, now + seconds
        return key

    def find(self, key: str) -> Voucher | None:
        held = self._held.get(key)
        return held[0] if held and held[1] > time.time() else None

    def take(self, key: str) -> Voucher | None:
        voucher = self.find(key)
        self._held.pop(key, None)
        return voucher


class Viewer:
    """Has a permission only if today's rules grant it both where the command was run and where the browser is."""

    def __init__(self, manager: "Manager", caller: KnownCaller, place: Place) -> None:
        self._manager = manager
        self._parties = caller.party, replace(caller.party, place=place)
        policy = manager.authority.policy
        is_administrator = not any(policy.refusal(party, "ADMINISTRATOR") for party in self._parties)
        self.caller = replace(caller, is_administrator=is_administrator)

    def refusal(self, needs: str) -> str:
        authority = self._manager.authority
        return authority.refusal(self.caller, needs) or authority.policy.refusal(self._parties[1], needs)

    def check(self, needs: str) -> None:
        if refusal := self.refusal(needs):
            raise Refusal(refusal, "denied")

    async def ask(self, request: Request[Reply]) -> Reply:
        """The manager's other work goes first, so a walk through the queue is one request after another."""
        await asyncio.sleep(0)
        self.check(request.needs)
        return cast(Reply, await self._manager.answer(self.caller, request))
