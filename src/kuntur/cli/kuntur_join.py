"""Add this machine to a pool."""

from kuntur.cli.installing import NO_START, present_config, start, write_config
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.token_files import one_token
from kuntur.client.remote import RemoteConnection
from kuntur.config import Config
from kuntur.errors import InputError, KunturError
from kuntur.protocol.addresses import manager_addresses, parse_address, show_address
from kuntur.protocol.admin import Ping
from kuntur.protocol.pilots import PILOT
from kuntur.security.wallet import Held, save_token

COMMAND = Command(
    "kuntur join",
    "Add this machine to a pool, as a worker or as an access point: the token says which.",
    "HOST[:PORT] --token-file FILE [OPTIONS]",
    [
        Option("t|oken-file", "The token from 'kuntur token' on the manager; - reads standard input", "FILE"),
        Option("domain", "The UID_DOMAIN. Give the pool's if this machine has the same accounts", "DOMAIN"),
        NO_START,
    ],
    "kuntur join cm.example.org:9618 --token-file worker.token",
)
_ROLES = {"worker": ("STARTD", "a worker"), "": ("STARTD", "a worker"), "access": ("SCHEDD", "an access point")}


def _join(arguments: Arguments) -> int:
    path = arguments.value("token-file")
    if len(arguments.words) != 1 or not path:
        raise UsageError("Name the manager and the token, as in: kuntur join cm.example.org --token-file worker.token")
    present, held = present_config(), _read(path)
    daemon, title = _ROLES[held.claims.kind]
    addresses = [parse_address(word, present.integer("COLLECTOR_PORT")) for word in arguments.words[0].split(",")]
    manager = ", ".join(map(show_address, addresses))
    listed = _daemons_to_keep(present, addresses)
    if refusal := RemoteConnection(present, manager, held).call(Ping(f"ADVERTISE_{daemon}")).refusal:
        raise KunturError(refusal)
    print(f"The manager at {manager} is that of the token's pool, and admits {held.claims.identity} as {title}.")
    values = {"CONDOR_HOST": addresses[0][0], "COLLECTOR_HOST": manager}
    values["DAEMON_LIST"] = " ".join(dict.fromkeys(["MASTER", *listed, daemon]))
    if domain := _domain(present, held, arguments.value("domain")):
        values["UID_DOMAIN"] = domain
    config = write_config(values)
    print(f"Saved the token as {save_token(config, f'kuntur-{daemon.lower()}', held.token)}.")
    if "no-start" not in arguments:
        start(config)
        print("This machine has joined. 'kuntur status' shows its daemons.")
    return 0


def _read(path: str) -> Held:
    held = one_token(path, "worker")
    if held.claims.kind == PILOT:
        raise InputError(path, 0, "This is a pilot's token.", "Give it to 'kuntur worker'.")
    if held.claims.kind not in _ROLES:
        problem = f"This is a token of the kind {held.claims.kind}, and not a machine's."
        raise InputError(path, 0, problem, "Save it in ~/.condor/tokens.d, and give commands the option -pool.")
    return held


def _daemons_to_keep(config: Config, addresses: list[tuple[str, int]]) -> list[str]:
    """A second join to the same pool adds a role."""
    listed = [name.upper() for name in config.words("DAEMON_LIST")]
    if {"COLLECTOR", "NEGOTIATOR"} & set(listed):
        problem = "This machine is a pool's manager."
        raise config.mistake("DAEMON_LIST", problem, "Add STARTD or SCHEDD to that line, or remove it to join another.")
    return listed if set(addresses) & set(manager_addresses(config)) else []


def _domain(config: Config, held: Held, given: str | None) -> str | None:
    if held.claims.kind != "access":
        return given
    wanted = given or (config.string("UID_DOMAIN") if config.is_set("UID_DOMAIN") else held.claims.domain)
    if wanted.lower() != held.claims.domain.lower():
        raise KunturError(
            f"The token vouches for users of {held.claims.domain}, and this machine's UID_DOMAIN is {wanted}. "
            f"On the manager, run: kuntur token access --domain {wanted}"
        )
    return wanted


def main() -> int:
    return COMMAND.run(_join)
