"""Holds a pilot to its token. Any of its jobs can read that token, so what it says of itself is not taken on trust."""

from kuntur.classad import ParseError, from_wire, quote, unparse
from kuntur.classad.wire import WireAd, WireValue
from kuntur.protocol.admin import MasterHello
from kuntur.protocol.message import Message, Refusal
from kuntur.protocol.pilots import EVERYONE, name_prefix
from kuntur.protocol.work import Progress, SlotAttributes, SlotsChanged, WorkerHello
from kuntur.security.claims import Claims

_REQUIREMENTS = "requirements"


class PilotTerms:
    def __init__(self, claims: Claims) -> None:
        users = claims.serves.split()
        self._prefix = name_prefix(claims.id)
        self._whose = "" if EVERYONE in users else f"member(TARGET.User, {{{', '.join(map(quote, users))}}})"

    def impose(self, message: Message) -> None:
        """Changes the message, or raises Refusal."""
        if isinstance(message, WorkerHello) and not message.name.startswith(self._prefix):
            raise Refusal(f"With this pilot's token, a worker's name begins with {self._prefix}.", "denied")
        if isinstance(message, MasterHello):
            message.names = [name for name in message.names if name.startswith(self._prefix)]
        elif isinstance(message, WorkerHello | SlotsChanged):
            for slot in message.slots:
                slot.ad = self._narrowed({"Requirements": False} | slot.ad)
                # A resource's amount is shown as the attribute of its name.
                slot.resources = {name: each for name, each in slot.resources.items() if name.lower() != _REQUIREMENTS}
        elif isinstance(message, SlotAttributes):
            message.attributes = self._narrowed(message.attributes)
        elif isinstance(message, Progress):
            message.slot = self._narrowed(message.slot)

    def _narrowed(self, ad: WireAd) -> WireAd:
        return {name: self._and_whose(value) if name.lower() == _REQUIREMENTS else value for name, value in ad.items()}

    def _and_whose(self, requirements: WireValue) -> WireValue:
        if requirements is False or not self._whose:
            return requirements
        try:
            # It is parsed alone, so that it cannot close the brackets around it.
            return (f"({unparse(from_wire(requirements))}) && {self._whose}",)
        except ParseError:
            return False
