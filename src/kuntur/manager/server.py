"""The manager's one port. Daemons open links on it, commands make calls, and browsers and Prometheus look on."""

import asyncio
import hashlib
import logging
import math
import socket
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from kuntur.daemon import Daemon
from kuntur.daemon.imports import import_aiohttp
from kuntur.errors import KunturError
from kuntur.identity import raise_file_limit
from kuntur.manager.authority import KnownCaller
from kuntur.manager.doorway import IDLE_SECONDS, Doorway
from kuntur.manager.machines import Machines
from kuntur.manager.membership import LEVEL_OF_ROLE, SLOTLESS, Answer, Membership
from kuntur.manager.reception import Reception, refuse
from kuntur.manager.rest.routes import api_routes
from kuntur.manager.web.site import Site
from kuntur.protocol.addresses import CALL_PATH, LINK_PATH, VERSION_HEADER
from kuntur.protocol.admin import ListMachines, MachineNames, MasterRequest, Permission, Ping
from kuntur.protocol.dashboard import OpenDashboard
from kuntur.protocol.frames import body_of, unframe
from kuntur.protocol.jobs import ReserveCluster, Submit
from kuntur.protocol.link import Link, Peer, respond
from kuntur.protocol.message import MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Message, Refusal, Request
from kuntur.protocol.supervision import Dismissed, ServerCertificate
from kuntur.security import tls
from kuntur.security.certificates import server_certificate
from kuntur.security.claims import ACCESS_NAME, MANAGER_NAME, OWN
from kuntur.security.policy import LEVELS
from kuntur.security.rules import Party

import_aiohttp()
from aiohttp import web  # noqa: E402
from aiohttp.http import HttpProcessingError  # noqa: E402

from kuntur.manager.link_socket import LinkSocket  # noqa: E402

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

MAX_LINKS = 30_000
MAX_READER_BYTES = 2**20
"""The longest request from a caller who may not write."""

_DAY = 86400
_REVIEW_SECONDS = 3600
_log = logging.getLogger(__name__)


@asynccontextmanager
async def serve(daemon: Daemon, manager: "Manager") -> AsyncIterator[None]:
    """Keep the port open."""
    raise_file_limit()
    listener = socket.socket(fileno=daemon.setup.listener)
    listener.set_inheritable(False)
    reception = Reception(daemon, manager.authority)
    site = Site(manager, reception, listener.getsockname()[1])
    port = _Port(daemon, manager, reception, site)
    application = web.Application(client_max_size=MAX_MESSAGE_BYTES)
    application.add_routes([web.get(LINK_PATH + "/{role}", port.link), web.post(CALL_PATH, port.call)])
    application.add_routes(site.routes())
    application.add_routes(api_routes(manager, reception, port.answer))
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.2, auto_decompress=False)
    await runner.setup()
    assert runner.server
    reception.doorway = Doorway(daemon, listener, port.tls, runner.server)
    tasks = [asyncio.create_task(work) for work in (reception.doorway.admit(), site.observer.keep_samples())]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await port.close_links()
        await runner.cleanup()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs malformed HTTP with a traceback that quotes it, token and all. The sender has had a 400."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


