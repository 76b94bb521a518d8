"""Joins a link to the home manager and one to a host's, and passes on what each may say to the other.

To the home manager the host is then a worker. When either link breaks both start afresh, as after any lost link.
"""

import asyncio
import base64
import logging
import ssl
from collections.abc import Callable
from typing import Any

from kuntur.daemon import Daemon
from kuntur.durable import write_whole
from kuntur.federation.flock.hosts import Host, HostDialer
from kuntur.protocol import away, work
from kuntur.protocol.flock import GuestsHere, HomeHello
from kuntur.protocol.inside import GetAttribute, LogText, SetAttribute
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request, pack, unpack
from kuntur.security.wallet import host_authority_file
from kuntur.slots.figures import figures_in

_TO_HOST = (away.Offer, away.Retract, work.Start, work.Stop, work.Pause, work.Stored, work.Renewed, work.DialChannel)
_TO_HOME = (away.Take, work.Renew, work.Accepted, work.Executing, work.Progress, work.Paused, work.Ended)
_log = logging.getLogger(__name__)


class Bridge:
    def __init__(
        self, daemon: Daemon, host: Host, twin_of: Callable[[str], str], on_change: Callable[[], None]
    ) -> None:
        self.host = host
        self.instance = ""
        """The host's, while the bridge stands."""
        self.trouble = "It has not answered yet."
        self._daemon = daemon
        self._twin_of = twin_of
        self._on_change = on_change
        self._dialer = HostDialer(host.address, lambda: daemon.config, self._note)
        self._home: Link | None = None
        self._host: Link | None = None
        self._pair: list[Link] = []
        """Both, once the host has been greeted."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._daemon.stay_connected(self._serve_home))
            group.create_task(self._dialer.stay_connected(self._serve_host))

    def change(self, host: Host) -> None:
        if host != self.host:
            self.host = host
            if self.instance and self._home:
                self._home.send(away.Wants([host.outlet]))

    async def ask_host(self, question: away.AskProspects) -> list[str]:
        if not (self.instance and self._host):
            return [self.trouble]
        try:
            return [line for visit in (await self._host.ask(question)).visits for line in visit.lines]
        except Refusal as refusal:
            return [str(refusal)]

    def _note(self, trouble: str) -> None:
        self.trouble = trouble or "The connection was lost, and is being made again."
        self._on_change()

    async def _serve_home(self, link: Link) -> None:
        self._home = link
        try:
            self._open()
            await link.serve(self._hear_home, self._answer_home)
        finally:
            self._home = None
            self._break(link)

    async def _serve_host(self, link: Link) -> None:
        self._host = link
        try:
            self._publish_authority()
            self._open()
            await link.serve(self._hear_host, self._answer_host)
        finally:
            self._host = None
            self._break(link)

    def _publish_authority(self) -> None:
        """With it, users here who hold no token of the host's can check its manager, for `condor_status -pool`."""
        certificates = map(ssl.DER_cert_to_PEM_cert, self._dialer.client_tls.get_ca_certs(binary_form=True))
        write_whole(host_authority_file(self._daemon.config, *self.host.address), "".join(certificates), 0o644)

    def _open(self) -> None:
        if self._home and self._home.is_open and self._host and self._host.is_open:
            self._pair = [self._home, self._host]
            authority = base64.b64encode(b"".join(self._daemon.client_tls.get_ca_certs(binary_form=True))).decode()
            self._host.send(HomeHello(self._daemon.access_point, self._home.peer.identity, authority))

    def _break(self, lost: Link) -> None:
        if lost in self._pair:
            for link in self._pair:
                link.close()
            self.instance, self._pair = "", []
            self._on_change()

    def _hear_home(self, messages: list[Message]) -> None:
        for message in messages:
            if self._host and isinstance(message, _TO_HOST):
                self._host.send(message)

    def _hear_host(self, messages: list[Message]) -> None:
        for message in messages:
            if self._home and self._host and isinstance(message, GuestsHere) and not self.instance:
                self._introduce(self._home, self._host, message)
            elif self._home and self.instance and isinstance(message, _TO_HOME):
                self._home.send(_tamed(message, self.host.outlet.name))

    def _introduce(self, home: Link, host: Link, hello: GuestsHere) -> None:
        if twin := self._twin_of(hello.instance):
            raise Refusal(f"{self.host.outlet.name} and {twin} are one pool. Keep one of them in FLOCK_TO.")
        self.instance, at = hello.instance, self._daemon.access_point
        # The name is not the host's address, so that its standby manager answers for the same attempts.
        name = f"{host.peer.identity}/{hello.instance[:8]}/{at}"
        home.send(work.WorkerHello(name, hello.instance, [], hello.attempts, at, hello.sent_at, is_outpost=True))
        home.send(away.Wants([self.host.outlet]))
        self._on_change()
        _log.info("Jobs flock to %s, which has %d of them.", self.host.outlet.name, len(hello.attempts))

    async def _answer_home(self, _: Caller | None, request: Request[Any]) -> Message:
        if isinstance(request, away.CheckChannel) and self._host:
            await self._host.ask(request)
            return Done()
        if not isinstance(request, away.AskProspects):
            raise Refusal(f"The flocking daemon does not answer {type(request).__name__}.", "unsupported")
        visit = away.Visit(f"In the pool {self.host.outlet.name}", ["It is a guest there, under that pool's policy."])
        return away.Prospects([visit] if request.attempt else [])

    async def _answer_host(self, _: Caller | None, request: Request[Any]) -> Message:
        if not (isinstance(request, GetAttribute | SetAttribute | LogText) and self._home and self.instance):
            raise Refusal(f"A guest's home does not answer {type(request).__name__} now.", "unavailable")
        return unpack(await self._home.relay(pack(request), None))


def _tamed(message: Message, pool: str) -> Message:
    """A host is trusted no further than a worker."""
    if isinstance(message, away.Take):
        message.is_leased, message.pool = True, pool
    elif isinstance(message, work.Progress):
        message.job, message.slot = figures_in(message.job), {}
    elif isinstance(message, work.Ended):
        message.outcome.usage = figures_in(message.outcome.usage)
    return message
