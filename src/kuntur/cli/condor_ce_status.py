"""condor_ce_status: condor_status, for an entry point."""

from kuntur.cli import condor_status
from kuntur.cli.entry_point import as_entry_point_command, use_entry_point_config
from kuntur.cli.options import Arguments

COMMAND = as_entry_point_command(
    condor_status.COMMAND,
    "condor_ce_status",
    "Show an entry point's queue and how many jobs it has. It takes condor_status's options.",
    "condor_ce_status -pool ce.example.org",
)
_SUBJECTS = ("avail", "claimed", "gpus", "nocompact", "compact", "schedd", "submitters", "collector", "any", "ads")


def _show(arguments: Arguments) -> int:
    """An entry point has no slots, so its access point is shown unless something else is asked for."""
    if not arguments.every(*_SUBJECTS):
        arguments.given += COMMAND.parse(["-schedd"]).given
    return condor_status.show(arguments)


def main() -> int:
    use_entry_point_config()
    return COMMAND.run(_show)
