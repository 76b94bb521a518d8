"""Show whose jobs run on this machine."""

import time

from kuntur.classad.wire import WireAd
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.flags import OUTPUT_OPTIONS, chosen_attributes, custom_layout, whole_ad_form
from kuntur.cli.output.pattern import duration
from kuntur.cli.output.record import Record
from kuntur.cli.output.whole_ads import write_whole
from kuntur.cli.selecting import POOL
from kuntur.cli.terminal import harmless
from kuntur.client.connection import connect
from kuntur.config import load_config
from kuntur.protocol.maintenance import ListTenants

COMMAND = Command(
    "condor_who",
    "Show the jobs that run on a machine, with their owners and processes.",
    "[OPTIONS]",
    [Option("n|ame addr|ess", "Ask this machine, in place of the local one", "MACHINE"), POOL, *OUTPUT_OPTIONS],
    "condor_who -af RemoteUser JobPid",
    refused="log|dir pid al|lpids snap|shot stat|istics dae|mons quic|kdaemons wait|-for-ready ospool banner-format",
    ineffective="diag|nostic v|erbose",
)
_HEADINGS = ["OWNER", "CLIENT", "SLOT", "JOB", "RUNTIME", "PID", "PROGRAM"]


def _row(slot: WireAd) -> list[str]:
    seconds = max(int(time.time()) - int(str(slot["JobStart"])), 0)
    runtime = duration(seconds).lstrip()
    number = str(slot["Name"]).partition("@")[0].removeprefix("slot")
    cells = (slot["RemoteUser"], slot["ClientMachine"], number, slot["JobId"], runtime, slot["JobPid"], slot["Cmd"])
    return [harmless(str(cell)) for cell in cells]


def _show(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError(f"{arguments.words[0]} is not an option. To ask another machine, use -name.")
    config, layout = load_config(), custom_layout(arguments, {})
    request = ListTenants(name=arguments.value("name") or config.string("FULL_HOSTNAME"))
    slots = connect(config, arguments.value("pool")).call(request).slots
    if layout:
        layout.table.write(map(Record, slots))
    elif form := whole_ad_form(arguments):
        write_whole(map(Record, slots), form, chosen_attributes(arguments))
    elif slots:
        rows = [_HEADINGS, *map(_row, slots)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print()
        for row in rows:
            print(" ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    return 0


def main() -> int:
    return COMMAND.run(_show)
