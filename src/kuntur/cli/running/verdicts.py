"""Which jobs failed, and why."""

import os
import signal
import time
from collections import Counter
from collections.abc import Iterator

from kuntur.classad import ClassAd, is_true
from kuntur.cli.terminal import harmless
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.job_terms import COMPLETED, HELD, NODE_MARK, REMOVED
from kuntur.protocol.jobs import QueryHistory, QueryJobs, whole_clusters
from kuntur.queue.codes import SUBMITTED_ON_HOLD, USER_REQUEST

ENDING_ATTRIBUTES = [
    *("ClusterId", "ProcId", "JobStatus", "ExitCode", "ExitBySignal", "ExitSignal", "JobSuccessExitCode"),
    *("HoldReason", "RemoveReason", "NumJobStarts", "Iwd", "Err", "TransferOutputRemaps", "JobMaterializeDate"),
]
_SHOWN_JOBS = 10
_SHOWN_LINES = 8
_TAIL_BYTES = 2048
_DAY = 86400


def may_be_released(config: Config, session: Session, clusters: list[int]) -> bool:
    """Whether a policy will release one of the held jobs within a day, as it stands."""
    system = config.for_subsystem("SCHEDD").expression("SYSTEM_PERIODIC_RELEASE")
    now = time.time()
    for wire in session.ads(QueryJobs(whole_clusters(clusters))):
        job = ClassAd.from_wire(wire)
        if job.integer("JobStatus") not in (HELD, COMPLETED, REMOVED):
            return True
        if job.integer("JobStatus") == HELD and job.integer("HoldReasonCode") not in (USER_REQUEST, SUBMITTED_ON_HOLD):
            for when in (now, now + _DAY):
                if job.boolean("PeriodicRelease", now=when) or (system and is_true(system.evaluate(job, now=when))):
                    return True
    return False


def report(session: Session, counts: dict[int, int]) -> bool:
    """Print the summary. Returns whether every job succeeded."""
    total, failures, known = sum(counts.values()), [], 0
    is_late = False
    for job in _jobs(session, list(counts)):
        known += 1
        is_late |= "JobMaterializeDate" in job
        if fault := _fault(job):
            failures.append((job.integer("ClusterId"), job.integer("ProcId"), fault, job))
    failures.sort(key=lambda failure: failure[:2])
    for cluster, proc, fault, job in failures[:_SHOWN_JOBS]:
        print(harmless(f"Job {cluster}.{proc} {fault}"))
        show_stderr(job)
    for fault, count in Counter(failure[2] for failure in failures[_SHOWN_JOBS:]).most_common(_SHOWN_JOBS):
        print(harmless(f"{count} more {fault}"))
    if known < total and (is_late or session.unmade(whole_clusters(counts))):
        print(f"{total - known} job(s) have not materialised.")
    elif known < total:
        print(f"{total - known} job(s) are no longer in the history, so how they ended is unknown.")
    held = sum(job.integer("JobStatus") == HELD for *_, job in failures)
    if known == total and not failures:
        print(f"All {total} job(s) succeeded.")
        return True
    print(f"{known - len(failures)} of {total} job(s) succeeded, {len(failures) - held} failed, {held} held.")
    if held:
        ids = " ".join(map(str, counts))
        print(f"Held jobs stay queued. Try them again with 'condor_release {ids}', or remove them: 'condor_rm {ids}'.")
    return False


def _jobs(session: Session, clusters: list[int]) -> Iterator[ClassAd]:
    """The queue is read first, so a job that leaves it meanwhile is seen twice and never missed."""
    seen = set()
    for query in (
        QueryJobs(whole_clusters(clusters), ENDING_ATTRIBUTES),
        QueryHistory(whole_clusters(clusters), ENDING_ATTRIBUTES),
    ):
        for job in map(ClassAd.from_wire, session.ads(query)):
            if (key := (job.integer("ClusterId"), job.integer("ProcId"))) not in seen:
                seen.add(key)
                yield job


def _fault(job: ClassAd) -> str:
    status = job.integer("JobStatus")
    if status == HELD:
        return f"is held: {job.string('HoldReason')}"
    if status == REMOVED:
        return f"was removed: {job.string('RemoveReason', 'no reason was given')}"
    if status != COMPLETED:
        return "was released, and has not ended."
    if job.boolean("ExitBySignal"):
        number = job.integer("ExitSignal")
        return f"was killed by signal {number}" + (f" ({signal.strsignal(number)})." if 0 < number < 32 else ".")
    code = job.integer("ExitCode")
    return "" if code == job.integer("JobSuccessExitCode") else f"exited with status {code}."


def show_stderr(job: ClassAd) -> None:
    if not job.integer("NumJobStarts"):
        return
    name = job.string("Err", os.devnull)
    remaps = (remap.partition("=") for remap in job.string("TransferOutputRemaps").split(";"))
    name = next((new.strip() for old, _, new in remaps if old.strip() == name), name)
    name = name.replace(NODE_MARK, "0")  # A parallel job ends as its node 0 does.
    path = os.path.join(job.string("Iwd"), name)
    if name == os.devnull:
        print("  Its standard error was not kept. To keep it, add: error = job.$(Cluster).$(Process).err")
    elif os.path.isfile(path) and os.access(path, os.R_OK) and (size := os.path.getsize(path)):
        with open(path, "rb") as file:
            file.seek(max(size - _TAIL_BYTES, 0))
            lines = file.read(_TAIL_BYTES).decode(errors="replace").rstrip().splitlines()
        print(harmless(f"  The end of {name}:"))
        for line in lines[-_SHOWN_LINES:]:
            print(f"    {harmless(line.expandtabs())}")
