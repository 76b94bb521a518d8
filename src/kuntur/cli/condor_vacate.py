"""Evict the jobs of a machine or of a slot. They go back to the queue, and the slots stay open."""

import sys

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import checked
from kuntur.client.connection import Connection, connect
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.protocol.maintenance import VacateSlots
from kuntur.protocol.message import Refusal
from kuntur.protocol.status import QueryStatus

COMMAND = Command(
    "condor_vacate",
    "Evict the jobs that run on a machine or in a slot, with no retirement time. They will run again.",
    "[MACHINE|SLOT...] [OPTIONS]",
    [
        Option("g|raceful", "Give jobs their kill signal and their vacate time; the default"),
        Option("f|ast", "Kill jobs at once"),
        Option("n|ame", "A machine or a slot, in place of this machine; may be repeated", "NAME"),
        Option("a|ll", "Every machine of the pool"),
        Option("con|straint", "The claimed slots for which this is true", "EXPR"),
        Option("p|ool", "Ask the pool whose manager is at this address", "HOST[:PORT]"),
    ],
    "condor_vacate slot1_3@node7.example.org",
    refused="ad|dr",
    ineffective="deb|ug",
)


def _names(arguments: Arguments, connection: Connection) -> list[str]:
    names = arguments.values("name") + arguments.words
    if "constraint" in arguments or "all" in arguments:
        constraint = checked(arguments.value("constraint") or "true")
        slots = Session(connection).ads(QueryStatus("slot", constraint, ["Name", "JobId"]))
        if "constraint" in arguments:
            names += [str(slot["Name"]) for slot in slots if "JobId" in slot]
        else:
            names += [str(slot["Name"]).partition("@")[2] for slot in slots]
        if not names:
            raise UsageError(f"No claimed slot meets the constraint {constraint}.")
    return list(dict.fromkeys(names))


def _vacate(arguments: Arguments) -> int:
    config = load_config()
    connection, is_fast, status = connect(config, arguments.value("pool")), "fast" in arguments, 0
    for name in _names(arguments, connection) or [""]:
        try:
            connection.call(VacateSlots(is_fast, name=name or config.string("FULL_HOSTNAME")))
        except Refusal as refusal:
            print(f"ERROR: {refusal}", file=sys.stderr)
            status = 1
            continue
        command = (
            "Vacate-Claim" if name.startswith("slot") and "@" in name else "Vacate-All-Claims"
        ) + "-Fast" * is_fast
        print(f'Sent "{command}" command to {f"startd {name}" if name else "local startd"}')
    return status


def main() -> int:
    return COMMAND.run(_vacate)
