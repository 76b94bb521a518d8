"""The masters of the pool's machines, and passing administrators' requests to them."""

from typing import Any

import kuntur.protocol.settings  # noqa: F401  A request that is passed on must be known here.
from kuntur.daemon import Daemon
from kuntur.daemon.names import machine_names
from kuntur.protocol.admin import MasterHello, MasterRequest
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Message, Refusal


class Machines:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._names: dict[Link, list[str]] = {}

    async def attend(self, link: Link) -> None:
        own = self._daemon.setup.master_instance

        def hear(messages: list[Message]) -> None:
            for message in messages:
                # In a pool with a standby, this manager's own master dials too.
                if isinstance(message, MasterHello) and message.names and message.instance != own:
                    self._names[link] = message.names

        try:
            await link.serve(hear)
        finally:
            self._names.pop(link, None)

    def names(self) -> list[str]:
        """The manager's own machine comes last, as a command to it may end the way to the others."""
        return [*sorted(names[0] for names in self._names.values()), machine_names(self._daemon.config)[0]]

    async def pass_on(self, caller: Caller, request: MasterRequest[Any]) -> Message:
        link = self._find(request.machine) if request.machine else self._daemon.master
        reply: Message = await link.ask(request, Caller(caller.user))
        return reply

    def _all(self) -> dict[Link, list[str]]:
        return {self._daemon.master: machine_names(self._daemon.config), **self._names}

    def _find(self, wanted: str) -> Link:
        """By a master's name, else by a daemon's, else by a slot's, else by a host's name without its domain."""
        machines = {link: [name.lower() for name in names] for link, names in self._all().items()}
        name = wanted.lower()
        for found in (
            [link for link, names in machines.items() if names[0] == name and len(names) == 1],
            [link for link, names in machines.items() if name in names],
            [link for link, names in machines.items() if name.startswith("slot") and name.partition("@")[2] in names],
            [link for link, names in machines.items() if name in (each.partition(".")[0] for each in names)],
        ):
            if len(found) == 1:
                return found[0]
            if found:
                places = ", ".join(link.peer.address or "the manager's machine" for link in found)
                raise Refusal(f"Several masters answer to {wanted}: at {places}. Give each its own MASTER_NAME.")
        known = self.names()
        listing = ", ".join(known[:10]) + (f" and {len(known) - 10} more" if len(known) > 10 else "")
        raise Refusal(f"No machine named {wanted} is connected to this pool. It has {listing}.", "not_found")
