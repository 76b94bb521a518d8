"""`condor_submit -spool`: the jobs are queued on hold, and released once their input is at the access point."""

import time
from collections.abc import Iterable
from contextlib import closing

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.client.session import Session
from kuntur.errors import KunturError
from kuntur.job_terms import HELD, LOCAL_UNIVERSE, SCHEDULER_UNIVERSE
from kuntur.protocol.jobs import ActOnJobs, EditJobs, QueryJobs, whole_clusters
from kuntur.queue.codes import SPOOLING_INPUT
from kuntur.transfer.files import SPOOLED_LOGS
from kuntur.transfer.spooling import Spooler

_KEPT_TEN_DAYS = (
    "JobStatus == 4 && (CompletionDate =?= undefined || CompletionDate == 0 || ((time() - CompletionDate) < 864000))",
)

Cluster = tuple[int, WireAd, Iterable[WireAd]]


def submit_spooled(session: Session, clusters: Iterable[Cluster]) -> tuple[dict[int, int], list[str]]:
    """As `Session.submit`. If any input cannot be sent, every job is removed again."""
    counts, warnings = session.submit(map(_held_for_spooling, clusters))
    if not counts:
        return counts, warnings
    # A cluster's id is the pool's, and a caller from elsewhere has no access point to default to.
    jobs = whole_clusters(counts, access_point="*")
    insist = session.connection.insist
    try:
        with closing(Spooler(insist)) as spooler:
            for ad in session.ads(QueryJobs(jobs)):
                spooler.upload(ClassAd.from_wire(ad))
    except (KunturError, KeyboardInterrupt):
        session.call(ActOnJobs("remove", jobs, "Its input could not be spooled."))
        raise
    insist(EditJobs(jobs, {"StageInFinish": int(time.time())}))
    insist(ActOnJobs("release", jobs, "Data files spooled"))
    return counts, warnings


def _held_for_spooling(submitted: Cluster) -> Cluster:
    cluster, shared, procs = submitted
    _check(shared)
    held: WireAd = {
        "JobStatus": HELD,
        "HoldReason": "Spooling input data files",
        "HoldReasonCode": SPOOLING_INPUT,
        "StageInStart": int(time.time()),
        "ShouldTransferFiles": "YES",
        "LeaveJobInQueue": shared.get("LeaveJobInQueue") or _KEPT_TEN_DAYS,
    }
    return cluster, shared | held, (_logged_in_spool(cluster, *numbered, shared) for numbered in enumerate(procs))


def _logged_in_spool(cluster: int, proc: int, own: WireAd, shared: WireAd) -> WireAd:
    _check(own)
    own = own | {"ShouldTransferFiles": "YES"} if "ShouldTransferFiles" in own else own
    log = own.get("UserLog", shared.get("UserLog"))
    if not isinstance(log, str):
        return own
    return own | {"SUBMIT_UserLog": log, "UserLog": f"{SPOOLED_LOGS}{cluster}.{proc}"}


def _check(ad: WireAd) -> None:
    if ad.get("JobStatus") == HELD:
        raise KunturError("-spool and -remote cannot queue a job on hold. Remove `hold`, and use condor_hold after.")
    if ad.get("ShouldTransferFiles") == "NO" or ad.get("JobUniverse") in (LOCAL_UNIVERSE, SCHEDULER_UNIVERSE):
        raise KunturError(
            "-spool and -remote are for jobs that use file transfer: "
            "not with should_transfer_files = NO, nor in the local or scheduler universe."
        )
