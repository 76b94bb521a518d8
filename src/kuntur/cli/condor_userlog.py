"""condor_userlog: how much time the jobs in event logs took, and how much of it was lost."""

import socket
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.pattern import date, days_and_minutes
from kuntur.cli.selecting import job_id
from kuntur.cli.terminal import harmless
from kuntur.eventlog.event import EVICTED, EXECUTABLE_ERROR, EXECUTE, RECONNECT_FAILED, SHADOW_EXCEPTION, TERMINATED
from kuntur.eventlog.reader import EventLogReader, LoggedEvent
from kuntur.protocol.jobs import WHOLE_CLUSTER

COMMAND = Command(
    "condor_userlog",
    "List the runs in event logs, and add up their time by host and by job.",
    "[options] LOG...",
    [
        Option("t|otal", "Print only the sums"),
        Option("r|aw", "Print only the runs, with no heading"),
        Option("j|ob", "Only this cluster or job", "CLUSTER[.PROC]"),
        Option("e|vict", "Only runs that were evicted"),
        Option("a|ll", "Undo an earlier -job or -evict"),
        Option("ho|stname", "Look up the name of each host"),
    ],
    "condor_userlog -total fit.log",
    ineffective="d|ebug",
)

# HTCondor also logs a program that cannot start, a fault of the access point and a lost machine.
_ENDS_A_RUN = (EVICTED, TERMINATED, EXECUTABLE_ERROR, SHADOW_EXCEPTION, RECONNECT_FAILED)
_RUN_ROW = "{:<8.8} {:<15.15} {:<11} {:<11} {:>9} {:>9} {:>9}"
_SUM_ROW = "{:<15.15} {:>9} {:>9} {:>9} {:>9} {:>9} {:>7} {:>6}"
_SUM_HEADINGS = ("Host/Job", "Wall Time", "Good Time", "CPU Usage", "Avg Alloc", "Avg Lost", "Goodput", "Util.")


class _Run(NamedTuple):
    job: tuple[int, int]
    host: str
    start: int
    wall: int
    good: int
    """All of `wall` if the job ended in this run, and otherwise none."""
    cpu: int


class _Sum:
    def __init__(self) -> None:
        self._runs = self._losses = self._wall = self._good = self._cpu = 0

    def add(self, run: _Run) -> None:
        self._runs += 1
        self._losses += run.good < run.wall
        self._wall += run.wall
        self._good += run.good
        self._cpu += run.cpu

    def row(self, label: str) -> str:
        means = self._wall // max(self._runs, 1), (self._wall - self._good) // max(self._losses, 1)
        spans = map(days_and_minutes, (self._wall, self._good, self._cpu, *means))
        return _SUM_ROW.format(label, *spans, _share(self._good, self._wall), _share(self._cpu, self._good))


def _share(part: int, whole: int) -> str:
    return f"{part / whole if whole else 0:.1%}"


def _address(event: LoggedEvent) -> str:
    host = event.host.removeprefix("<").partition("?")[0].removesuffix(">")
    return harmless(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])


def _runs(path: str, job: tuple[int, int] | None, only_evicted: bool) -> Iterator[_Run]:
    started: dict[tuple[int, int], tuple[str, int]] = {}
    event = None
    with EventLogReader(path) as log:
        for event in log.events():
            id = event.cluster, event.proc
            if job not in (None, id, (event.cluster, WHOLE_CLUSTER)) or event.code not in (EXECUTE, *_ENDS_A_RUN):
                continue
            if (at := event.at) is None:
                print(f"WARNING: {path}: an event of job {id[0]}.{id[1]} has no readable time.", file=sys.stderr)
            elif event.code == EXECUTE:
                started[id] = _address(event), int(at)
            elif id in started:
                host, start = started.pop(id)
                wall, is_good = max(int(at) - start, 0), event.code == TERMINATED
                if event.code == EVICTED or not only_evicted:
                    yield _Run(id, host, start, wall, wall * is_good, event.cpu_seconds * is_good)
    if event is None:
        print(f"WARNING: {path} holds no whole event. Is it the file that `log` names?", file=sys.stderr)


def _chosen_runs(arguments: Arguments) -> Iterator[_Run]:
    job, only_evicted = None, False
    for given in arguments.every("job", "evict", "all"):
        if given.name == "all":
            job, only_evicted = None, False
        elif given.name == "evict":
            only_evicted = True
        elif (job := job_id(given.values[0])) is None:
            raise UsageError(f"{given.values[0]!r} is not a job id such as 40 or 40.1.")
    for path in arguments.words:
        yield from _runs(path, job, only_evicted)


def _print_sums(groups: Iterable[list[tuple[str, _Sum]]]) -> None:
    print()
    print(_SUM_ROW.format(*_SUM_HEADINGS))
    for group in groups:
        print()
        sys.stdout.writelines(f"{each.row(label)}\n" for label, each in group)


def _report(arguments: Arguments) -> int:
    if not arguments.words:
        raise UsageError("Name an event log. Run 'condor_userlog -help' for an example.")
    name_of = cache(socket.getfqdn) if "hostname" in arguments else str
    hosts: dict[str, _Sum] = defaultdict(_Sum)
    jobs: dict[tuple[int, int], _Sum] = defaultdict(_Sum)
    total, is_raw, lists_runs = _Sum(), "raw" in arguments, "total" not in arguments
    for run in _chosen_runs(arguments):
        if lists_runs and not is_raw and not jobs:
            print()
            print(_RUN_ROW.format("Job", "Host", "Start Time", "Evict Time", "Wall Time", "Good Time", "CPU Usage"))
        if lists_runs:
            times = date(run.start), date(run.start + run.wall), *map(days_and_minutes, (run.wall, run.good, run.cpu))
            print(_RUN_ROW.format("{}.{}".format(*run.job), name_of(run.host), *times))
        for each in (hosts[run.host], jobs[run.job], total):
            each.add(run)
    if not is_raw:
        by_job = [("{}.{}".format(*job), jobs[job]) for job in sorted(jobs)]
        _print_sums([[(name_of(host), hosts[host]) for host in sorted(hosts)], by_job, [("Total", total)]])
    return 0


def main() -> int:
    return COMMAND.run(_report)
