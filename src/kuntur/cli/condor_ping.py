"""Ask whether you have a permission, and as whom you are seen."""

import sys

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.terminal import harmless
from kuntur.client.connection import Connection, LocalConnection, connect
from kuntur.client.masters import local_master
from kuntur.config import load_config
from kuntur.protocol.admin import Permission, Ping
from kuntur.protocol.message import Refusal
from kuntur.security.policy import LEVELS
from kuntur.security.rules import ANONYMOUS

COMMAND = Command(
    "condor_ping",
    "Show as whom the pool sees you, and whether you have each permission. Exit with 1 if you lack one.",
    f"[OPTIONS] ALL | {' | '.join(LEVELS)}...",
    [
        Option("p|ool", "Ask this manager, over TLS", "HOST[:PORT]"),
        Option("ad|dress", "The same", "<HOST:PORT>"),
        Option("ty|pe s|ubsystem", "SCHEDD or COLLECTOR asks the pool; MASTER or STARTD, this machine", "NAME"),
        Option("q|uiet", "Print nothing"),
        Option("ta|ble", "Print a row for each permission"),
        Option("verb|ose", "Print a paragraph for each permission"),
    ],
    "condor_ping -pool cm.example.org -table READ WRITE",
    refused="n|ame c|onfig l|ong f|ormat af au|toformat",
    ineffective="d|ebug",
)


def _ping(arguments: Arguments) -> int:
    levels = [level for word in arguments.words for level in (LEVELS if word.upper() == "ALL" else [word.upper()])]
    if not levels or not set(levels) <= set(LEVELS):
        raise UsageError(f"Name permissions to try: ALL, or some of {', '.join(LEVELS)}.")
    connection, target = _connect(arguments)
    if "table" in arguments:
        print("         Instruction Authentication Encryption Integrity Decision Identity")
    status = 0
    for level in levels:
        try:
            permission = connection.call(Ping(level))
        except Refusal as refusal:
            if refusal.code != "denied":
                raise
            permission = Permission(ANONYMOUS, str(refusal))
        status |= bool(permission.refusal)
        if "quiet" not in arguments:
            print(_described(arguments, level, permission, isinstance(connection, LocalConnection), target), flush=True)
            if permission.refusal:
                print(harmless(permission.refusal), file=sys.stderr)
    return status


def _connect(arguments: Arguments) -> tuple[Connection, str]:
    config, pool = load_config(), arguments.value("address") or arguments.value("pool")
    kind = (arguments.value("type") or "SCHEDD").upper()
    if kind not in ("SCHEDD", "COLLECTOR", "NEGOTIATOR", "MASTER", "STARTD"):
        raise UsageError(f"Kuntur has no daemon of the type {kind}.")
    if kind in ("MASTER", "STARTD") and not pool:
        return local_master(config), f"local {kind.lower()}"
    connection = connect(config, pool)
    is_local = isinstance(connection, LocalConnection)
    return connection, f"local {kind.lower()}" if is_local else f"collector {pool or config.string('COLLECTOR_HOST')}"


def _described(arguments: Arguments, level: str, permission: Permission, is_local: bool, target: str) -> str:
    identity, is_allowed = harmless(permission.identity), not permission.refusal
    method = "FS" if is_local else "none" if identity == ANONYMOUS else "IDTOKENS"
    cipher = "none" if is_local else "TLS"
    if "table" in arguments:
        return f"{level:>20}{method:>15}{cipher:>11}{cipher:>10}{'ALLOW' if is_allowed else 'DENY':>9} {identity}"
    if "verbose" in arguments:
        rows = {
            "Destination": target,
            "Instruction": level,
            "Encryption": cipher,
            "Integrity": cipher,
            "Authenticated using": method,
            "Remote Mapping": identity,
            "Authorized": str(is_allowed).upper(),
        }
        return "".join(f"{label + ':':<29}{value}\n" for label, value in rows.items())
    means = "no encryption, no integrity" if is_local else "TLS, TLS"
    means += ", and " + ("no authentication" if method == "none" else method)
    return f"{level} command using ({means}) {'succeeded' if is_allowed else 'failed'} as {identity} to {target}."


def main() -> int:
    return COMMAND.run(_ping)
