"""Put jobs on hold: they stop, and wait until they are released."""

from kuntur.cli.acting import act, acting_command
from kuntur.cli.options import Option

COMMAND = acting_command(
    "condor_hold",
    "Put jobs on hold: they stop, and wait until they are released.",
    'condor_hold -reason "wrong input" 12',
    [Option("s|ubcode", "Record this as HoldReasonSubCode", "NUMBER")],
)


def main() -> int:
    return COMMAND.run(lambda arguments: act("hold", arguments))
