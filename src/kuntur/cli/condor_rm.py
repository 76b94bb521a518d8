"""Remove jobs from the queue."""

from kuntur.cli.acting import act, acting_command
from kuntur.cli.options import Arguments, Option
from kuntur.config import load_config
from kuntur.errors import KunturError

COMMAND = acting_command(
    "condor_rm",
    "Remove jobs from the queue, and stop those that run.",
    "condor_rm 12.0 13",
    [Option("f|orcex", "Drop jobs that are already being removed, without waiting for them to stop")],
)


def _remove(arguments: Arguments) -> int:
    if "forcex" not in arguments:
        return act("remove", arguments)
    if not load_config().boolean("ALLOW_FORCE_RM"):
        raise KunturError("This pool's ALLOW_FORCE_RM forbids -forcex. Use condor_rm without it.")
    return act("force_remove", arguments)


def main() -> int:
    return COMMAND.run(_remove)
