"""Who makes an HTTP request to the manager's port, and how many requests each caller may have open."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.daemon import Daemon
from kuntur.daemon.imports import import_aiohttp
from kuntur.manager.authority import Authority, KnownCaller
from kuntur.manager.doorway import Doorway
from kuntur.security.issuers import issuer_of
from kuntur.security.mapfile import Unmapped
from kuntur.security.rules import ANONYMOUS, Party, Place
from kuntur.security.tokens import BadToken, verify

import_aiohttp()
from aiohttp import web  # noqa: E402

MAX_CALLS_PER_CALLER = 32

_log = logging.getLogger(__name__)


class Reception:
    doorway: Doorway

    def __init__(self, daemon: Daemon, authority: Authority) -> None:
        self._daemon = daemon
        self._authority = authority
        self._calls: Counter[tuple[str, str]] = Counter()

    async def place(self, request: web.Request) -> Place:
        return await self._authority.place(_address(request))

    async def identify(self, request: web.Request) -> Party:
        """By its bearer token, if it has one, or else by its certificate."""
        outsiders, token = self._authority.outsiders, request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            if token and outsiders.map.is_set and issuer_of(token):
                return await outsiders.of_foreign_token(token, await self.place(request))
            if token:
                return outsiders.of_own_token(verify(self._authority.keys, token), await self.place(request))
            if outsiders.map.is_set and (certificate := request.get_extra_info("peercert")):
                return outsiders.of_certificate(certificate, await self.place(request))
        except (BadToken, Unmapped) as error:
            raise refuse(f"{ANONYMOUS} at {_address(request)} is refused. {error}") from None
        if not self._daemon.is_shared:
            raise refuse(
                f"{ANONYMOUS} at {_address(request)} is refused: a personal pool answers only those with a token."
            )
        return Party(ANONYMOUS, await self.place(request))

    def caller(self, party: Party) -> KnownCaller:
        return KnownCaller(party.identity, "", not self._authority.policy.refusal(party, "ADMINISTRATOR"), party=party)

    @contextmanager
    def serving(self, request: web.Request, identity: str) -> Iterator[None]:
        """Count the request against its caller's limit. Meanwhile its connection is not idle."""
        key = identity, _address(request)
        if self._calls[key] >= MAX_CALLS_PER_CALLER:
            raise web.HTTPServiceUnavailable(text=f"You have {MAX_CALLS_PER_CALLER} calls open, which is the limit.")
        self._calls[key] += 1
        try:
            self.doorway.is_served(request.transport, True)
            yield
        finally:
            self.doorway.is_served(request.transport, False)
            self._calls[key] -= 1
            if not self._calls[key]:
                del self._calls[key]


def refuse(reason: str) -> web.HTTPForbidden:
    _log.warning("%s", reason)
    return web.HTTPForbidden(text=reason)


def _address(request: web.Request) -> str:
    return (request.remote or "0.0.0.0").removeprefix("::ffff:")
