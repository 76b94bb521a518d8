"""What condor_rm, _hold, _release, _vacate_job, _suspend and _continue have in common."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kuntur.cli.lean_msgspec import asdict
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.record import Record
from kuntur.cli.selecting import CONSTRAINT, NAME, POOL, VERSION, all_of, naming_clauses, open_session, selection_of
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.protocol.jobs import WHOLE_CLUSTER, Acted, Action, ActOnJobs, DescribeQueue, QueryHistory, Selection
from kuntur.protocol.message import Refusal
from kuntur.version import print_version


class _Wording(NamedTuple):
    verb: str
    done: str
    already_done: str
    wrong_status: str


_WORDINGS: dict[Action, _Wording] = {
    "remove": _Wording("remove", "marked for removal", "already marked for removal", "has ended"),
    "force_remove": _Wording(
        "remove",
        "removed locally (remote state unknown)",
        "already marked for forced removal",
        "not in `X' state to be forcibly removed",
    ),
    "hold": _Wording("hold", "held", "already held", "has ended, and cannot be held"),
    "release": _Wording("release", "released", "already released", "not held to be released"),
    "vacate": _Wording("vacate", "vacated", "already vacating", "not running to be vacated"),
    "vacate_fast": _Wording("fast-vacate", "fast-vacated", "already vacating", "not running to be fast-vacated"),
    "suspend": _Wording("suspend", "suspended", "already suspended", "not running to be suspended"),
    "continue": _Wording("continue", "continued", "already running", "not running to be continued"),
}
_TOTALS = {
    "done": "Succeeded",
    "failed": "Failed",
    "not_found": "Not Found",
    "wrong_status": "Bad Status",
    "already_done": "Already Done",
    "denied": "Permission Denied",
}


def acting_command(name: str, summary: str, example: str, options: Sequence[Option] = ()) -> Command:
    shared = (
        Option("a|ll", "Every job that you may act on"),
        CONSTRAINT,
        Option("r|eason", "Record this as the reason", "TEXT"),
        Option("tot|als", "Also print how many jobs met each fate"),
        NAME,
        POOL,
        VERSION,
    )
    usage = "[OPTIONS] CLUSTER.PROC... CLUSTER... USER..."
    return Command(name, summary, usage, (*options, *shared), example, refused="ad|dr l|ong", ineffective="d|ebug")


def act(action: Action, arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    named = selection_of(arguments.words, arguments)
    if bool(arguments.words or named.constraint) == ("all" in arguments):
        raise UsageError("Name jobs by id, user or -constraint, or give -all by itself.")
    jobs = [job for job in named.ids if job[1] != WHOLE_CLUSTER]
    named.ids = [job for job in named.ids if job[1] == WHOLE_CLUSTER]
    if jobs and named.constraint:
        raise UsageError("-constraint does not narrow ids such as 12.3. Give the ids or the constraint, not both.")
    actor = _Actor(open_session(load_config(), arguments), action, arguments)
    successes = [actor.on_each(jobs)] if jobs else []
    if named.ids or named.owners or not jobs:
        successes.append(actor.on_all(named))
    return 0 if all(successes) else 1


class _Actor:
    def __init__(self, session: Session, action: Action, arguments: Arguments) -> None:
        self._session = session
        self._action = action
        self._wording = _WORDINGS[action]
        self._reason = arguments.value("reason") or ""
        self._subcode = arguments.integer("subcode") or 0
        self._access_point = arguments.value("name") or ""
        self._shows_totals = "totals" in arguments

    def _ask(self, selection: Selection) -> Acted:
        return self._session.call(ActOnJobs(self._action, selection, self._reason, self._subcode))

    def on_each(self, jobs: list[tuple[int, int]]) -> bool:
        """Whether it worked for any."""
        outcome = self._ask(Selection(ids=jobs, access_point=self._access_point))
        fates = dict.fromkeys(jobs, "done") | {(cluster, proc): fate for cluster, proc, fate in outcome.failures}
        if self._action == "force_remove":
            fates |= dict.fromkeys(self._already_gone([job for job in jobs if fates[job] == "not_found"]), "done")
        self._print_totals(Counter(fates.values()))
        for (cluster, proc), fate in fates.items():
            print(self._message(f"{cluster}.{proc}", fate), file=sys.stdout if fate == "done" else sys.stderr)
        if missing := [job for job, fate in fates.items() if fate == "not_found"]:
            with suppress(Refusal):  # The action's result stands without the hint.
                self._tell_of_unmade(missing)
        return "done" in fates.values()

    def _tell_of_unmade(self, missing: list[tuple[int, int]]) -> None:
        """Such a job is still to come, which "not found" alone would hide."""
        clusters = [(cluster, WHOLE_CLUSTER) for cluster in dict(missing)]
        unmade = self._session.unmade(Selection(ids=clusters, access_point=self._access_point))
        for cluster in dict.fromkeys(cluster for cluster, proc in missing if proc in unmade.get(cluster, ())):
            print(
                f"The jobs from {cluster}.{unmade[cluster].start} on have yet to materialise. "
                f"Name each once it has, or name the whole cluster, {cluster}.",
                file=sys.stderr,
            )

    def _already_gone(self, jobs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Tools follow condor_rm with -forcex and need that to succeed, but here a removed job may leave at once."""
        removed = Selection(ids=jobs, constraint="JobStatus == 3", access_point=self._access_point)
        ads = self._session.ads(QueryHistory(removed, ["ClusterId", "ProcId"], limit=len(jobs))) if jobs else ()
        return [Record(ad).job_id for ad in ads]

    def _message(self, job: str, fate: str) -> str:
        if fate == "denied":
            return f"Permission denied to {self._wording.verb} job {job}"
        return f"Job {job} {self._wording._asdict().get(fate, 'not found')}"

    def on_all(self, selection: Selection) -> bool:
        outcome = self._ask(selection)
        self._print_totals(asdict(outcome))
        if outcome.done:
            print(f"All jobs{_described(selection)} have been {self._wording.done}")
            return True
        if outcome == Acted() and not any(self._session.call(DescribeQueue(self._access_point)).counts_of_all):
            print("There are no jobs in the queue", file=sys.stderr)
            return True
        cause = f": {outcome.denied} of them are not yours" if outcome.denied else ""
        print(f"Couldn't find/{self._wording.verb} all jobs{_described(selection)}{cause}", file=sys.stderr)
        return False

    def _print_totals(self, counts: Mapping[str, int]) -> None:
        if self._shows_totals:
            print(", ".join(f"{counts.get(fate, 0)} {label}" for fate, label in _TOTALS.items()))


def _described(selection: Selection) -> str:
    clauses = naming_clauses(selection)
    if len(clauses) == 1 and not selection.constraint:
        return f" in cluster {selection.ids[0][0]}" if selection.ids else f' of user "{selection.owners[0]}"'
    expression = all_of([selection.constraint, " || ".join(clauses)])
    return f" matching constraint ({expression})" if expression else ""
