"""condor_router_q: the jobs that are on the job router's routes."""

import sys
from collections import Counter

from kuntur.classad import quote
from kuntur.cli import condor_q
from kuntur.cli.options import Arguments, Command, Option
from kuntur.cli.selecting import CONSTRAINT, NAME, POOL, all_of, open_session, selection_of
from kuntur.cli.terminal import harmless
from kuntur.config import load_config
from kuntur.protocol.jobs import QueryJobs

COMMAND = Command(
    "condor_router_q",
    "Show the jobs that are on routes. Options of condor_q may follow these.",
    "[OPTIONS] [CLUSTER.PROC | CLUSTER | USER]...",
    [
        Option("S", "Count the jobs in each state on each route"),
        Option("R", "The same, for running jobs"),
        Option("I", "The same, for jobs that are not running"),
        Option("H", "The same, for held jobs"),
        Option("route site", "Only the jobs on this route", "NAME"),
        Option("idle", "Only idle jobs"),
        Option("held", "Only held jobs"),
        CONSTRAINT,
        NAME,
        POOL,
    ],
    "condor_router_q -S",
)
_SUMMARIES = {"-S": "true", "-R": "JobStatus == 2", "-I": "JobStatus != 2", "-H": "JobStatus == 5"}
_FILTERS = {"-idle": "JobStatus == 1", "-held": "JobStatus == 5"}
_COLUMNS = ["JobStatus", "RouteName", "GridResource"]


def _summarise(arguments: Arguments) -> int:
    config = load_config()
    selection = selection_of(arguments.words, arguments, [])
    selection.mine = not arguments.words and config.boolean("CONDOR_Q_ONLY_MY_JOBS")
    counts: Counter[tuple[str, str, str]] = Counter()
    for ad in open_session(config, arguments).ads(QueryJobs(selection, _COLUMNS)):
        status, route, resource = (ad.get(name, "") for name in _COLUMNS)
        counts[str(route), str(resource), "UIRXCHES"[status] if isinstance(status, int) else "U"] += 1
    print(f"{'JOBS':>7} ST {'Route':<20} GridResource")
    for (route, resource, letter), count in sorted(counts.items()):
        print(harmless(f"{count:7} {letter:>2} {route:<20} {resource}"))
    return 0


def main() -> int:
    """Its own flags come first and differ from condor_q's only in case, so they are taken off by hand."""
    words, clauses, is_summary = sys.argv[1:], ["RouteName =!= undefined"], False
    while words:
        if words[0] in _SUMMARIES or words[0] in _FILTERS:
            is_summary |= words[0] in _SUMMARIES
            clauses.append((_SUMMARIES | _FILTERS)[words.pop(0)])
        elif words[0] in ("-route", "-site", "-constraint") and words[1:]:
            flag, value, *words = words
            clauses.append(value if flag == "-constraint" else f"RouteName =?= {quote(value)}")
        else:
            break
    sys.argv[1:] = ["-constraint", all_of(clauses), *words]
    return COMMAND.run(_summarise) if is_summary or {"-h", "-help", "--help"} & set(words) else condor_q.main()
