"""Stop daemons."""

from kuntur.cli.administering import MODE_OPTIONS, REFUSED, administer, daemons_of, mode_of, target_options
from kuntur.cli.options import Arguments, Command
from kuntur.protocol.admin import Switch

COMMAND = Command(
    "condor_off",
    "Stop a machine's daemons. The master stays, for condor_on, unless -master is given.",
    "[MACHINE...] [OPTIONS]",
    [*MODE_OPTIONS, *target_options()],
    "condor_off -peaceful -startd -name node7",
    refused=f"{REFUSED} dr|ain an|nex ex|ec",
    ineffective="deb|ug",
)
_SUFFIXES = {"graceful": "", "fast": "-Fast", "peaceful": "-Peacefully"}


def _off(arguments: Arguments) -> int:
    daemons, mode = daemons_of(arguments), mode_of(arguments)
    command = ("Kill-Daemon" if daemons else "Kill-All-Daemons") + _SUFFIXES[mode]
    return administer(arguments, command, Switch("off", daemons, mode))


def main() -> int:
    return COMMAND.run(_off)
