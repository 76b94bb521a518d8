"""Have a master and its daemons read their config again."""

from kuntur.cli.administering import REFUSED, administer, target_options
from kuntur.cli.options import Arguments, Command, Option
from kuntur.protocol.admin import Reconfigure

COMMAND = Command(
    "condor_reconfig",
    "Have a machine's daemons read their config again. If a file is broken, they keep the old one.",
    "[MACHINE...] [OPTIONS]",
    [*target_options(), Option("full", "Accepted: every reconfig is a full one")],
    "condor_reconfig -name node7.example.org",
    refused=REFUSED,
    ineffective="deb|ug",
)


def _reconfigure(arguments: Arguments) -> int:
    return administer(arguments, "Reconfig", Reconfigure())


def main() -> int:
    return COMMAND.run(_reconfigure)
