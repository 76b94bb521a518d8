"""Printing the scheduler's explanations, for `kuntur why` and `condor_q -analyze`."""

import sys
import time
from collections.abc import Iterator

from kuntur.cli.options import Arguments, UsageError
from kuntur.cli.selecting import open_session
from kuntur.cli.terminal import harmless
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.protocol.jobs import QueryJobs, Selection
from kuntur.protocol.message import Refusal
from kuntur.protocol.sharing import ExplainJob, Explanation


def told(explanation: Explanation) -> Iterator[str]:
    """The lines to print."""
    lines = [f"{explanation.subject} is {explanation.state}.", *explanation.lines]
    if explanation.remedy:
        lines.append(explanation.remedy)
    if len(explanation.timeline) > 1 + (explanation.state == "running"):
        lines.append("Timeline:")
        for at, text in explanation.timeline:
            lines.append(f"  {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(at))}  {text}")
    return (harmless(line) + "\n" for line in lines)


def analyze(arguments: Arguments, config: Config, selection: Selection) -> None:
    if arguments.every("jobads", "userlog"):
        raise UsageError("An analysis needs the pool, so it cannot be made of jobs from a file.")
    for given in arguments.every("analyze", "better-analyze"):
        if given.modifiers:
            print(f"WARNING: :{given.modifiers} after -{given.name} has no effect in Kuntur.", file=sys.stderr)
    session = open_session(config, arguments)
    sys.stdout.writelines(_analyses(session, selection, "better-analyze" in arguments, arguments.integer("limit")))


def _analyses(session: Session, selection: Selection, is_detailed: bool, limit: int | None) -> Iterator[str]:
    for ad in session.ads(QueryJobs(selection, ["ClusterId", "ProcId"], limit)):
        cluster, proc = ad["ClusterId"], ad["ProcId"]
        assert isinstance(cluster, int) and isinstance(proc, int)
        try:
            explanation = session.call(ExplainJob(cluster, proc))
        except Refusal as refusal:
            if refusal.code == "not_found":  # It left the queue meanwhile, and no history is kept.
                continue
            raise
        yield "\n"
        if is_detailed and "clauses" in explanation.facts:
            yield from _clause_table(f"{cluster}.{proc:03}", explanation)
        yield from told(explanation)
        if "slots" in explanation.facts:
            yield from _summary(f"{cluster:03}.{proc:03}", explanation)


def _clause_table(id: str, explanation: Explanation) -> Iterator[str]:
    yield f"The Requirements expression for job {id} is\n\n    {harmless(explanation.facts['requirements'])}\n\n"
    yield "        Slots\nStep   Matched  Condition\n----- --------- ---------\n"
    for step, row in enumerate(explanation.facts["clauses"]):
        yield f"{f'[{step}]':<5} {row['slots']:>9}  {harmless(row['clause'])}\n"
    yield "\n"


def _summary(id: str, explanation: Explanation) -> Iterator[str]:
    facts = explanation.facts
    by_job = sum(facts["slots_barred_by"].get(kind, 0) for kind in ("requirements", "size"))
    yield f"\n{id}:  Run analysis summary ignoring user priority.  Of {facts['slots']} slots,\n"
    yield f"  {by_job:5} are rejected by your job's requirements\n"
    yield f"  {facts['slots'] - facts['slots_suitable'] - by_job:5} reject your job because of their own requirements\n"
    yield f"  {facts['slots_suitable']:5} are able to run your job\n"
