"""Change the order in which one user's jobs start."""

import sys

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import NAME, open_session, selection_of
from kuntur.config import load_config
from kuntur.protocol.jobs import EditJobs

COMMAND = Command(
    "condor_prio",
    "Set or shift the priority of jobs among their owner's others. The highest starts first.",
    "(-p PRIORITY | +N | -N) [OPTIONS] CLUSTER.PROC... CLUSTER... USER...",
    [
        Option("p", "Set the priority to this", "PRIORITY"),
        Option("a|ll", "All of your jobs"),
        NAME,
        Option("po|ol", "Ask the pool whose manager is at this address", "HOST[:PORT]"),
    ],
    "condor_prio +5 12.0",
)
_LIMIT = 2**31


def _change(arguments: Arguments) -> int:
    shifts = [word for word in arguments.words if word[:1] in ("+", "-") and word[1:].isdecimal()]
    words = [word for word in arguments.words if word not in shifts]
    priority, shift = arguments.integer("p"), int(shifts[-1]) if shifts else 0
    if (priority is None) != bool(shifts) or not (words or "all" in arguments):
        raise UsageError("Give either -p PRIORITY or a change such as +5, and then the jobs.")
    if not -_LIMIT <= (priority or shift) < _LIMIT:
        raise UsageError(f"A priority lies between {-_LIMIT} and {_LIMIT - 1}.")
    selection = selection_of([] if "all" in arguments else words, arguments)
    selection.mine = "all" in arguments
    edit = EditJobs(selection, {} if priority is None else {"JobPrio": priority}, shift)
    outcome = open_session(load_config(), arguments).call(edit)
    if outcome.denied:
        print(f"Couldn't set the priority of {outcome.denied} job(s) that are not yours.", file=sys.stderr)
    elif not outcome.done and words:
        print(f"Couldn't find any job of {' '.join(words)}.", file=sys.stderr)
    # HTCondor's exits 0 in both cases, and scripts that race with their own jobs rely on it.
    return 0


def main() -> int:
    return COMMAND.run(_change)
