"""Start daemons that were turned off."""

from kuntur.cli.administering import REFUSED, administer, daemons_of, target_options
from kuntur.cli.options import Arguments, Command
from kuntur.protocol.admin import Switch

COMMAND = Command(
    "condor_on",
    "Start a machine's daemons again after condor_off. Its master must still be running.",
    "[MACHINE...] [OPTIONS]",
    target_options(),
    "condor_on -startd -name node7",
    refused=REFUSED,
    ineffective="deb|ug",
)


def _on(arguments: Arguments) -> int:
    daemons = daemons_of(arguments)
    return administer(arguments, "Spawn-Daemon" if daemons else "Spawn-All-Daemons", Switch("on", daemons))


def main() -> int:
    return COMMAND.run(_on)