class _Port:
    def __init__(self, daemon: Daemon, manager: "Manager", reception: Reception, site: Site) -> None:
        self._daemon = daemon
        self._manager = manager
        self._reception = reception
        self._site = site
        self._authority = manager.authority
        self._machines = Machines(daemon)
        self._reviews: dict[Link, asyncio.Event] = {}
        self._renewal: asyncio.TimerHandle | None = None
        self.tls = tls.server_context()
        self.tls.sni_callback = self._choose_certificate
        self._reconfigure()
        daemon.on_reconfig(self._reconfigure)
        self._authority.on_revocation = self._review_links

    async def link(self, request: web.Request) -> web.StreamResponse:
        role, party = request.match_info["role"], await self._identify(request)
        if role not in LEVEL_OF_ROLE:
            raise web.HTTPNotFound(text="This version of Kuntur has no such role.")
        if party.claims is None:
            raise refuse(self._authority.policy.refusal(party, LEVEL_OF_ROLE[role]))
        member = Membership(role, party, self._authority, self._dispatch)
        if refusal := member.refusal():
            raise refuse(refusal)
        if len(self._reviews) >= MAX_LINKS:
            raise web.HTTPServiceUnavailable(text=f"The manager has {MAX_LINKS} links, which is its limit.")
        handshake = web.WebSocketResponse(compress=False)
        if request.transport is None or not handshake.can_prepare(request):
            raise web.HTTPBadRequest(text="A link must be opened as a WebSocket.")
        self._reception.doorway.let_stay(request.transport)
        websocket = LinkSocket(request.transport, self._manager.engine.lines[role])
        peer = Peer(party.identity, "worker" if role in SLOTLESS else role, party.place.addresses[0])
        try:
            await handshake.prepare(request)
            await self._attend(Link(websocket, peer, member), member)
        finally:
            websocket.close()
        await asyncio.wait([websocket.lost])
        # Nobody is left to hear it. The handshake would keep its failure to write, and so itself, in a cycle.
        return web.Response()

    async def call(self, request: web.Request) -> web.Response:
        party = await self._identify(request)
        limit = MAX_READER_BYTES if self._authority.policy.refusal(party, "WRITE") else MAX_MESSAGE_BYTES
        if request.content_length is None or request.content_length > limit:
            raise web.HTTPBadRequest(text=f"A call from {party.identity} must state a length of {limit} bytes or less.")
        try:
            with self._reception.serving(request, party.identity):
                async with asyncio.timeout(IDLE_SECONDS + request.content_length / 2**17):
                    packed = unframe(await request.read())
                caller = self._reception.caller(party)
                reply = await respond(packed, lambda asked: self.answer(caller, asked))
                return web.Response(body=body_of(reply), content_type="application/msgpack")
        except (Refusal, OSError) as error:
            raise web.HTTPBadRequest(text=str(error) or "The request came too slowly.") from None

    async def answer(self, caller: KnownCaller, request: Request[Any]) -> Message:
        return await self._dispatch(caller, request, self._manager.answer)

    async def close_links(self) -> None:
        links = list(self._reviews)
        for link in links:
            link.close()
        await asyncio.gather(*(link.closed() for link in links))

    async def _identify(self, request: web.Request) -> Party:
        if (version := request.headers.get(VERSION_HEADER)) != str(PROTOCOL_VERSION):
            raise web.HTTPBadRequest(
                text=f"This manager speaks version {PROTOCOL_VERSION} of Kuntur's protocol, not {version!a:.20}."
            )
        return await self._reception.identify(request)

    async def _dispatch(self, caller: KnownCaller, request: Request[Any], otherwise: Answer) -> Message:
        if isinstance(request, Ping):
            if request.level not in LEVELS:
                raise Refusal(f"{request.level[:40]} is not one of the permissions {', '.join(LEVELS)}.")
            return Permission(caller.user, self._authority.verdict(caller, request.level))
        if isinstance(request, OpenDashboard):
            self._authority.check(caller, request.needs)
            return self._site.link_for(caller, "" if self._site_tls else self._fingerprint)
        if isinstance(request, MasterRequest | ListMachines):
            self._authority.check(caller, request.needs)
            if isinstance(request, ListMachines):
                return MachineNames(self._machines.names())
            address = caller.party.place.addresses[0]
            request.origin = "" if self._authority.is_home(address) else address
            request.permissions = [level for level in LEVELS if not self._authority.refusal(caller, level)]
            return await self._machines.pass_on(caller, request)
        if isinstance(request, ReserveCluster | Submit) and caller.name == self._daemon.setup.account_name != "":
            raise Refusal(f"{caller.user} is the manager's own account, which runs no jobs.", "denied")
        return await otherwise(caller, request)

    async def _attend(self, link: Link, member: Membership) -> None:
        unheard, member.on_refusal = member.on_refusal, lambda reason: link.send(Dismissed(reason))
        self._reviews[link] = asyncio.Event()
        if member.role == "access":
            link.send(ServerCertificate(self._certificate(ACCESS_NAME)))
        reviewing = asyncio.create_task(self._review(link, member))
        try:
            await (self._machines if member.role == "master" else self._manager).attend(link)
        finally:
            member.on_refusal = unheard
            reviewing.cancel()
            del self._reviews[link]
            link.close()
            await link.closed()

    async def _review(self, link: Link, member: Membership) -> None:
        """Close the link when its token expires, or a new config or a revocation shuts it out."""
        due, expires_at = self._reviews[link], member.claims.expires_at or math.inf
        while not (refusal := member.refusal()):
            with suppress(TimeoutError):
                await asyncio.wait_for(due.wait(), min(expires_at - time.time() + 0.01, _REVIEW_SECONDS))
            due.clear()
            if member.claims.kind != OWN:
                member.party = Party(link.peer.identity, await self._authority.place(link.peer.address), member.claims)
            if member.role == "access":
                link.send(ServerCertificate(self._certificate(ACCESS_NAME)))
        _log.warning("%s", refusal)
        link.send(Dismissed(refusal))
        link.close()

    def _reconfigure(self) -> None:
        self._lifetime = max(self._daemon.config.integer("SERVER_CERTIFICATE_LIFETIME"), 1)
        self._site_tls = None
        if pem := self._daemon.settings.site_certificate:
            self._site_tls = tls.server_context()
            try:
                tls.present(self._site_tls, pem)
            except ssl.SSLError as error:
                raise KunturError(f"The site's certificate cannot be used: {error}") from None
            tls.ask_for_certificates(self._site_tls, self._daemon.config.for_subsystem("COLLECTOR"))
        # A connection takes this from the context that accepted it, and its authorities from the one that it ends with.
        self.tls.verify_mode = self._site_tls.verify_mode if self._site_tls else ssl.CERT_NONE
        self._renew()

    def _renew(self) -> None:
        tls.present(self.tls, pem := self._certificate(MANAGER_NAME))
        certificate = ssl.PEM_cert_to_DER_cert("".join(pem.partition(ssl.PEM_FOOTER)[:2]))
        self._fingerprint = hashlib.sha256(certificate).hexdigest()
        if self._renewal:
            self._renewal.cancel()
        # Daily at the least, as the loop's clock stands still while a machine is suspended.
        self._renewal = asyncio.get_running_loop().call_later(min(self._lifetime / 3, _DAY), self._renew)
        self._review_links()

    def _review_links(self) -> None:
        for due in self._reviews.values():
            due.set()

    def _certificate(self, name: str) -> str:
        keys = self._authority.keys
        return server_certificate(keys.authority, keys.authority_key, name, self._lifetime)

    def _choose_certificate(self, connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        if self._site_tls and name != MANAGER_NAME:
            connection.context = self._site_tls
