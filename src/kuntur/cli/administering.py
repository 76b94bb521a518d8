"""What condor_reconfig, condor_on, condor_off and condor_restart share: which machines and daemons are meant."""

import sys
from typing import Literal

from kuntur.cli.options import Arguments, Option, UsageError
from kuntur.client.masters import ask_master, to_manager
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.errors import InputError, KunturError
from kuntur.protocol.admin import ListMachines, MasterRequest
from kuntur.protocol.message import Done, Refusal
from kuntur.protocol.status import QueryStatus

_DAEMONS = {
    "m|aster": "The master, and with it every daemon",
    "st|artd": "The worker",
    "sc|hedd": "The access point",
    "col|lector": "The manager",
    "ne|gotiator": "The manager",
}
_DAEMON_FLAGS = [spelling.replace("|", "") for spelling in _DAEMONS]

REFUSED = "ad|dr"
MODE_OPTIONS = [
    Option("g|raceful", "Ask running jobs to stop, and give them the time that policy allows; the default"),
    Option("pe|aceful", "Start no more jobs, and wait for those that run"),
    Option("fa|st", "Kill running jobs at once"),
]


def target_options() -> list[Option]:
    return [
        Option("n|ame", "A machine of the pool, in place of this one; may be repeated", "MACHINE"),
        Option("a|ll", "Every machine of the pool"),
        Option("con|straint", "The machines that have a slot for which this is true", "EXPRESSION"),
        Option("po|ol", "Ask this manager, over TLS", "HOST[:PORT]"),
        Option("da|emon su|bsystem", "A daemon, by its name in DAEMON_LIST", "NAME"),
        *(Option(spelling, help) for spelling, help in _DAEMONS.items()),
    ]


def mode_of(arguments: Arguments) -> Literal["peaceful", "graceful", "fast"]:
    return "fast" if "fast" in arguments else "peaceful" if "peaceful" in arguments else "graceful"


def daemons_of(arguments: Arguments) -> list[str]:
    return [given.values[0] if given.values else given.name for given in arguments.every("daemon", *_DAEMON_FLAGS)]


def administer(arguments: Arguments, command: str, request: MasterRequest[Done]) -> int:
    """Send `request` to each machine, and say so as HTCondor does."""
    try:
        config = load_config()
    except InputError as error:
        raise KunturError(f"Nothing was sent, and the old config stays in force. {error}") from None
    pool, daemons = arguments.value("pool"), daemons_of(arguments)
    about = f' for "{", ".join(daemons).lower()}"' if daemons and "-Daemon" in command else ""
    status = 0
    for machine in _machines(arguments, config, pool):
        request.machine = machine
        try:
            warnings = ask_master(config, request, pool).warnings
        except Refusal as refusal:
            print(f"ERROR: {machine}: {refusal}" if machine else f"ERROR: {refusal}", file=sys.stderr)
            status = 1
            continue
        print(f'Sent "{command}" command{about} to {f"master {machine}" if machine else "local master"}')
        for warning in warnings:
            print(f"WARNING: {warning}", file=sys.stderr)
    return status


def _machines(arguments: Arguments, config: Config, pool: str | None) -> list[str]:
    """An empty name is this machine."""
    names = arguments.values("name") + arguments.words
    if "" in names:
        raise UsageError("A machine's name is empty.")
    if constraint := arguments.value("constraint"):
        slots = Session(to_manager(config, pool)).ads(QueryStatus("slot", constraint, ["Name"]))
        names += sorted({str(slot["Name"]).partition("@")[2] or str(slot["Name"]) for slot in slots})
        if not names:
            raise UsageError(f"No slot meets the constraint {constraint}.")
    elif "all" in arguments:
        names = to_manager(config, pool).call(ListMachines()).names
    elif pool and not names:
        raise UsageError("With -pool, say which machines: -name MACHINE, or -all.")
    return list(dict.fromkeys(names)) or [""]
