"""Restart daemons."""

from kuntur.cli.administering import REFUSED, administer, daemons_of, mode_of, target_options
from kuntur.cli.options import Arguments, Command, Option
from kuntur.protocol.admin import Switch

COMMAND = Command(
    "condor_restart",
    "Restart a machine's master and daemons, or just some daemons. Running jobs go on untouched.",
    "[MACHINE...] [OPTIONS]",
    [
        *(Option(mode, "Accepted: no restart stops a job") for mode in ("g|raceful", "pe|aceful", "fa|st")),
        *target_options(),
    ],
    "condor_restart -name node7",
    refused=f"{REFUSED} dr|ain",
    ineffective="deb|ug",
)
_SUFFIXES = {"graceful": "", "fast": "-Fast", "peaceful": "-Peaceful"}


def _restart(arguments: Arguments) -> int:
    return administer(arguments, "Restart" + _SUFFIXES[mode_of(arguments)], Switch("restart", daemons_of(arguments)))


def main() -> int:
    return COMMAND.run(_restart)
