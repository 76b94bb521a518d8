"""The access point's link to the manager, which comes and goes."""

import asyncio

from kuntur.protocol.link import Link
from kuntur.protocol.message import Message, Refusal, Reply, Request

_PATIENCE_SECONDS = 5


class Uplink:
    def __init__(self) -> None:
        self._link: Link | None = None
        self._changed = asyncio.Event()

    def attach(self, link: Link) -> None:
        self._link = link
        self._changed.set()
        self._changed = asyncio.Event()

    def send(self, message: Message) -> None:
        """Dropped if there is no link: the manager repeats what it has had no answer to."""
        if self._link:
            self._link.send(message)

    async def insist(self, request: Request[Reply], seconds: float) -> Reply:
        """Ask again whenever the link is lost, unless it stays away for `seconds`."""
        while True:
            link = await self.link(seconds)
            try:
                return await link.ask(request)
            except Refusal:
                if link.is_open:
                    raise

    async def link(self, seconds: float = _PATIENCE_SECONDS) -> Link:
        if self._link and self._link.is_open:
            return self._link
        try:
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        except TimeoutError:
            reason = "The access point cannot reach the manager. Try again in a moment; 'kuntur status' says why."
            raise Refusal(reason, "unavailable") from None
        assert self._link
        return self._link
