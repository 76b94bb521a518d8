"""Start a personal pool."""

import os
import socket

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.client.masters import ask_master
from kuntur.client.personal import bring_up, is_users_own, running_master, shut_down, site_pool_is_down
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.protocol.addresses import LOOPBACK, Address, is_loopback, manager_addresses, parse_address, show_address
from kuntur.protocol.admin import Switch

COMMAND = Command(
    "kuntur up",
    "Start your personal pool, which needs no config and no root.",
    "[--listen [ADDRESS[:PORT]] [--jobs-here] | --loopback]",
    [
        Option("listen", "From now on, let pilots on other machines join, and run no jobs in slots of this one"),
        Option("jobs-here", "With --listen, run jobs on this machine too"),
        Option("loopback", "Undo --listen"),
    ],
    "kuntur up --listen",
)


def _up(arguments: Arguments) -> int:
    listens = "listen" in arguments
    if len(arguments.words) > listens:
        raise UsageError("kuntur up takes no arguments. To run a submit file, use 'kuntur run FILE'.")
    if "loopback" in arguments if listens else "jobs-here" in arguments:
        raise UsageError("Give --listen, with or without --jobs-here, or else --loopback.")
    config = load_config()
    if listens or "loopback" in arguments:
        word = next(iter(arguments.words), "") if listens else LOOPBACK
        config = _move(config, word, has_slots="jobs-here" in arguments or not listens)
    facts, was_down = bring_up(config)
    if is_users_own(config) and any(daemon.state == "off" for daemon in facts.daemons):
        ask_master(config, Switch("on"))
        bring_up(config)
        was_down = True
    print(f"The pool is {'up' if was_down else 'already up'}. Its files are in {config.path('LOCAL_DIR')}.")
    if listens:
        print(f"It listens at {facts.manager_at}, and answers only those with its tokens.")
        print("To run its jobs on Slurm:  kuntur pilots\nOr, for one worker:       sbatch --wrap 'exec kuntur worker'")
    return 0


def _move(config: Config, word: str, has_slots: bool) -> Config:
    """The address is kept in the config, as pilots must find the manager again after a restart."""
    from kuntur.cli.installing import write_config

    if not is_users_own(config):
        raise site_pool_is_down(config) if running_master(config) is None else KunturError("This pool is a site's.")
    address = _address(config, word)
    values = {
        "PERSONAL_POOL": "true",
        "NETWORK_INTERFACE": address[0],
        "COLLECTOR_HOST": show_address(address),
        "DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR SCHEDD" + " STARTD" * has_slots,
        # A node that reads this config would take its own name for these.
        **{name: config.string(name) for name in ("UID_DOMAIN", "FILESYSTEM_DOMAIN")},
    }
    if all(config.is_set(name) and config.string(name) == value for name, value in values.items()):
        return config
    facts = running_master(config)
    if config.is_personal and os.geteuid() == 0:
        raise KunturError("Root opens a pool to other machines with 'kuntur init'.")
    changed = write_config(values)
    if facts:
        shut_down(config, facts, Switch("off", ["MASTER"]))
    return changed


def _address(config: Config, word: str) -> Address:
    host, port = parse_address(word, 0) if word else ("", 0)
    present = manager_addresses(config)[0]
    if host:
        host = _resolved(host) or host
    elif not is_loopback(present[0]):
        host = present[0]
    else:
        # A login node's own name usually leads to the network that it shares with the other nodes.
        named = _resolved(config.string("FULL_HOSTNAME"))
        host = (
            named
            if named and not is_loopback(named)
            else config.with_values({"NETWORK_INTERFACE": "*"}).string("IP_ADDRESS")
        )
        if not host or is_loopback(host):
            raise KunturError("This machine has no address that others could reach. Name one: --listen ADDRESS")
    if present[1] and (host, port or present[1]) == present:
        return present
    if host in ("0.0.0.0", "::"):
        raise UsageError(f"Pilots cannot dial {host}. Name one address of this machine, which 'ip addr' shows.")
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return host, probe.getsockname()[1]
    except OSError as error:
        raise KunturError(
            f"Cannot listen at {word or host}: {error.strerror}. 'ip addr' shows the addresses."
        ) from None


def _resolved(name: str) -> str:
    try:
        return socket.gethostbyname(name)
    except OSError:
        return ""


def main() -> int:
    return COMMAND.run(_up)
