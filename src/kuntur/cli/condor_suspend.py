"""Pause running jobs. They keep their slots."""

from kuntur.cli.acting import act, acting_command

COMMAND = acting_command("condor_suspend", "Pause running jobs. They keep their slots.", "condor_suspend 12.0")


def main() -> int:
    return COMMAND.run(lambda arguments: act("suspend", arguments))
