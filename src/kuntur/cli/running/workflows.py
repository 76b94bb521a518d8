"""`kuntur run` for a DAG: its progress, and the nodes that failed."""

import os
import sys
import time
from collections.abc import Callable

from kuntur.classad import ClassAd
from kuntur.cli.running.progress import progress_display
from kuntur.cli.running.verdicts import ENDING_ATTRIBUTES, may_be_released, show_stderr
from kuntur.cli.terminal import harmless, warn
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.dag import launch, rescue
from kuntur.dag.journal import Mark, read_journal
from kuntur.dag.model import JOIN, SERVICE
from kuntur.dag.options import Options, config_of
from kuntur.eventlog.reader import EventLogReader
from kuntur.job_terms import ACTIVE, COMPLETED, HELD, IDLE, REMOVED
from kuntur.protocol.jobs import JobGroup, QueryHistory, QueryJobs, Selection, whole_clusters

_PROGRESS = [
    *("DAG_NodesTotal", "DAG_NodesDone", "DAG_NodesFailed", "DAG_NodesFutile"),
    *("DAG_NodesPrerun", "DAG_NodesPostrun", "DAG_NodesHoldrun", "DAGLifetimeJob"),
]
_REFRESH_SECONDS = 0.5
_STANDSTILL_SECONDS = 4
_SHOWN_NODES = 10
_INTERRUPTED = 130


def run_workflow(path: str, extra: list[str], config: Config, open_session: Callable[[], Session]) -> int:
    """`extra` are more commands for the DAG's own job. No pool is started for a DAG that cannot run."""
    options, config = Options([path]), config.for_subsystem("DAGMAN")
    dag = launch.prepare(options, config, extra, may_replace=True, warn=warn)
    if start := rescue.start_file(options, config_of(dag, options, config))[0]:
        print(f"Going on from {start}. Without that file, every node runs again.", file=sys.stderr)
    session = open_session()
    cluster = launch.submit(options, config, session, warn)
    total = sum(node.kind not in (JOIN, SERVICE) for node in dag.nodes)
    print(f"A DAG of {total} node(s) was submitted as job {cluster}.", flush=True)
    try:
        held = _wait(options, config, session, cluster, total)
    except KeyboardInterrupt:
        print(f"\nInterrupted. The DAG goes on: see 'condor_q {cluster}', or 'condor_rm {cluster}'.", file=sys.stderr)
        return _INTERRUPTED
    _report_failures(session, options.file("journal"), "")
    return _report_held(session, held, cluster) if held else _report_end(options, session, cluster)


def _wait(options: Options, config: Config, session: Session, cluster: int, total: int) -> list[int]:
    """Until the DAG ends, or only held jobs are left of it. Returns their clusters."""
    family = Selection(constraint=f'ClusterId == {cluster} || JobBatchId == "{cluster}.0" || DAGManJobId == {cluster}')
    waiting, moved_at = [cluster], time.monotonic()
    with progress_display(total, waiting) as show, EventLogReader(options.file("dagman.log")) as log:
        while True:
            groups = list(session.groups(family, _PROGRESS))
            own = next((group for group in groups if group.cluster == cluster), None)
            if own is None or own.counts[COMPLETED]:
                return []
            jobs = [group for group in groups if not ({"DAG_NodesTotal", "DAGLifetimeJob"} & _defined(group))]
            left = total - _sum([own], "DAG_NodesDone", "DAG_NodesFailed", "DAG_NodesFutile")
            scripts = _sum(groups, "DAG_NodesPrerun", "DAG_NodesPostrun", "DAG_NodesHoldrun")
            running = min(left, scripts + sum(any(job.counts[status] for status in ACTIVE) for job in jobs))
            idle = [job.cluster for job in jobs if job.counts[IDLE]]
            held = [group.cluster for group in groups if group.counts[HELD]]
            waiting[:] = idle or [cluster]
            show(running, max(0, left - running - len(held)), min(len(held), left - running))
            if running or idle or not held:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _STANDSTILL_SECONDS and not may_be_released(config, session, held):
                return held
            list(log.events())
            log.wait(_REFRESH_SECONDS)


