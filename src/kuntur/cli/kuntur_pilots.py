"""Send pilots to Slurm or HTCondor while jobs wait."""

import hashlib
import logging
import os
import signal
import sys
import time
from pathlib import Path

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.terminal import harmless
from kuntur.client.masters import to_manager
from kuntur.client.personal import pool_address
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.config.knobs.pilots import OF_A_SITE
from kuntur.daemon.logs import log_to
from kuntur.errors import KunturError
from kuntur.federation.pilots.desk import Desk
from kuntur.federation.pilots.launcher import Launcher, site_names
from kuntur.federation.pilots.shell import Shell
from kuntur.federation.pilots.terms import literal
from kuntur.protocol.addresses import manager_addresses
from kuntur.protocol.admin import Ping
from kuntur.worker.forecast import forecast

_FLAGS = {knob.name.lower().replace("_", "-"): knob for knob in OF_A_SITE}
COMMAND = Command(
    "kuntur pilots",
    "Submit workers to Slurm or HTCondor while jobs are idle, until Ctrl-C. Options override the PILOT_ knobs.",
    "[OPTIONS]",
    [
        Option("status", "Show what the one that is running last decided, and why"),
        Option("until-done", "Stop when no pilot is left, and no job that one could run"),
        Option("pool", "The manager, if this machine is not in its pool. It needs an administrator's token", "HOST"),
        *(
            Option(flag, knob.help.removesuffix(".") + f". By default {knob.default}" * bool(knob.default), "VALUE")
            for flag, knob in _FLAGS.items()
        ),
    ],
    "kuntur pilots --max 5 --cpus 16 --memory 32G --lifetime 8h --queue short",
)
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP}


def _pilots(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError("kuntur pilots takes only options. 'kuntur pilots --help' lists them.")
    config, pool = _with_options(load_config(), arguments), arguments.value("pool")
    if not (pool or manager_addresses(config)[0][1]):
        raise KunturError("No other machine can reach this pool. Open it to pilots with: kuntur up --listen")
    manager = pool or pool_address(config)
    name = hashlib.sha256(f"{os.geteuid()} {manager}".encode()).hexdigest()[:8]
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    desk = Desk(Path(config.path("PILOT_FOLDER") or f"{state}/kuntur-pilots", name))
    if "status" in arguments:
        return _show(desk)
    session = Session(to_manager(config, pool))
    permission = session.call(Ping("ADMINISTRATOR"))
    if permission.refusal:
        raise KunturError(f"Pilots get workers' tokens, so only an administrator may start them. {permission.refusal}")
    kuntur = os.path.abspath(sys.argv[0])
    launchers = [Launcher(config, site, permission.identity, kuntur, forecast) for site in site_names(config)]
    if not desk.take():
        raise KunturError("'kuntur pilots' already runs for this pool. 'kuntur pilots --status' shows it.")
    shell = Shell(session, manager, name, launchers, desk, config.integer("PILOT_TOKEN_SECONDS"))
    log_to(logging.StreamHandler(sys.stdout))
    _run(shell, max(config.number("PILOT_INTERVAL"), 0.1), "until-done" in arguments)
    return 0


def _run(shell: Shell, interval: float, stops_when_done: bool) -> None:
    # Under nohup, SIGHUP stays ignored.
    signals = {number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)

    def pause(seconds: float) -> bool:
        return signal.sigtimedwait(signals, seconds) is not None

    try:
        shell.turn()
        while (shell.factory.is_wanted or not stops_when_done) and not pause(interval):
            shell.turn()
    finally:
        left = shell.stop(pause)
    if left:
        raise KunturError(f"These may still be in the batch system, and a new start finds them: {'; '.join(left)}")


def _with_options(config: Config, arguments: Arguments) -> Config:
    for flag, knob in _FLAGS.items():
        if (value := arguments.value(flag)) is not None:
            values = {f"PILOT_{site}_{knob.name}": literal(value) for site in site_names(config)}
            config = config.with_values(values, f"--{flag}")
    return config


def _show(desk: Desk) -> int:
    status = desk.read()
    is_running = status is not None and not desk.take()
    if status:
        print(f"As of {time.strftime('%F %T', time.localtime(status.at))}:")
        for name, site in status.sites.items():
            print(*(harmless(f"{name}: {line}") for line in site.lines), sep="\n")
    if not is_running:
        print("'kuntur pilots' is not running for this pool.")
    return 0 if is_running else 1


def main() -> int:
    return COMMAND.run(_pilots)
