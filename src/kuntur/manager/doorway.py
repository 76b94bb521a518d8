"""Accepting connections to the manager's port, within limits that keep one client from crowding out the rest."""

import asyncio
import logging
import resource
import socket
import ssl
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress

from kuntur.daemon import Daemon
from kuntur.protocol.gateway import passed_to_gateway

MAX_VISITORS = 4096
MAX_VISITORS_PER_ADDRESS = 256
"""A visitor is a connection that is not a daemon's link."""
MAX_WAITING = 8192
"""Past its limit, an address's connections wait their turn unread, as thousands of workers may be behind one NAT."""
IDLE_SECONDS = 20.0
"""A visitor has this long for its TLS handshake, and as long again for each request to arrive."""
_VISITORS_A_TURN = 8
"""For each turn of the event loop. A crowd waits in the kernel's backlog, where it costs nothing and delays nobody."""
_COST_OF_REFUSING = 0.02
_TCP_ESTABLISHED = 1

_log = logging.getLogger(__name__)


class Doorway:
    def __init__(
        self, daemon: Daemon, listener: socket.socket, tls: ssl.SSLContext, handler: Callable[[], asyncio.Protocol]
    ) -> None:
        self._daemon = daemon
        self._listener = listener
        self._tls = tls
        self._handler = handler
        self._counts: Counter[str] = Counter()
        self._lines: dict[str, deque[socket.socket]] = {}
        self._room_to_wait = min(MAX_WAITING, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)
        self._tasks: set[asyncio.Task[None]] = set()
        self._visits: dict[asyncio.BaseTransport, _Visit] = {}

    async def admit(self) -> None:
        """Accept connections until cancelled."""
        self._listener.setblocking(False)
        try:
            await self._accept()
        finally:
            while self._lines:
                for connection in self._lines.popitem()[1]:
                    connection.close()

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                room = _VISITORS_A_TURN - self._receive(*await loop.sock_accept(self._listener))
                with suppress(BlockingIOError):
                    while room > 0:
                        room -= self._receive(*self._listener.accept())
                await asyncio.sleep(0)
            except OSError as error:
                _log.warning("Cannot accept a connection: %s", error)
                await asyncio.sleep(0.5)

    def _receive(self, connection: socket.socket, peer: tuple[str, int]) -> float:
        """Returns what it will cost, in visitors."""
        address = peer[0]
        must_wait = self._counts[address] >= MAX_VISITORS_PER_ADDRESS
        if must_wait and self._room_to_wait:
            self._room_to_wait -= 1
            self._lines.setdefault(address, deque()).append(connection)
        elif must_wait or len(self._tasks) >= MAX_VISITORS:
            connection.close()
        elif self._let_in(connection, address):
            return 1
        return _COST_OF_REFUSING

    def _let_in(self, connection: socket.socket, address: str) -> bool:
        if _has_given_up(connection):
            connection.close()
            return False
        connection.setblocking(False)
        self._counts[address] += 1
        task = asyncio.create_task(self._host(connection, address))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    def _let_next_in(self, address: str) -> None:
        while line := self._lines.get(address):
            self._room_to_wait += 1
            if len(line) == 1:
                del self._lines[address]
            if self._let_in(line.popleft(), address):
                return

    def is_served(self, transport: asyncio.BaseTransport | None, is_served: bool) -> None:
        """A visitor that waits for its answer is not idle."""
        if transport and (visit := self._visits.get(transport)) and not visit.idle.expired():
            visit.idle.reschedule(None if is_served else asyncio.get_running_loop().time() + IDLE_SECONDS)

    def let_stay(self, transport: asyncio.BaseTransport | None) -> None:
        """The connection has become a link."""
        if transport and (visit := self._visits.pop(transport, None)):
            visit.is_over.set()

    async def _host(self, connection: socket.socket, address: str) -> None:
        visit, transport, is_ours = _Visit(self._handler()), None, True
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            async with visit.idle:
                config = self._daemon.config
                if config.boolean("ENABLE_CEDAR_GATEWAY") and await passed_to_gateway(connection, config.path("RUN")):
                    return
                loop, is_ours = asyncio.get_running_loop(), False
                transport, _ = await loop.connect_accepted_socket(lambda: visit, connection, ssl=self._tls)
                self._visits[transport] = visit
                await visit.is_over.wait()
        except OSError as error:
            _log.debug("Dropped a connection from %s: %r", address, error)
        finally:
            if is_ours:
                connection.close()
            if transport and self._visits.pop(transport, None):
                transport.abort()
            self._counts[address] -= 1
            if not self._counts[address]:
                del self._counts[address]
            self._let_next_in(address)


def _has_given_up(connection: socket.socket) -> bool:
    """Its greeting is still there to read. Answering a backlog of these would outlast the patience of the living."""
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != _TCP_ESTABLISHED


class _Visit(asyncio.Protocol):
    """Stands between a connection and its HTTP handler, to learn when it ends."""

    def __init__(self, handler: asyncio.Protocol) -> None:
        self.idle = asyncio.timeout(IDLE_SECONDS)
        self.is_over = asyncio.Event()
        self._handler = handler

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._handler.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._handler.data_received(data)

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_over.set()
        self._handler.connection_lost(error)
