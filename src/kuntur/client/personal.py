"""Starting and stopping a user's own pool."""

import os
import subprocess
import sys
import time

import psutil

from kuntur.client.masters import ask_master
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.protocol.addresses import manager_addresses, show_address
from kuntur.protocol.admin import DescribeMaster, MasterFacts, Switch
from kuntur.protocol.message import Refusal

_RIVAL_SECONDS = 10


def is_users_own(config: Config) -> bool:
    """A config that names a manager, or that root would share among users, is a site's."""
    names_manager = config.is_set("CONDOR_HOST") or config.is_set("COLLECTOR_HOST")
    is_own = not names_manager or config.boolean("PERSONAL_POOL")
    return config.is_personal or (os.geteuid() != 0 and config.is_set("LOCAL_DIR") and is_own)


def pool_address(config: Config) -> str:
    """What a worker of this pool dials."""
    addresses = manager_addresses(config)
    if addresses[0][1]:
        return ",".join(map(show_address, addresses))
    if (facts := running_master(config)) is None:
        raise KunturError("No pool of yours can be reached from here. On its machine, run: kuntur up --listen")
    return facts.manager_at


def running_master(config: Config, when_settled: bool = False) -> MasterFacts | None:
    try:
        return ask_master(config, DescribeMaster(when_settled=when_settled))
    except Refusal as refusal:
        if refusal.code != "unavailable":
            raise
        return None


def site_pool_is_down(config: Config) -> KunturError:
    return KunturError(
        f"The pool that {config.sources[0] if config.sources else 'CONDOR_CONFIG'} describes is not running on this "
        "machine, and it is not a personal one. Its administrator starts it with 'systemctl start kuntur' or "
        "condor_master. For a pool of your own, set CONDOR_CONFIG to a file with one line: LOCAL_DIR = $ENV(HOME)/pool"
    )


def start_master(config: Config) -> MasterFacts:
    """Start this machine's master in the background, and wait until its daemons serve."""
    command = [sys.executable, "-P", "-m", "kuntur.cli.condor_master"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = done.stderr.decode(errors="replace").removeprefix("ERROR: ").strip()
    # Another command may have started the same pool a moment ago.
    deadline = time.monotonic() + _RIVAL_SECONDS * ("already runs" in said)
    while not (facts := running_master(config, when_settled=True)):
        if time.monotonic() > deadline:
            raise KunturError(f"The pool did not start. {said}")
        time.sleep(0.05)
    return facts


def require_health(facts: MasterFacts) -> None:
    for daemon in facts.daemons:
        if daemon.state in ("starting", "waiting"):
            raise KunturError(f"The pool's {daemon.role} daemon does not start. {daemon.trouble} See {daemon.log}")


def bring_up(config: Config) -> tuple[MasterFacts, bool]:
    """Have the user's own pool running. Also returns whether it had to be started."""
    facts = running_master(config, when_settled=True)
    was_down = facts is None
    if facts is None:
        if not is_users_own(config):
            raise site_pool_is_down(config)
        facts = start_master(config)
    require_health(facts)
    return facts, was_down


def shut_down(config: Config, facts: MasterFacts, request: Switch) -> None:
    """Returns when the master has gone."""
    try:
        master = psutil.Process(facts.pid)
        ask_master(config, request)
        while master.is_running() and master.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        return
