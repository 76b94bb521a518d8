"""Resume suspended jobs."""

from kuntur.cli.acting import act, acting_command

COMMAND = acting_command("condor_continue", "Resume suspended jobs.", "condor_continue 12.0")


def main() -> int:
    return COMMAND.run(lambda arguments: act("continue", arguments))
