"""What `kuntur init` and `kuntur join` share: writing this machine's config, and starting its master."""

import os
import re
import subprocess
import time

from kuntur.cli.options import Option, UsageError
from kuntur.client.masters import ask_master
from kuntur.client.personal import require_health, running_master, start_master
from kuntur.config import Config, load_config
from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.protocol.admin import Switch

NO_START = Option("no-start", "Write the config, and leave starting the master to you")

_SYSTEM_CONFIG = "/etc/condor/condor_config"
_UNIT = "kuntur.service"
_BEGIN = "# Written by 'kuntur init' or 'kuntur join', which replace it."
_END = "# End of Kuntur's lines."
_START_SECONDS = 30


def present_config() -> Config:
    """The config as it is before anything is written, which may be none."""
    named = os.environ.get("CONDOR_CONFIG", "")
    is_missing = named and not named.endswith("|") and not os.path.exists(named)
    return load_config(environ={**os.environ, "CONDOR_CONFIG": "ONLY_ENV"}) if is_missing else load_config()


def write_config(values: dict[str, str]) -> Config:
    """Set these knobs in a block at the end of the machine's config file, and keep the rest of it."""
    for name, value in values.items():
        if not re.fullmatch(r"[\w .:,\[\]-]+", value, re.ASCII):
            raise UsageError(f"{value!r} cannot be this machine's {name}.")
    path = os.path.realpath(_config_file())
    # Every user's commands read the config, and pass through the folders that are made next.
    os.umask(0o022)
    os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
    with open(path, "a+", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.seek(0)
        before, _, rest = file.read().partition(_BEGIN)
        mode = os.fstat(file.fileno()).st_mode & 0o777
    block, _, after = rest.partition(_END)
    lines = dict(re.findall(r"(?m)^(\w+) = (.*?)\r?$", block)) | values
    if os.geteuid() != 0 and not (load_config().is_set("LOCAL_DIR") or "LOCAL_DIR" in lines):
        lines["LOCAL_DIR"] = f"{path}.state"
    block = "".join(f"{name} = {value}\n" for name, value in lines.items())
    gap = "\n" * bool(before and not rest)
    write_whole(path, f"{before}{gap}{_BEGIN}\n{block}{_END}{after or chr(10)}", mode)
    print(f"Wrote {', '.join(values)} to {path}.")
    config = load_config()
    for name, value in values.items():
        if config.string(name) != value:
            raise config.mistake(name, f"This line overrides {name} = {value}.", "Remove it, and run this again.")
    return config


def start(config: Config) -> None:
    """Have the master run on the config that is now on disk."""
    if before := running_master(config):
        ask_master(config, Switch("restart"))
    elif _is_managed_by_systemd():
        if subprocess.run(["systemctl", "enable", "--now", _UNIT]).returncode:
            raise KunturError(f"systemd did not start the master. See: journalctl -u {_UNIT}")
    else:
        start_master(config)
    deadline = time.monotonic() + _START_SECONDS
    while not (facts := running_master(config, when_settled=True)) or (
        before and facts.started_at == before.started_at
    ):
        if time.monotonic() > deadline:
            raise KunturError(f"The master did not start. See {config.path('LOG')}/MasterLog")
        time.sleep(0.1)
    require_health(facts)


def _config_file() -> str:
    named = os.environ.get("CONDOR_CONFIG")
    if named and (named.endswith("|") or named == "ONLY_ENV" or (os.path.exists(named) and not os.path.isfile(named))):
        raise KunturError(f"CONDOR_CONFIG is {named}, which is not a file to write to. Unset it, or name a file.")
    if named:
        return named
    config = load_config()
    if not config.is_personal:
        return config.sources[0]
    return _SYSTEM_CONFIG if os.geteuid() == 0 else os.path.expanduser("~/.condor/user_config")


def _is_managed_by_systemd() -> bool:
    is_usual = os.geteuid() == 0 and "CONDOR_CONFIG" not in os.environ and os.path.isdir("/run/systemd/system")
    return is_usual and not subprocess.run(["systemctl", "cat", _UNIT], capture_output=True).returncode
