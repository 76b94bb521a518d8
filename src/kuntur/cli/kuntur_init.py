"""Make this machine the manager of a new pool."""

from kuntur.cli.installing import NO_START, present_config, start, write_config
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.master.home import make_folders
from kuntur.protocol.addresses import manager_addresses, parse_address, show_address
from kuntur.security.keys import load_keys
from kuntur.security.tokens import fingerprint

COMMAND = Command(
    "kuntur init",
    "Make this machine the manager of a pool that others can join, with its own certificate authority.",
    "[HOST[:PORT]] [OPTIONS]",
    [
        Option("domain", "The UID_DOMAIN: machines that share it have the same accounts", "DOMAIN"),
        Option("no-worker", "Run no jobs on this machine"),
        Option("no-access", "Take no submissions on this machine"),
        NO_START,
    ],
    "kuntur init cm.example.org --domain example.org --no-worker",
)


def _init(arguments: Arguments) -> int:
    if len(arguments.words) > 1:
        raise UsageError("Give at most one address: the one at which other machines will reach this one.")
    present = present_config()
    listed = present.string("DAEMON_LIST").upper()
    if "COLLECTOR" not in listed and present.is_set("DAEMON_LIST") and present.get("COLLECTOR_HOST"):
        raise KunturError(
            f"This machine belongs to the pool at {present.string('COLLECTOR_HOST')}. "
            f"To start a new pool, first remove DAEMON_LIST from {present.origin('DAEMON_LIST')[0]}."
        )
    address = _address(present, arguments.words)
    daemons = ["MASTER", "COLLECTOR", "NEGOTIATOR"]
    daemons += ["SCHEDD"] * ("no-access" not in arguments) + ["STARTD"] * ("no-worker" not in arguments)
    values = {"CONDOR_HOST": address[0], "COLLECTOR_HOST": show_address(address), "DAEMON_LIST": " ".join(daemons)}
    if domain := arguments.value("domain"):
        values["UID_DOMAIN"] = domain
    config = write_config(values)
    make_folders(config)
    print(f"The pool's certificate authority has the SHA-256 fingerprint {fingerprint(load_keys(config))}.")
    if "no-start" not in arguments:
        start(config)
        print(f"The manager is up at {show_address(address)}.")
    print("To add a worker, run here:  kuntur token worker --output worker.token")
    print(f"and then on the worker:     kuntur join {show_address(address)} --token-file worker.token")
    return 0


def _address(config: Config, words: list[str]) -> tuple[str, int]:
    if not words and (address := manager_addresses(config)[0])[1]:
        return address
    address = parse_address(words[0] if words else config.string("FULL_HOSTNAME"), config.integer("COLLECTOR_PORT"))
    if not address[1]:
        raise UsageError("Other machines need a fixed port to dial, and 0 is not one.")
    return address


def main() -> int:
    return COMMAND.run(_init)
