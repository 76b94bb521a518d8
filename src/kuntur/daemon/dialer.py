"""Reaching the manager: which address, which token, and when to try again."""

import asyncio
import logging
import os
import random
import ssl
import time
from collections.abc import Awaitable, Callable

import aiohttp

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.protocol.addresses import LINK_PATH, VERSION_HEADER, Address, manager_addresses, show_address
from kuntur.protocol.link import MAX_BATCH_BYTES, Link, Peer, Screen
from kuntur.protocol.message import PROTOCOL_VERSION, Message, Refusal
from kuntur.protocol.supervision import Dismissed, ServerCertificate
from kuntur.protocol.websocket import HEARTBEAT_SECONDS, WebSocketTransport
from kuntur.security import tls
from kuntur.security.claims import peek
from kuntur.security.wallet import Held, find_tokens, token_folders

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 8.0
_DIAL_SECONDS = 20
_KINDS_FOR = {
    "worker": ("worker", ""),
    "access": ("access", ""),
    "local": ("access", ""),
    "master": ("worker", "access", ""),
}
_log = logging.getLogger(__name__)


class Dialer(Screen):
    def __init__(self, role: str, config: Callable[[], Config], report: Callable[[str], None]) -> None:
        """`report` hears why the manager cannot be reached, and an empty text once it is."""
        self._role = role
        self._config = config
        self._report = report
        self._trouble = ""
        self.own_manager: tuple[Address, str] | None = None
        """The address and the token of a manager on this machine. Otherwise the config and tokens.d give them."""
        self.client_tls = tls.client_context()
        self.server_tls = tls.server_context()

    async def stay_connected(self, session: Callable[[Link], Awaitable[None]]) -> None:
        pause = _FIRST_PAUSE
        async with aiohttp.ClientSession(middlewares=[_explain_refusal]) as client:
            while True:
                if link := await self._dial(client):
                    began = time.monotonic()
                    await self._converse(link, session)
                    if time.monotonic() - began > _LONGEST_PAUSE:
                        pause = _FIRST_PAUSE
                # The jitter keeps a thousand workers from dialling a restarted manager in the same instant.
                await asyncio.sleep(pause * random.uniform(0.5, 1.5))
                pause = min(pause * 1.5, 1 if self.own_manager else _LONGEST_PAUSE)

    def message(self, message: Message) -> bool:
        if type(message) is ServerCertificate:
            tls.present(self.server_tls, message.pem)
            return False
        if type(message) is Dismissed:
            self._note(f"The manager closed the link. {message.reason}")
            return False
        return True

    async def _converse(self, link: Link, session: Callable[[Link], Awaitable[None]]) -> None:
        try:
            await session(link)
        except Refusal as refusal:
            self._note(str(refusal))
        finally:
            link.close()
            await link.closed()
        _log.info("The link to the manager has closed.")

    async def _dial(self, client: aiohttp.ClientSession) -> Link | None:
        try:
            ways = self._ways()
        except (KunturError, OSError) as error:
            self._note(str(error))
            return None
        failures = []
        for address, held in ways:
            try:
                link = await self._open(client, address, held)
            except (aiohttp.ClientError, OSError, KunturError) as error:
                failures.append(f"{show_address(address)}, as {held.claims.identity}: {_cause(error)}")
            else:
                _log.info("Connected to the manager at %s as %s.", show_address(address), held.claims.identity)
                self._note("")
                return link
        self._note(f"Cannot join the manager at {' Nor at '.join(dict.fromkeys(failures))}")
        return None

    def _ways(self) -> list[tuple[Address, Held]]:
        """Tokens are read at each try, so a new one needs no restart."""
        if self.own_manager:
            address, token = self.own_manager
            return [(address, Held(token, peek(token)))]
        config = self._config()
        held, problems = find_tokens(config)
        fitting = [one for kind in _KINDS_FOR[self._role] for one in held if one.claims.kind == kind]
        if not fitting:
            kind = _KINDS_FOR[self._role][0]
            path = os.path.join(token_folders(config)[0], kind)
            advice = (
                f"This machine has no {kind} token. Run 'kuntur token {kind}' on the manager and save it as {path}."
            )
            raise KunturError(" ".join([advice, *problems]))
        return [(address, one) for address in manager_addresses(config) for one in fitting]

    async def _open(self, client: aiohttp.ClientSession, address: Address, held: Held) -> Link:
        async with asyncio.timeout(_DIAL_SECONDS):
            socket = await client.ws_connect(
                f"https://{show_address(address)}{LINK_PATH}/{self._role}",
                headers={"Authorization": f"Bearer {held.token}", VERSION_HEADER: str(PROTOCOL_VERSION)},
                ssl=tls.manager_context(self._config(), held.claims),
                server_hostname=held.claims.manager,
                heartbeat=HEARTBEAT_SECONDS,
                max_msg_size=MAX_BATCH_BYTES,
            )
        tls.trust_pool(self.client_tls, held.claims)
        return Link(WebSocketTransport(socket), Peer(held.claims.issuer, "manager", address[0]), self)

    def _note(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._report(trouble)
            if trouble:
                _log.warning("%s", trouble)


async def _explain_refusal(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would drop the body of a refused handshake, and the reason is there."""
    response = await send(request)
    if response.status == 101:
        return response
    async with response:
        raise Refusal((await response.content.read(4096)).decode(errors="replace"), "denied")


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError | aiohttp.ClientConnectorCertificateError):
        detail = getattr(getattr(error, "certificate_error", error), "verify_message", "")
        return f"its certificate is not that of the pool that issued the token ({detail})."
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"{error.os_error.strerror or error.os_error}."
    return str(error) or "it did not answer in time."
