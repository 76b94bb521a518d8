"""The gateway's own process, which accepts connections and forks a child for each. It reads nothing from a client."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import stat
from collections.abc import Iterator
from functools import partial
from typing import NoReturn

from kuntur.cedar.locations import publish, withdraw
from kuntur.cedar.seats import SEATS, Seats
from kuntur.cedar.visit import Visit
from kuntur.config import Config
from kuntur.daemon import Daemon
from kuntur.daemon.imports import import_packages
from kuntur.master.home import manager_account
from kuntur.protocol.addresses import LOOPBACK
from kuntur.protocol.frames import socket_path
from kuntur.protocol.gateway import GATEWAY_SOCKET
from kuntur.system_calls import close_all_but, process_descriptor

_log = logging.getLogger(__name__)


async def serve(daemon: Daemon) -> None:
    _import_languages()
    loop = asyncio.get_running_loop()
    with socket.create_server((LOOPBACK, 0), backlog=SEATS) as listener, _hatch(daemon) as hatch:
        listener.setblocking(False)
        gateway = _Gateway(daemon, listener.getsockname()[1])
        gateway.configure()
        daemon.on_reconfig(gateway.configure)
        loop.add_reader(listener, gateway.accept, listener)
        loop.add_reader(hatch, gateway.take_over, hatch)
        _log.info("Listening at %s:%d.", *listener.getsockname())
        daemon.ready()
        try:
            await daemon.stopped()
        finally:
            loop.remove_reader(listener)
            loop.remove_reader(hatch)
            withdraw(gateway.published)


def _import_languages() -> None:
    """They load on demand, which each child would otherwise pay for."""
    import_packages("kuntur.classad", "kuntur.config", "kuntur.submit")


@contextlib.contextmanager
def _hatch(daemon: Daemon) -> Iterator[socket.socket]:
    """Where the manager passes connections in. Anyone else could keep a copy of one, and take it over."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as hatch:
        with socket_path(daemon.config.path("RUN"), GATEWAY_SOCKET) as path:
            withdraw([path])
            hatch.bind(path)
            os.chmod(path, 0o600)
            if daemon.is_shared and daemon.setup.manager_at:
                os.chown(path, manager_account(daemon.config).uid, -1)
        yield hatch


def _check_proof_folder(config: Config) -> None:
    """Whoever could rename another user's folder there could pass for that user."""
    remedy = "Name a local folder that belongs to root and has the mode 1777, as /tmp does."
    try:
        found = os.stat(folder := config.path("FS_LOCAL_DIR"))
    except OSError as error:
        raise config.mistake("FS_LOCAL_DIR", f"FS_LOCAL_DIR cannot be used: {error.strerror}.", remedy) from None
    is_open = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not found.st_mode & stat.S_ISVTX
    if is_open or found.st_uid not in (0, os.geteuid()):
        raise config.mistake("FS_LOCAL_DIR", f"In {folder}, one user can rename what another has made.", remedy)


class _Gateway:
    def __init__(self, daemon: Daemon, port: int) -> None:
        self.published: list[str] = []
        self._daemon = daemon
        self._port = port
        self._seats = Seats()
        self._children: dict[int, int] = {}
        """The seat of each, the oldest first."""

    def configure(self) -> None:
        _check_proof_folder(self._daemon.config)
        before, self.published = self.published, publish(self._daemon.config, self._port)
        withdraw([path for path in before if path not in self.published])

    def accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError), listener.accept()[0] as connection:
            self._start(connection)

    def take_over(self, hatch: socket.socket) -> None:
        for descriptor in socket.recv_fds(hatch, 1, 1)[1]:
            with socket.socket(fileno=descriptor) as connection:
                self._start(connection)

    def _start(self, connection: socket.socket) -> None:
        if (seat := self._seat()) is None:
            _log.warning("Refused a connection, as %d are open.", SEATS)
            return
        try:
            pid = os.fork()
        except OSError as error:
            self._seats.free(seat)
            _log.warning("Refused a connection, as no process can be started for it: %s", error)
            return
        if not pid:
            _live(connection, Visit(connection, self._daemon.config, self._port, partial(self._seats.claim, seat)))
        self._children[pid] = seat
        ended = process_descriptor(pid)
        asyncio.get_running_loop().add_reader(ended, self._reap, pid, ended)

    def _seat(self) -> int | None:
        """When all are taken, whoever has been slowest to say who they are gives theirs up."""
        if (seat := self._seats.take()) is not None:
            return seat
        for pid, seat in self._children.items():
            if self._seats.has_stranger(seat):
                _log.warning("Dropped a stranger, as %d connections are open.", SEATS)
                os.kill(pid, signal.SIGKILL)
                return self._children.pop(pid)
        return None

    def _reap(self, pid: int, ended: int) -> None:
        asyncio.get_running_loop().remove_reader(ended)
        os.close(ended)
        os.waitpid(pid, 0)
        if pid in self._children:
            self._seats.free(self._children.pop(pid))


def _live(connection: socket.socket, visit: Visit) -> NoReturn:
    """The child keeps its log and its client, and nothing else of the daemon's."""
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        close_all_but(0, 1, 2, connection.fileno())
        # A submit digest can start a program, which must not get hold of the log.
        os.set_inheritable(1, False)
        os.set_inheritable(2, False)
        visit.serve()
    except Exception:
        _log.exception("A connection ended in a fault.")
    finally:
        os._exit(0)