def _defined(group: JobGroup) -> set[str]:
    return {name for name, value in group.ad.items() if not isinstance(value, tuple)}


def _sum(groups: list[JobGroup], *attributes: str) -> int:
    return sum(ClassAd.from_wire(group.ad).integer(name) for group in groups for name in attributes)


def _jobs(session: Session, clusters: list[int], *more: str) -> list[ClassAd]:
    """The queue is read first, so that a job that leaves it meanwhile is not missed."""
    selection, attributes = whole_clusters(clusters), [*ENDING_ATTRIBUTES, *more]
    queries = QueryJobs(selection, attributes), QueryHistory(selection, attributes)
    return [ClassAd.from_wire(wire) for query in queries for wire in session.ads(query)]


def _report_failures(session: Session, journal: str, outer: str) -> None:
    failed = [mark for mark in read_journal(journal).marks.values() if mark.stage == "failed"]
    for mark in failed[:_SHOWN_NODES]:
        first, *rest = mark.detail.splitlines() or [""]
        tries = f" after {mark.retry + 1} tries" * bool(mark.retry)
        print(harmless(f"Node {outer}{mark.node} failed{tries}. {first}"))
        for line in rest:
            print(f"    {harmless(line.expandtabs())}")
        if mark.cluster:
            _report_jobs(session, mark, outer)
    if len(failed) > _SHOWN_NODES:
        print(f"{len(failed) - _SHOWN_NODES} more node(s) failed.")


def _report_jobs(session: Session, mark: Mark, outer: str) -> None:
    jobs = _jobs(session, [mark.cluster], "Out")
    for job in sorted(jobs, key=lambda job: not (job.integer("ExitCode") or job.boolean("ExitBySignal")))[:1]:
        out = os.path.join(job.string("Iwd"), job.string("Out"))
        if out.endswith(".lib.out") and os.path.exists(journal := f"{out.removesuffix('.lib.out')}.journal"):
            _report_failures(session, journal, f"{outer}{mark.node} > ")
        show_stderr(job)


def _report_held(session: Session, held: list[int], cluster: int) -> int:
    for job in _jobs(session, held[:_SHOWN_NODES], "DAGNodeName"):
        if job.integer("JobStatus") == HELD:
            who = f"Node {job.string('DAGNodeName')}" if job.string("DAGNodeName") else "The DAG"
            job_id = f"{job.integer('ClusterId')}.{job.integer('ProcId')}"
            print(harmless(f"{who}, job {job_id}, is held: {job.string('HoldReason')}"))
            show_stderr(job)
    ids = " ".join(map(str, held[:_SHOWN_NODES]))
    print(f"The DAG stays queued. Let it go on with 'condor_release {ids}', or remove it: 'condor_rm {cluster}'.")
    return 1


def _report_end(options: Options, session: Session, cluster: int) -> int:
    jobs, past = _jobs(session, [cluster], *_PROGRESS), read_journal(options.file("journal"))
    job = jobs[-1] if jobs else ClassAd()
    if job.integer("JobStatus") == REMOVED:
        print("The DAG was removed.")
        return 1
    if not past.finished:
        print(f"The DAG's own job failed. See {options.out_file}.")
        show_stderr(job)
        return 1
    total, done, failed = (job.integer(name) for name in _PROGRESS[:3])
    if past.stopped and done < total:
        print(harmless(f"{past.stopped.reason}."))
    print(
        f"All {total} node(s) succeeded." if done == total else f"{done} of {total} node(s) succeeded, {failed} failed."
    )
    if past.finished.exit_code and past.began and past.began.rescue_number:
        print(f"Run it again, and it goes on from {rescue.rescue_file(options, past.began.rescue_number)}.")
    return int(bool(past.finished.exit_code))
