"""Let held jobs run again."""

from kuntur.cli.acting import act, acting_command

COMMAND = acting_command("condor_release", "Let held jobs run again.", "condor_release 12")


def main() -> int:
    return COMMAND.run(lambda arguments: act("release", arguments))
