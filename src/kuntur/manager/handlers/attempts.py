"""What an access point asks about attempts, on behalf of workers and users."""

from kuntur.classad import is_true
from kuntur.job_terms import ACTIVE
from kuntur.manager.callers import has_charge_of, not_theirs, queued_job, ticketed_run
from kuntur.manager.manager import Manager, handles
from kuntur.manager.outpost_links import check_channel, runner_of
from kuntur.protocol.access import CheckTicket, Grant, RequestChannel
from kuntur.protocol.message import Caller, Done, Refusal
from kuntur.protocol.work import DialChannel


@handles(CheckTicket)
async def check_ticket(manager: Manager, caller: Caller, request: CheckTicket) -> Grant:
    run = ticketed_run(manager, request.attempt, request.ticket)
    if run is None or run.job.cluster.access_point != caller.access_point:
        raise Refusal("This attempt no longer counts, so its files are refused.", "denied")
    return Grant(run.job.ad.to_wire() | run.attempt.expanded, run.attempt.node)


@handles(RequestChannel)
async def request_channel(manager: Manager, caller: Caller, request: RequestChannel) -> Done:
    job = queued_job(manager, request.cluster, request.proc)
    # An administrator may read a job's output, but only its owner gets inside it.
    if not (
        caller.user == job.cluster.owner or (request.purpose == "tail" and has_charge_of(manager, caller, job.cluster))
    ):
        raise not_theirs(job, caller)
    if job.cluster.access_point != caller.access_point:
        raise Refusal(f"Job {job.id} is reached only from {job.cluster.access_point}, where it was submitted.")
    allows_ssh = manager.pool.access_points[caller.access_point].rules.allows_ssh
    if request.purpose == "ssh" and allows_ssh is not None and not is_true(allows_ssh.evaluate(job.ad)):
        raise Refusal(
            f"{caller.access_point} lets nobody into job {job.id}: SCHEDD_ENABLE_SSH_TO_JOB is not true.", "denied"
        )
    if job.status not in ACTIVE or not 0 <= request.node < len(job.attempts):
        raise Refusal(f"Job {job.id} is not running.")
    attempt = job.attempts[request.node]
    worker = manager.pool.dispatch.workers.get(attempt.worker)
    if worker is None or worker.instance != attempt.instance:
        problem = f"{runner_of(job, attempt)}, which runs job {job.id}, is out of reach."
        raise Refusal(f"{problem} Try again in a moment.", "unavailable")
    link = manager.workers[attempt.worker]
    if attempt.away:
        await check_channel(link, attempt, request.purpose)
    link.send(DialChannel(attempt.id, request.purpose, request.options, request.secret))
    return Done()
