"""The master's process, from taking its folders to its exit or its restart."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable

from kuntur.config.overrides import RuntimeSettings
from kuntur.daemon.imports import import_aiohttp
from kuntur.daemon.logs import log_to, set_verbosity
from kuntur.daemon.names import machine_names
from kuntur.master import credentials, home, logfiles
from kuntur.master.configs import Configs
from kuntur.master.control import Control
from kuntur.master.guard import SIGNALS, STOP_SIGNALS, tell_guard_of_start
from kuntur.master.requests import Requests
from kuntur.master.roles import ROLES
from kuntur.master.supervisor import Supervisor
from kuntur.master.upgrade import follow_installations, installation_stamp
from kuntur.protocol.addresses import manager_addresses
from kuntur.protocol.admin import MasterHello
from kuntur.protocol.link import Link
from kuntur.version import VERSION

_ROTATE_SECONDS = 20
_INSTALLATION = installation_stamp()
_log = logging.getLogger(__name__)


def run_master(restart_command: list[str], logs_to_terminal: bool, on_started: Callable[[], None]) -> None:
    """Run until shut down. What keeps the master from starting is raised, before `on_started` is called."""
    # Signals wait until there is a pool to shut down.
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    os.umask(0o022)
    configs = Configs(RuntimeSettings())
    home.make_folders(configs.master)
    home.take_locks(configs.master)
    with logfiles.open_log(configs.master, logfiles.MASTER_LOG) as log:
        log_to(logging.StreamHandler(open(os.dup(log.fileno()), "a", errors="backslashreplace")))  # noqa: SIM115
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.DEBUG if logs_to_terminal else logging.ERROR)
    log_to(terminal)
    set_verbosity(configs.master, "MASTER")
    _log.info("Kuntur %s: the master starts as process %d.", VERSION, os.getpid())
    if asyncio.run(_supervise(configs, on_started)) == "restart":
        _log.info("Restarting.")
        os.execv(sys.executable, restart_command)
    _log.info("The master has stopped.")


async def _supervise(configs: Configs, on_started: Callable[[], None]) -> str:
    supervisor = Supervisor(configs)
    requests = Requests(supervisor)
    supervisor.answer_manager = requests.from_manager
    loop = asyncio.get_running_loop()
    for number, mode in STOP_SIGNALS.items():
        loop.add_signal_handler(number, supervisor.shut_down, mode)
    loop.add_signal_handler(signal.SIGHUP, lambda: supervisor.in_background(supervisor.reconfigure()))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    await supervisor.start()
    control = await Control(requests.from_socket).open(supervisor.config.path("RUN"), supervisor.is_shared)
    for finding in supervisor.configs.rule_findings:
        _log.error("%s", finding)
    tell_guard_of_start()
    on_started()
    supervisor.in_background(_rotate_logs(supervisor))
    supervisor.in_background(follow_installations(supervisor, _INSTALLATION))
    if not supervisor.has_manager or len(manager_addresses(supervisor.config)) > 1:
        supervisor.in_background(_stay_in_reach(supervisor, requests))
    ending = await supervisor.ending
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    credentials.withdraw(supervisor.config)
    control.close()
    return "exit" if supervisor.is_told_to_stop else ending


async def _rotate_logs(supervisor: Supervisor) -> None:
    while True:
        for name in (logfiles.MASTER_LOG, *(role.log for role in ROLES)):
            try:
                logfiles.rotate(supervisor.config, name)
            except OSError as error:
                _log.warning("Cannot rotate %s: %s", name, error)
        await asyncio.sleep(_ROTATE_SECONDS)


async def _stay_in_reach(supervisor: Supervisor, requests: Requests) -> None:
    """Keep a link to the manager, over which commands with -name arrive. This machine opens no port for them."""
    import_aiohttp()
    from kuntur.daemon.dialer import Dialer

    async def session(link: Link) -> None:
        if not supervisor.has_manager:
            credentials.publish_authorities(supervisor.config)
        link.send(MasterHello(machine_names(supervisor.config), supervisor.instance))
        await link.serve(lambda messages: None, requests.from_manager)

    dialer = Dialer("master", lambda: supervisor.config, lambda trouble: None)
    if supervisor.manager_at:
        dialer.own_manager = supervisor.manager_at, supervisor.token
    await dialer.stay_connected(session)
