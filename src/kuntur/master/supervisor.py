"""A machine's daemons together: starting them, giving them a new config, and stopping them in order."""

import asyncio
import logging
import os
import time
from collections.abc import Coroutine, Iterable
from typing import Any

from kuntur.config import Config
from kuntur.config.check import check_config
from kuntur.daemon.logs import set_verbosity
from kuntur.daemon.names import daemon_name
from kuntur.daemon.sockets import listen_at
from kuntur.errors import KunturError
from kuntur.master import credentials, home
from kuntur.master.child import MODES, Child
from kuntur.master.configs import Configs
from kuntur.master.roles import GATEWAY, MANAGER, ROLES, ROUTER, Role, unknown_daemons
from kuntur.protocol.addresses import EVERY_INTERFACE, LOOPBACK, Address, listen_host, manager_addresses, show_address
from kuntur.protocol.admin import MasterFacts
from kuntur.protocol.link import OnAsk
from kuntur.protocol.message import Refusal
from kuntur.protocol.supervision import Setup
from kuntur.version import VERSION

_STAY_OFF = "KUNTUR_STAY_OFF"
"""Carries, across an upgrade, the roles that an administrator had turned off."""
_RECONFIG_SECONDS = 60
_log = logging.getLogger(__name__)


class Supervisor:
    answer_manager: OnAsk

    def __init__(self, configs: Configs) -> None:
        self.configs = configs
        self.is_shared = os.geteuid() == 0 and not configs.master.is_personal
        self.has_manager = MANAGER in configs.roles
        self.children = {role: Child(role, self) for role in ROLES}
        self.ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Becomes `exit` or `restart` once every daemon has stopped."""
        self.is_ending = False
        self.is_told_to_stop = False
        """Set before the order is answered, so that a restart under way cannot outrun it."""
        self.trouble = ""
        self.instance = os.urandom(8).hex()
        self._started_at = time.time()
        self._port = home.open_port(self.config) if self.has_manager else None
        self._bound: Address | None = self._port.getsockname()[:2] if self._port else None
        self._account = home.manager_account(self.config) if self.has_manager and self.is_shared else None
        self._credentials: credentials.Credentials | None = None
        self._has_credentials = asyncio.Event()
        self._has_changed = asyncio.Event()
        self._reconfiguring = asyncio.Lock()
        self._stopping: dict[Role, str] = {}
        self._after_stop = "exit"
        self._has_grid_jobs = False
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def config(self) -> Config:
        return self.configs.master

    @property
    def manager_at(self) -> Address | None:
        """Where this machine's daemons dial its own manager."""
        if self._bound is None:
            return None
        host, port = self._bound
        return LOOPBACK if host in (EVERY_INTERFACE, "::") else host, port

    async def start(self) -> None:
        off = os.environ.pop(_STAY_OFF, "").split()
        self.turn_on(role for role in self.configs.roles if role.name not in off)
        # The daemons begin their imports while the keys are read or made.
        await asyncio.sleep(0)
        if self.manager_at:
            self._state_folder = home.make_state_folder(self.config, self._account)
            self._credentials = credentials.Credentials(self.config, self.manager_at)
        else:
            credentials.publish_authorities(self.config)
        self._has_credentials.set()
        self.in_background(self._report_on_config())

    def turn_on(self, roles: Iterable[Role]) -> None:
        self._refuse_if_ending()
        for role in roles:
            self._stopping.pop(role, None)
            self.children[role].start()

    async def summon_router(self) -> None:
        """A pool without routes starts its router only when it has a grid universe job."""
        async with self._reconfiguring:
            self._has_grid_jobs = True
            if self.configs.add_router():
                self.turn_on([ROUTER])

    def turn_off(self, roles: Iterable[Role], mode: str) -> None:
        """Stop them in order. A later, harsher mode overtakes this one."""
        for role in roles:
            self._stopping[role] = max(self._stopping.get(role, ""), mode, key=MODES.index)
        self.in_background(self._stop_in_order())

    def shut_down(self, mode: str) -> None:
        _log.info("Shutting down: %s.", mode)
        self.is_ending, self.is_told_to_stop, self._after_stop = True, True, "exit"
        self.turn_off(ROLES, mode)

    def is_stopping_any(self) -> bool:
        return bool(self._stopping)

    def restart(self, roles: Iterable[Role] | None = None, keeps_off: bool = False) -> None:
        """Start these daemons afresh, or with None the master too. Running jobs go on."""
        self._refuse_if_ending()
        if keeps_off:
            os.environ[_STAY_OFF] = " ".join(r.name for r in self.configs.roles if self.children[r].state == "off")
        if roles is None:
            self.is_ending, self._after_stop = True, "restart"
        self.in_background(self._restart([self.children[role] for role in (ROLES if roles is None else roles)]))

    async def _restart(self, children: list[Child]) -> None:
        for child in sorted(children, key=lambda child: child.role.stage):
            if self._after_stop == "restart" or not self.is_ending:
                self._stopping.pop(child.role, None)
                child.leave()
                await child.stopped()
        if not self.is_ending:
            self.turn_on(child.role for child in children)
        self._end_if_stopped()

    async def reconfigure(self) -> list[str]:
        """Give every daemon the config that is now on disk, or leave all with the old one. Returns warnings."""
        async with self._reconfiguring:
            self._refuse_if_ending()
            old = self.configs
            try:
                new = Configs(old.runtime, self._has_grid_jobs)
                self._refuse_moves(new)
                await self._hand_out(new, old)
            except KunturError as error:
                _log.error("Keeping the old config. %s", error)
                raise Refusal(f"The old config stays in force. {error}") from None
            _log.info("Took a new config.")
            set_verbosity(self.config, "MASTER")
            self.in_background(self._report_on_config())
            if not self.is_ending:
                self.turn_on(role for role in new.roles if role not in old.roles or self._is_failing(role))
                self.turn_off([role for role in old.roles if role not in new.roles], "graceful")
            if self.has_manager and _where(new.master) != _where(old.master):
                return ["The manager moves to its new address at the next condor_restart."]
            return []

    async def settled(self) -> None:
        """Returns when each daemon runs, or has a trouble to tell."""
        while any(self._is_unsettled(child) for child in self.children.values()):
            self._has_changed.clear()
            await self._has_changed.wait()

    def facts(self) -> MasterFacts:
        roles = [role for role in ROLES if role in self.configs.roles or self.children[role].state != "off"]
        managers = [self._bound] if self._bound else manager_addresses(self.config)
        return MasterFacts(
            name=daemon_name(self.config, "MASTER"),
            pid=os.getpid(),
            version=VERSION,
            started_at=self._started_at,
            is_shared=self.is_shared,
            manager_at=", ".join(map(show_address, managers)),
            daemons=[self.children[role].facts() for role in roles],
            trouble=self.trouble,
        )

    def in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(_reported(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def descriptors_for(self, role: Role) -> list[int]:
        if role is not MANAGER:
            return []
        assert self._bound
        self._port = self._port or listen_at(self._bound)
        return [self._port.fileno()]

    async def setup_for(self, role: Role) -> Setup:
        await self._has_credentials.wait()
        setup = Setup(role.name, self.configs.settings_for(role), self.is_shared, self.instance)
        if self._credentials and role is MANAGER:
            setup.keys, setup.state_folder = self._credentials.keys, self._state_folder
            (setup.listener,) = self.descriptors_for(role)
            if self._account:
                setup.account, setup.account_name = self._account[:2], self._account.name
        else:
            # The gateway's children take on users' accounts, so it gets no token.
            setup.manager_at, setup.token = self.manager_at, "" if role is GATEWAY else self.token
        return setup

    @property
    def token(self) -> str:
        return self._credentials.token if self._credentials else ""

    def child_changed(self) -> None:
        self._has_changed.set()
        manager = self.children[MANAGER]
        # Those who dial a manager that is not coming back soon should hear so at once.
        if self._port and (manager.state == "off" or (manager.state == "waiting" and manager.failures > 5)):
            self._port.close()
            self._port = None

    async def _report_on_config(self) -> None:
        await self.settled()
        for finding in check_config(self.config):
            _log.warning("%s", finding)
        for name in unknown_daemons(self.config):
            _log.warning("Kuntur has no daemon %s, so its place in DAEMON_LIST has no effect.", name)

    def _is_unsettled(self, child: Child) -> bool:
        # One that cannot reach a manager on this machine is waiting for it, unless that has failed.
        is_hopeless = child.trouble and self.children[MANAGER].state != "starting"
        return child.state in ("starting", "waiting") and child.failures < 2 and not is_hopeless

    def _is_failing(self, role: Role) -> bool:
        return self.children[role].state == "waiting"

    def _refuse_if_ending(self) -> None:
        if self.is_ending:
            raise Refusal("The master is shutting down or restarting.", "unavailable")

    def _refuse_moves(self, new: Configs) -> None:
        """The lock, the sockets and the jobs are in the old folders."""
        for knob in home.FOLDERS:
            if new.master.path(knob) != self.config.path(knob):
                raise new.master.mistake(knob, f"{knob} cannot move while the pool runs.", "Stop the master first.")
        if (MANAGER in new.roles) != self.has_manager:
            problem = "This machine cannot gain or lose the manager while it runs."
            raise new.master.mistake("DAEMON_LIST", problem, "Run condor_restart.")

    async def _hand_out(self, new: Configs, old: Configs) -> None:
        self.configs = new
        outcomes = await asyncio.gather(*map(self._send_settings, self.children.values()), return_exceptions=True)
        if error := next(filter(None, outcomes), None):
            self.configs = old
            await asyncio.gather(*map(self._send_settings, self.children.values()))
            raise error

    async def _send_settings(self, child: Child) -> None:
        if child.link is None:
            return
        try:
            await asyncio.wait_for(child.link.ask(self.configs.settings_for(child.role)), _RECONFIG_SECONDS)
        except TimeoutError:
            raise Refusal(f"The {child.role.name} did not answer in {_RECONFIG_SECONDS} seconds.") from None
        except Refusal as refusal:
            # One that died meanwhile gets the config when it starts again.
            if refusal.code != "unavailable":
                raise

    async def _stop_in_order(self) -> None:
        for stage in sorted({role.stage for role in ROLES}):
            children = [self.children[role] for role in self._stopping if role.stage == stage]
            for child in children:
                mode = self._stopping[child.role]
                child.stop("graceful" if mode == "peaceful" and stage else mode)
            for child in children:
                await child.stopped()
        self._stopping = {role: mode for role, mode in self._stopping.items() if self.children[role].state != "off"}
        self._end_if_stopped()

    def _end_if_stopped(self) -> None:
        if self.is_ending and not self.ending.done() and all(child.state == "off" for child in self.children.values()):
            self.ending.set_result(self._after_stop)


def _where(config: Config) -> tuple[str, list[Address]]:
    return listen_host(config), manager_addresses(config)


async def _reported(work: Coroutine[Any, Any, Any]) -> None:
    try:
        await work
    except KunturError as error:
        _log.error("%s", error)
    except Exception:
        _log.exception("A fault in the master")
