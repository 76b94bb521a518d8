"""Reaching the manager: which address, which token, and when to try again."""

import asyncio
import logging
import os
import random
import socket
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
from kuntur.security.claims import Claims, peek
from kuntur.security.wallet import Held, find_tokens, token_folders

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 8.0
_SYN_REPEATS = 3
"""So a manager that is out of reach is dialled afresh after 15 s."""
_DIAL_SECONDS = 60
"""Longer than a full backlog takes to serve. A worker that gave up sooner would only go to the back of it."""
_STANDBY_HEARTBEAT_SECONDS = 4.0
"""A frozen leader is given up after one and a half times this."""
_EXPIRY_WARNING_SECONDS = 30 * 86400
_KINDS_FOR = {
    "worker": ("worker", ""),
    "access": ("access", ""),
    "local": ("access", ""),
    "router": ("access", ""),
    "flock": ("access", ""),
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
        self._pause = _FIRST_PAUSE
        self.own_manager: tuple[Address, str] | None = None
        """The address and the token of a manager on this machine. Otherwise the config and tokens.d give them."""
        self.client_tls = tls.client_context()
        self.server_tls = tls.server_context()

    async def stay_connected(self, session: Callable[[Link], Awaitable[None]]) -> None:
        async with self.client() as client:
            while True:
                if link := await self._dial_all(client):
                    began = time.monotonic()
                    await self._converse(link, session)
                    if time.monotonic() - began > _LONGEST_PAUSE:
                        self._pause = _FIRST_PAUSE
                    await self._rest()

    def client(self) -> aiohttp.ClientSession:
        connector, unhurried = aiohttp.TCPConnector(socket_factory=_new_socket), aiohttp.ClientTimeout()
        return aiohttp.ClientSession(connector=connector, timeout=unhurried, middlewares=[_explain_refusal])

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

    async def _dial_all(self, client: aiohttp.ClientSession) -> Link | None:
        """A standby or a frozen manager takes connections and says nothing, so all are dialled at once."""
        dials = [asyncio.create_task(self._keep_dialling(client, address)) for address in self._addresses()]
        try:
            done, _ = await asyncio.wait(dials, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for dial in dials:
                dial.cancel()
        links = [link for dial in done if (link := dial.result())]
        for spare in links[1:]:
            spare.close()
        return next(iter(links), None)

    async def _keep_dialling(self, client: aiohttp.ClientSession, address: Address) -> Link | None:
        """None if the config has changed where the manager is."""
        addresses = self._addresses()
        while self._addresses() == addresses:
            try:
                return await self._dial(client, address)
            except (KunturError, OSError) as error:
                self._note(f"Cannot join the manager at {show_address(address)}. {error}")
            await self._rest()
        return None

    async def _dial(self, client: aiohttp.ClientSession, address: Address) -> Link:
        failures = []
        for held in self._tokens():
            try:
                link = await self.open(client, address, held)
            except (aiohttp.ClientError, OSError, KunturError) as error:
                failures.append(_cause(error))
            else:
                _log.info("Connected to the manager at %s as %s.", show_address(address), held.claims.identity)
                self._note("")
                _warn_of_expiry(held.claims)
                return link
        raise KunturError(" ".join(dict.fromkeys(failures)))

    async def _rest(self) -> None:
        # The jitter keeps a thousand workers from dialling a restarted manager in the same instant.
        await asyncio.sleep(self._pause * random.uniform(0.5, 1.5))
        self._pause = min(self._pause * 1.5, 1 if self.own_manager or self._has_standby() else _LONGEST_PAUSE)

    def _has_standby(self) -> bool:
        return len(manager_addresses(self._config())) > 1

    def _addresses(self) -> list[Address]:
        if self.own_manager and not self._has_standby():
            return [self.own_manager[0]]
        return manager_addresses(self._config())

    def _tokens(self) -> list[Held]:
        """They are read at each try, so a new one needs no restart."""
        if self.own_manager:
            return [Held(self.own_manager[1], peek(self.own_manager[1]))]
        held, problems = find_tokens(self._config())
        fitting = [one for kind in _KINDS_FOR[self._role] for one in held if one.claims.kind == kind]
        if not fitting:
            kind = _KINDS_FOR[self._role][0]
            path = os.path.join(token_folders(self._config())[0], kind)
            advice = f"This machine has no {kind} token. Run 'kuntur token {kind}' on the manager; save it as {path}."
            raise KunturError(" ".join([advice, *problems]))
        return fitting

    async def open(self, client: aiohttp.ClientSession, address: Address, held: Held) -> Link:
        async with asyncio.timeout(_DIAL_SECONDS):
            websocket = await client.ws_connect(
                f"https://{show_address(address)}{LINK_PATH}/{self._role}",
                headers={"Authorization": f"Bearer {held.token}", VERSION_HEADER: str(PROTOCOL_VERSION)},
                ssl=tls.manager_context(self._config(), held.claims),
                server_hostname=held.claims.manager,
                heartbeat=_STANDBY_HEARTBEAT_SECONDS if self._has_standby() else HEARTBEAT_SECONDS,
                max_msg_size=MAX_BATCH_BYTES,
            )
        tls.trust_pool(self.client_tls, held.claims)
        return Link(WebSocketTransport(websocket), Peer(held.claims.issuer, "manager", address[0]), self)

    def _note(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._report(trouble)
            if trouble:
                _log.warning("%s", trouble)


def _new_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_SYNCNT, _SYN_REPEATS)
    return made


async def _explain_refusal(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would drop the body of a refused handshake, and the reason is there."""
    response = await send(request)
    if response.status == 101:
        return response
    async with response:
        raise Refusal((await response.content.read(4096)).decode(errors="replace"), "denied")


def _warn_of_expiry(claims: Claims) -> None:
    if claims.expires_at and claims.expires_at < time.time() + _EXPIRY_WARNING_SECONDS:
        _log.warning("The token %s expires at %s. Put a new one beside it.", claims.id, time.ctime(claims.expires_at))


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError | aiohttp.ClientConnectorCertificateError):
        detail = getattr(getattr(error, "certificate_error", error), "verify_message", "")
        return f"Its certificate is not that of the pool that issued the token ({detail})."
    if isinstance(error, aiohttp.ClientConnectorError):
        number = error.os_error.errno or 0
        is_errno = number > 0 and not isinstance(error.os_error, ssl.SSLError)
        return f"{os.strerror(number) if is_errno else error.os_error}."
    return str(error) or "It did not answer in time."
