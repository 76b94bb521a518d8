"""condor_watch_q: follow batches of jobs as they run."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable

from kuntur.classad import ClassAd
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.terminal import harmless
from kuntur.cli.watching import changes
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.eventlog.event import ABORTED, TERMINATED
from kuntur.eventlog.reader import EventLogReader
from kuntur.job_terms import ACTIVE, HELD, IDLE
from kuntur.protocol.jobs import QueryJobs, Selection

COMMAND = Command(
    "condor_watch_q",
    "Follow batches of jobs as they run. It wakes when the queue changes, and does not poll.",
    "[options]",
    [
        Option("u|sers", "Follow these users' jobs. By default your own", "USER..."),
        Option("cl|usters", "Follow these clusters", "ID..."),
        Option("l|arger-than", "Follow the clusters with this id or a higher one", "ID"),
        Option("f|iles", "Follow the jobs that have these event logs", "LOG..."),
        Option("b|atches", "Follow the jobs that have these batch names", "NAME..."),
        Option("g|roupby", "A row for each batch, log or cluster. By default batch", "KEY"),
        Option("e|xit", "End when all, any or none are active, done, idle or held", "GROUPER,STATUS[,CODE]"),
        Option("i|nterval", "Has no effect: the view changes when the queue does", "SECONDS"),
        Option("no-refresh", "Print each view below the last"),
        Option("no-table", "Leave out the table"),
        Option("no-summary", "Leave out the totals"),
        Option("no-updated-at", "Leave out the time"),
        Option("sche|dd", "Use the queue of this access point", "NAME"),
        Option("col|lector", "Ask the pool whose manager is at this address", "HOST[:PORT]"),
    ],
    "condor_watch_q -clusters 40 -exit all,done -exit any,held,1",
    refused="summary-type exited-row-decay",
    ineffective="ab|breviate no-abbreviate color no-color progress no-progress row-progress no-row-progress refresh "
    "table summary updated-at debug exit-on-key-press no-exit-on-key-press display-exited no-display-exited "
    "decay-start-at-read no-decay-start-at-read",
)

_CHOOSERS = ("users", "clusters", "larger-than", "files", "batches")
_ATTRIBUTES = ["Owner", "JobBatchName", "UserLog", "DAGManNodesLog", "TotalSubmitProcs"]
_COLUMNS = ("DONE", "RUN", "IDLE", "HOLD")
_UNMADE = "UNMADE"
_STATUSES = {"active": ("RUN", "IDLE", "HOLD", _UNMADE), "done": ("DONE",), "idle": ("IDLE",), "held": ("HOLD",)}
_GROUPERS: dict[str, Callable[[int, int], bool]] = {
    "all": lambda count, total: count == total,
    "any": lambda count, _: count > 0,
    "none": lambda count, _: count == 0,
}


class _Followed:
    """A cluster, which stays in view after its jobs have left the queue."""

    def __init__(self, id: int, ad: ClassAd) -> None:
        self.size = ad.integer("TotalSubmitProcs")
        self.keys = {"batch": ad.string("JobBatchName") or f"ID: {id}", "log": ad.string("UserLog"), "cluster": str(id)}
        self.counts: Counter[str] = Counter()


def _values(arguments: Arguments, flag: str) -> set[str]:
    return {value for given in arguments.every(flag) for value in given.values}


def _check(arguments: Arguments) -> None:
    """A choice that can match nothing would tell a waiting script that its jobs are done."""
    for given in arguments.every(*_CHOOSERS):
        if not given.values:
            raise UsageError(f"-{given.name} needs a value after it.")
        if given.name in ("clusters", "larger-than") and (wrong := [v for v in given.values if not v.isdecimal()]):
            raise UsageError(f"-{given.name} takes a cluster's number, such as 40, not {wrong[0]!r}.")
    if "interval" in arguments:
        print("WARNING: -interval has no effect in Kuntur.", file=sys.stderr)


def _ended_in(logs: Iterable[str]) -> dict[int, _Followed]:
    """The clusters of which these logs have seen a job end. The queue may no longer know of them."""
    ended: dict[int, _Followed] = {}
    for log in logs:
        try:
            with EventLogReader(log) as reader:
                ad = ClassAd({"UserLog": os.path.abspath(log)})
                for event in reader.events():
                    if event.code in (TERMINATED, ABORTED):
                        cluster = ended.setdefault(event.cluster, _Followed(event.cluster, ad))
                        cluster.counts["DONE"] = cluster.size = max(cluster.size, event.proc + 1)
        except OSError as error:
            print(f"WARNING: {log}: {error.strerror}. Only the queue is searched for its jobs.", file=sys.stderr)
    return ended


def _is_wanted(arguments: Arguments, cluster: int, ad: ClassAd) -> bool:
    # Another user's path may lead to a mount that hangs, so it is followed only if its last part is one that is wanted.
    wanted = {path for file in _values(arguments, "files") for path in (file, os.path.realpath(file))}
    names = set(map(os.path.basename, wanted))
    logs = [log for key in ("UserLog", "DAGManNodesLog") if (log := ad.string(key)) and os.path.basename(log) in names]
    return (
        ad.string("Owner") in _values(arguments, "users")
        or cluster in map(int, _values(arguments, "clusters"))
        or any(cluster >= int(least) for least in _values(arguments, "larger-than"))
        or ad.string("JobBatchName") in _values(arguments, "batches")
        or not wanted.isdisjoint(map(os.path.realpath, logs))
    )


def _look(session: Session, arguments: Arguments, followed: dict[int, _Followed]) -> None:
    is_own = not arguments.every(*_CHOOSERS)
    for cluster in followed.values():
        cluster.counts.clear()
    selection = Selection(mine=is_own, access_point=arguments.value("schedd") or "")
    # Asked first, so that a job made meanwhile is counted twice, and never as done.
    factories = QueryJobs(selection, [*_ATTRIBUTES, "ClusterId", "JobsUnmaterialized"], of_factories=True)
    for ad in map(ClassAd.from_wire, session.ads(factories)):
        if is_own or _is_wanted(arguments, ad.integer("ClusterId"), ad):
            id = ad.integer("ClusterId")
            followed.setdefault(id, _Followed(id, ad)).counts[_UNMADE] = ad.integer("JobsUnmaterialized")
    for group in session.groups(selection, _ATTRIBUTES):
        ad = ClassAd.from_wire(group.ad)
        if is_own or _is_wanted(arguments, group.cluster, ad):
            counts = followed.setdefault(group.cluster, _Followed(group.cluster, ad)).counts
            counts.update(
                RUN=sum(group.counts[each] for each in ACTIVE), IDLE=group.counts[IDLE], HOLD=group.counts[HELD]
            )
    for cluster in followed.values():
        cluster.counts["DONE"] = max(0, cluster.size - cluster.counts.total())


def _added(clusters: Iterable[_Followed]) -> Counter[str]:
    return sum((cluster.counts for cluster in clusters), Counter())


def _view(arguments: Arguments, followed: dict[int, _Followed], key: str) -> str:
    batches: dict[str, dict[int, _Followed]] = {}
    for id, cluster in sorted(followed.items()):
        batches.setdefault(harmless(cluster.keys[key]), {})[id] = cluster
    width = max(map(len, [key, *batches]))
    table = [f"{key.upper():<{width}}" + "".join(f"{column:>7}" for column in (*_COLUMNS, "TOTAL")) + "  JOB_IDS"]
    for name, clusters in batches.items():
        counts = _added(clusters.values())
        cells = "".join(f"{count or '-':>7}" for count in (*(counts[column] for column in _COLUMNS), counts.total()))
        ids = dict.fromkeys([f"{min(clusters)}.0", f"{max(clusters)}.{clusters[max(clusters)].size - 1}"])
        table.append(f"{name:<{width}}{cells}  {' ... '.join(ids)}")
    counts = _added(followed.values())
    states = zip((*_COLUMNS, _UNMADE), ("completed", "running", "idle", "held", "not yet materialised"), strict=True)
    parts = {
        "no-table": "\n".join(table),
        "no-summary": f"Total: {counts.total()} jobs; "
        + ", ".join(f"{counts[c]} {word}" for c, word in states if counts[c]),
        "no-updated-at": f"Updated at {time.strftime('%F %T')}",
    }
    return "".join(f"{text}\n\n" for flag, text in parts.items() if flag not in arguments)


def _exit_conditions(arguments: Arguments) -> list[tuple[str, str, int]]:
    conditions = []
    for given in arguments.every("exit"):
        grouper, status, code = [*given.values[0].lower().split(","), "0", "0"][:3]
        if grouper not in _GROUPERS or status not in _STATUSES or not code.isdecimal():
            raise UsageError(f"-exit takes all, any or none; then {', '.join(_STATUSES)}; then a code: all,done,0")
        conditions.append((grouper, status, int(code)))
    return conditions


def _watch(arguments: Arguments) -> int:
    key, conditions = (arguments.value("groupby") or "batch").lower(), _exit_conditions(arguments)
    if arguments.words or key not in ("batch", "log", "cluster"):
        raise UsageError("Choose jobs with -users, -clusters, -files or -batches; -groupby batch, log or cluster.")
    _check(arguments)
    ended = _ended_in(_values(arguments, "files"))
    session = Session(connect(load_config(), arguments.value("collector"), arguments.value("schedd")))
    clear = "\x1b[H\x1b[J" if sys.stdout.isatty() and "no-refresh" not in arguments else ""
    followed: dict[int, _Followed] = {}
    shown = None
    for _ in changes(session):
        _look(session, arguments, followed)
        followed |= {id: cluster for id, cluster in ended.items() if id not in followed}
        if not followed:
            print("No jobs found, exiting...")
            break
        if shown != (shown := {id: dict(cluster.counts) for id, cluster in followed.items()}):
            print(clear + _view(arguments, followed, key), end="", flush=True)
        counts = _added(followed.values())
        for grouper, status, code in conditions:
            if _GROUPERS[grouper](sum(counts[column] for column in _STATUSES[status]), counts.total()):
                print(f'Exiting with code {code} because of condition "{grouper} {status}" at {time.strftime("%F %T")}')
                return code
    return 0


def main() -> int:
    return COMMAND.run(_watch)
