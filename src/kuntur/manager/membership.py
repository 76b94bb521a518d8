"""One daemon's link to the manager: what its token lets it say, and for whom it may speak."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.manager.authority import Authority, KnownCaller
from kuntur.manager.pilot_terms import PilotTerms
from kuntur.protocol.access import AccessHello
from kuntur.protocol.link import OnAsk, Screen
from kuntur.protocol.message import Caller, Message, Refusal, Request
from kuntur.protocol.work import SlotsChanged, WorkerHello
from kuntur.security.claims import OWN, Claims
from kuntur.security.policy import FLOCKING, Policy, own_place
from kuntur.security.rules import Party, Place

LEVEL_OF_ROLE = {
    "worker": "ADVERTISE_STARTD",
    "access": "ADVERTISE_SCHEDD",
    "local": "ADVERTISE_SCHEDD",
    "router": "ADVERTISE_SCHEDD",
    "flock": "ADVERTISE_SCHEDD",
    "home": FLOCKING,
    "master": "ADVERTISE_MASTER",
}
SLOTLESS = ("local", "router", "flock")
"""The daemons beside an access point that link as workers."""
_INTRODUCTIONS = (WorkerHello, AccessHello, SlotsChanged)

Answer = Callable[[Caller, Request[Any]], Awaitable[Message]]
Dispatch = Callable[[KnownCaller, Request[Any], Answer], Awaitable[Message]]


class Membership(Screen):
    def __init__(self, role: str, party: Party, authority: Authority, dispatch: Dispatch) -> None:
        assert party.claims
        self.role = role
        self.party = party
        self.claims: Claims = party.claims
        self.on_refusal: Callable[[str], None] = lambda reason: None
        self._authority = authority
        self._dispatch = dispatch
        self._access_point = ""
        self._terms = PilotTerms(self.claims) if self.claims.serves else None
        self._home: tuple[Policy, Place] | None = None

    def refusal(self) -> str:
        """Why this daemon may not be, or stay, in the pool."""
        policy = self._authority.policy
        refusal = policy.refusal(self.party, LEVEL_OF_ROLE[self.role])
        if refusal and self.role == "master":
            # A machine that may join may also be administered, unless a rule says otherwise.
            may_join = not all(policy.refusal(self.party, LEVEL_OF_ROLE[role]) for role in ("worker", "access"))
            if may_join and not policy.allow["ADVERTISE_MASTER"][1] and not policy.deny["ADVERTISE_MASTER"][1]:
                return ""
        return refusal

    def message(self, message: Message) -> bool:
        try:
            if type(message) in _INTRODUCTIONS:
                self._check_introduction(message)
            if self._terms:
                self._terms.impose(message)
        except Refusal as refusal:
            self.on_refusal(str(refusal))
            raise
        return True

    async def answer(self, caller: Caller | None, request: Request[Any], on_ask: OnAsk) -> Message:
        if caller is not None:
            return await self._dispatch(self._vouch(caller), request, on_ask)
        if request.needs != "DAEMON":
            raise Refusal(f"{self.claims.identity} may not ask {type(request).__name__} in its own name.", "denied")
        return await on_ask(None, request)

    def _check_introduction(self, message: Message) -> None:
        if isinstance(message, AccessHello) and self.role == "access":
            self._claim_access_point(message.name)
            try:
                config = Config.from_wire(msgspec.msgpack.decode(message.config), "SCHEDD")
                here, place = own_place(config), self.party.place
                self._home = Policy(config), Place(place.addresses + here.addresses, place.names + here.names)
            except (KeyError, TypeError, ValueError, KunturError) as error:
                raise Refusal(f"The config of {message.name} is malformed: {error!r}.") from None
        elif isinstance(message, WorkerHello) and self.role in SLOTLESS and message.access_point and not message.slots:
            self._claim_access_point(message.access_point)
        elif not (
            (isinstance(message, WorkerHello) and self.role == "worker" and not message.access_point)
            or (isinstance(message, SlotsChanged) and (self.role == "worker" or not message.slots))
        ):
            raise Refusal(f"{self.claims.identity} joined as a {self.role}, and this hello is not one's.", "denied")
        if isinstance(message, WorkerHello) and not _may_be_named(self.role, message):
            raise Refusal(f"{self.claims.identity} joined as a {self.role}, and may not take that name.", "denied")

    def _claim_access_point(self, name: str) -> None:
        self._authority.claim_access_point(name, self.claims)
        self._access_point = name

    def _vouch(self, caller: Caller) -> KnownCaller:
        identity, is_own = self.claims.identity, self.claims.kind == OWN
        if self.role != "access" or not self._access_point:
            raise Refusal(f"{identity} may not speak for {caller.user}: only an access point vouches.", "denied")
        if not is_own and caller.user.rpartition("@")[2].lower() != self.claims.domain.lower():
            raise Refusal(
                f"The access point's token, of {identity}, vouches only for users of {self.claims.domain}, "
                f"and not for {caller.user}. Issue one with 'kuntur token access --domain' and its UID_DOMAIN.",
                "denied",
            )
        # Root on another machine is a super user of that machine's queue, and no administrator of the pool.
        party = Party(caller.user, self.party.place, is_vouched=True, is_owner=caller.is_administrator and is_own)
        is_administrator = not self._authority.policy.refusal(party, "ADMINISTRATOR")
        token = None if is_own else self.claims
        return KnownCaller(
            caller.user, self._access_point, is_administrator, party=party, home=self._home, vouched_by=token
        )


def _may_be_named(role: str, hello: WorkerHello) -> bool:
    """Who took the name of an access point's daemon could end its attempts, and so have a routed job run twice."""
    if role == "worker":
        return not hello.name.startswith(("local@", "router@")) and "/" not in hello.name
    if role == "flock":
        return hello.name.endswith(f"/{hello.access_point}")
    return hello.name == f"{role}@{hello.access_point}"
