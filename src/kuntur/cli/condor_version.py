"""Show the HTCondor release that Kuntur follows, and the platform."""

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.version import CONDOR_PLATFORM, print_version

COMMAND = Command(
    "condor_version",
    "Show the HTCondor release that Kuntur follows, Kuntur's own version, and the platform.",
    "[OPTIONS]",
    [Option("a|rch", "Only the processor's architecture"), Option("o|psys", "Only the operating system")],
    "condor_version",
)


def _show(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError(f"condor_version takes no argument such as {arguments.words[0]!r}.")
    if not arguments.given:
        return print_version()
    architecture, _, system = CONDOR_PLATFORM.split()[1].partition("-")
    for name in dict.fromkeys(given.name for given in arguments.given):
        print(architecture if name == "arch" else system)
    return 0


def main() -> int:
    return COMMAND.run(_show)
