"""Take running jobs off their slots, to run again later."""

from kuntur.cli.acting import act, acting_command
from kuntur.cli.options import Option

COMMAND = acting_command(
    "condor_vacate_job",
    "Take running jobs off their slots, to run again later.",
    "condor_vacate_job 12.0",
    [Option("f|ast", "Kill them at once, with no time to clean up")],
)


def main() -> int:
    return COMMAND.run(lambda arguments: act("vacate_fast" if "fast" in arguments else "vacate", arguments))
