"""Whether the caller of a request has the permission that it needs."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from kuntur.daemon import Daemon
from kuntur.protocol.addresses import is_loopback
from kuntur.protocol.message import Caller, Refusal
from kuntur.security.claims import OWN, Claims
from kuntur.security.keys import PoolKeys
from kuntur.security.outsiders import Outsiders
from kuntur.security.policy import Policy, own_place
from kuntur.security.rules import Party, Place, locate

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

_REVOKED = "revoked_tokens"
_PLACE_SECONDS = 300
_MAX_PLACES = 50_000


class KnownCaller(Caller, frozen=True, kw_only=True):
    """A caller whom the manager's port has identified."""

    party: Party
    home: tuple[Policy, Place] | None = None
    """The rules of the access point that vouches, and that machine as they know it."""
    vouched_by: Claims | None = None
    """That access point's token, unless it is on the manager's machine."""


class Authority:
    def __init__(self, daemon: Daemon, manager: "Manager") -> None:
        self.keys = PoolKeys.from_text(daemon.setup.keys)
        self._daemon = daemon
        self._manager = manager
        self.on_revocation: Callable[[], None] = lambda: None
        self._read_config()
        daemon.on_reconfig(self._read_config)

    def check(self, caller: Caller, needs: str) -> None:
        """Raise a Refusal that names the identity and the rule."""
        if refusal := self.refusal(caller, needs):
            raise Refusal(refusal, "denied")

    def refusal(self, caller: Caller, needs: str) -> str:
        if needs == "ALLOW":
            return ""
        if not isinstance(caller, KnownCaller):
            # A daemon asks in its own name, on a link that its token opened.
            return "" if needs == "DAEMON" else f"{caller.user} is a daemon, and has no {needs} permission."
        if needs == "DAEMON" and not caller.party.is_vouched:
            return f"{caller.user} is refused DAEMON permission: only a daemon has it, on its link."
        return self.verdict(caller, needs)

    def verdict(self, caller: KnownCaller, level: str) -> str:
        """What the pool's rules, and then those of the caller's access point, hold against the caller."""
        refusal = self.policy.refusal(caller.party, level)
        if refusal or not caller.home or caller.party.is_owner:
            return refusal
        policy, place = caller.home
        return policy.objection(Party(caller.user, place, is_vouched=True), level)

    def revoke(self, ids: list[str]) -> None:
        self._store_revoked(ids)
        self._read_config()
        self.on_revocation()

    def is_home(self, address: str) -> bool:
        return is_loopback(address) or address in self.home.addresses

    def claim_access_point(self, name: str, claims: Claims) -> None:
        """A name stays with the domain that first used it, or another domain could take over its jobs."""
        holders = self._manager.pool.records("access_domains")
        domain = OWN if claims.kind == OWN else f"@{claims.domain.lower()}"
        holder = holders.get(name)
        if holder not in (None, domain) and domain != OWN:
            whose = "the manager's machine" if holder == OWN else f"the domain {str(holder)[1:]}"
            raise Refusal(f"The access point {name} belongs to {whose}. Set another SCHEDD_NAME.", "denied")
        if holder != domain:
            holders[name] = domain

    async def place(self, address: str) -> Place:
        """Where a connection comes from. The resolver is asked only if a rule names hosts."""
        if self.is_home(address):
            return Place((address, *self.home.addresses), self.home.names)
        if not self.policy.host_names:
            return Place((address,))
        if time.monotonic() > self._places_expire or len(self._places) > _MAX_PLACES:
            self._forget_places()
        if address not in self._places:
            self._places[address] = asyncio.ensure_future(asyncio.to_thread(locate, address, self.policy.host_names))
        return await asyncio.shield(self._places[address])

    def _read_config(self) -> None:
        config = self._daemon.config.for_subsystem("COLLECTOR")
        self.outsiders = Outsiders(config)
        self._store_revoked(self._daemon.settings.revoked)
        self.policy = Policy(config, list(self._manager.pool.records(_REVOKED)))
        self.home = own_place(config)
        self._forget_places()

    def _store_revoked(self, ids: list[str]) -> None:
        revoked = self._manager.pool.records(_REVOKED)
        revoked.update({id: int(time.time()) for id in ids if id not in revoked})
        self._manager.engine.wake()

    def _forget_places(self) -> None:
        self._places: dict[str, asyncio.Future[Place]] = {}
        self._places_expire = time.monotonic() + _PLACE_SECONDS
