"""What a daemon's own code sees of its master and of the pool."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Literal, cast

import msgspec

from kuntur.config import Config
from kuntur.daemon.imports import import_aiohttp
from kuntur.daemon.logs import set_verbosity
from kuntur.daemon.names import daemon_name
from kuntur.errors import KunturError
from kuntur.protocol import addresses
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request
from kuntur.protocol.supervision import DaemonReady, DaemonTrouble, Settings, Setup, StopDaemon
from kuntur.security import tls
from kuntur.security.claims import ACCESS_NAME

StopMode = Literal["peaceful", "graceful", "fast"]
_HARSHNESS = (None, "peaceful", "graceful", "fast")
_log = logging.getLogger(__name__)


class Daemon:
    tls_name = ACCESS_NAME
    """The name in an access point's certificate."""

    def __init__(self, subsystem: str, setup: Setup, master: Link) -> None:
        self._subsystem = subsystem
        self.setup = setup
        self.master = master
        self.is_shared = setup.is_shared
        self.state_folder = setup.state_folder
        self._adopt(setup.settings)
        self.access_point = daemon_name(self.config, "SCHEDD")
        self.listen_host = addresses.listen_host(self.config)
        self.public_host = addresses.public_host(self.config)
        self.server_tls = tls.server_context()
        """An access point's. The manager fills in its certificate, and renews it."""
        self.client_tls = tls.client_context()
        """For dialling access points. It trusts the authority of the pool whose manager was reached."""
        self._stop_mode: StopMode | None = None
        self._is_stopping = asyncio.Event()
        self._on_stop: list[Callable[[StopMode], object]] = []
        self._on_reconfig: list[Callable[[], object]] = []

    def ready(self, note: str = "") -> None:
        """Tell the master that this daemon serves."""
        self.master.send(DaemonReady(note))

    def on_reconfig(self, callback: Callable[[], object]) -> None:
        """It reads `config`. If it raises KunturError, the old config is put back and every callback runs again."""
        self._on_reconfig.append(callback)

    def on_stop(self, callback: Callable[[StopMode], object]) -> None:
        """It hears the first order to stop, and each harsher one."""
        self._on_stop.append(callback)
        if self._stop_mode:
            callback(self._stop_mode)

    async def stopped(self) -> StopMode:
        await self._is_stopping.wait()
        assert self._stop_mode
        return self._stop_mode

    def stop(self, mode: StopMode) -> None:
        if _HARSHNESS.index(mode) > _HARSHNESS.index(self._stop_mode):
            _log.info("Stopping: %s.", mode)
            self._stop_mode = mode
            self._is_stopping.set()
            for callback in self._on_stop:
                callback(mode)

    async def stay_connected(self, session: Callable[[Link], Awaitable[None]]) -> None:
        """Dial the manager and run `session`, again and again, until cancelled."""
        import_aiohttp()
        from kuntur.daemon.dialer import Dialer

        dialer = Dialer(self.setup.role, lambda: self.config, lambda reason: self.master.send(DaemonTrouble(reason)))
        dialer.client_tls, dialer.server_tls = self.client_tls, self.server_tls
        if self.setup.manager_at:
            dialer.own_manager = self.setup.manager_at, self.setup.token
        await dialer.stay_connected(session)

    async def obey_master(self) -> None:
        await self.master.serve(self._hear, self._answer)

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            if isinstance(message, StopDaemon):
                self.stop(cast(StopMode, message.mode))

    async def _answer(self, _: Caller | None, request: Request[Any]) -> Done:
        if not isinstance(request, Settings):
            raise Refusal(f"A daemon does not answer {type(request).__name__}.", "unsupported")
        before = self.settings
        try:
            self._reconfigure(request)
        except KunturError as error:
            _log.error("Keeping the old config: %s", error)
            self._reconfigure(before)
            raise
        _log.info("Took a new config.")
        return Done()

    def _reconfigure(self, settings: Settings) -> None:
        self._adopt(settings)
        for callback in self._on_reconfig:
            callback()

    def _adopt(self, settings: Settings) -> None:
        self.settings = settings
        self.config = Config.from_wire(msgspec.msgpack.decode(settings.config), self._subsystem)
        set_verbosity(self.config, self._subsystem)
