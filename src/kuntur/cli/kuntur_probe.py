"""A health probe for STARTD_CRON: disk space, mounts and the time since boot."""

import os
import shutil
import time
from collections.abc import Iterator

from kuntur.classad import quote
from kuntur.cli.options import Arguments, Command, Option, UsageError

COMMAND = Command(
    "kuntur probe",
    "Check this machine, and print NODE_IS_HEALTHY and NODE_STATUS for a STARTD_CRON job.",
    "[OPTIONS]",
    [
        Option("disk", "This folder must have this many MiB free; may be repeated", "PATH MIB"),
        Option("mount", "This must be a mount point that can be listed; may be repeated", "PATH"),
        Option("uptime", "The machine must have been up for this long", "SECONDS"),
    ],
    "kuntur probe --uptime 600 --mount /cvmfs --disk /var/lib/kuntur/execute 10000",
)


def _problems(arguments: Arguments, uptime: float) -> Iterator[str]:
    if uptime < (least := arguments.integer("uptime") or 0):
        yield f"up for less than {least} seconds"
    for given in arguments.every("mount", "disk"):
        path = given.values[0]
        if given.name == "disk" and not given.values[1].isdecimal():
            raise UsageError(f"--disk needs a whole number of MiB after its path, not {given.values[1]!r}.")
        try:
            if given.name == "mount":
                with os.scandir(path) as entries:  # This also wakes an automounter.
                    next(entries, None)
                if not os.path.ismount(os.path.realpath(path)):
                    yield f"{path} is not mounted"
            elif shutil.disk_usage(path).free < int(given.values[1]) * 2**20:
                yield f"{path} has less than {given.values[1]} MiB free"
        except OSError as error:
            yield f"{path}: {error.strerror}"


def _probe(arguments: Arguments) -> int:
    if arguments.words:
        raise UsageError(f"{arguments.words[0]} is not an option. Run 'kuntur probe --help' for the list.")
    uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
    problems = list(_problems(arguments, uptime))
    print(f"NODE_IS_HEALTHY = {not problems}")
    print(f"NODE_STATUS = {quote('; '.join(problems) or 'All is well')}")
    print(f"NODE_UPTIME = {int(uptime)}")
    return 0


def main() -> int:
    return COMMAND.run(_probe)
