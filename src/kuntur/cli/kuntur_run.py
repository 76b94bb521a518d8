"""Run a submit file or a DAG to its end."""

import sys

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.running.progress import progress_display
from kuntur.cli.running.verdicts import may_be_released, report
from kuntur.client.connection import connect
from kuntur.client.personal import bring_up, is_users_own, running_master, site_pool_is_down
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.job_terms import ACTIVE, HELD, IDLE
from kuntur.protocol.message import Refusal
from kuntur.queue.factory import UNMADE
from kuntur.submit.context import Context, this_process
from kuntur.submit.description import Description

COMMAND = Command(
    "kuntur run",
    "Submit a file or a .dag, wait for its jobs and report those that fail. It starts a personal pool if need be.",
    "[OPTIONS] FILE [NAME=VALUE...]",
    [Option("a|ppend", "Add a line before each queue statement", "LINE")],
    "kuntur run fit.sub",
)
_INTERRUPTED = 130


def _run(arguments: Arguments) -> int:
    files = [word for word in arguments.words if "=" not in word]
    if len(files) != 1:
        raise UsageError("Name one submit file or DAG, as in: kuntur run fit.sub")
    config = load_config("SUBMIT")
    before = [word for word in arguments.words if "=" in word]
    after = arguments.values("append")
    if files[0].lower().endswith(".dag"):
        from kuntur.cli.running.workflows import run_workflow

        return run_workflow(files[0], before + after, config, lambda: _open(config))
    description = Description.from_file(files[0], before=before, after=after)
    session = _open(config)
    counts: dict[int, int] = {}
    clusters: list[int] = []
    try:
        counts = _submit(config, session, description, clusters)
        if not counts:
            _advise("WARNING: The queue statements have no items, so no jobs were queued.")
            return 0
        _wait(config, session, counts)
    except KeyboardInterrupt:
        _say_what_is_left(session, list(counts) or clusters)
        return _INTERRUPTED
    except Refusal as refusal:
        if not counts:
            raise
        ids = " ".join(map(str, counts))
        raise KunturError(f"{refusal} The jobs stay queued; 'condor_q {ids}' shows them.") from None
    return 0 if report(session, counts) else 1


def _open(config: Config) -> Session:
    if is_users_own(config):
        if bring_up(config)[1]:
            _advise("Started your personal pool. It stays up until 'kuntur down'.")
    elif running_master(config) is None:
        raise site_pool_is_down(config)
    return Session(connect(config))


def _submit(config: Config, session: Session, description: Description, clusters: list[int]) -> dict[int, int]:
    def next_cluster() -> int:
        clusters.append(session.new_cluster())
        return clusters[-1]

    plans = description.clusters(Context(config, *this_process(), next_cluster))
    try:
        counts, warnings = session.submit((plan.cluster, plan.ad, plan.procs) for plan in plans)
    finally:
        for finding in description.findings:
            _advise(f"WARNING: {finding}")
    for warning in warnings:
        _advise(f"WARNING: {warning}")
    for cluster, jobs in counts.items():
        print(f"{jobs} job(s) submitted to cluster {cluster}.", flush=True)
    return counts


def _wait(config: Config, session: Session, jobs: dict[int, int]) -> None:
    """Until no job can get further by itself."""
    clusters = list(jobs)
    with progress_display(sum(jobs.values()), clusters) as show:
        for counts in session.watch(clusters):
            running = sum(counts[status] for status in ACTIVE)
            show(running, counts[IDLE] + counts[UNMADE], counts[HELD])
            if not (running or counts[IDLE] or (counts[HELD] and may_be_released(config, session, clusters))):
                return


def _say_what_is_left(session: Session, clusters: list[int]) -> None:
    ids = " ".join(map(str, clusters))
    left = sum(next(session.watch(clusters))) if clusters else 0
    if left:
        _advise(f"\nInterrupted. {left} job(s) are still queued, and go on.")
        _advise(f"  See them:     condor_q {ids}\n  Remove them:  condor_rm {ids}")
    else:
        _advise("\nInterrupted. No job of this file is queued.")


def _advise(text: str) -> None:
    print(text, file=sys.stderr)


def main() -> int:
    return COMMAND.run(_run)
