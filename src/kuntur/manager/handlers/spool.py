"""Tickets that let a user put files into a job's spool, or take them out."""

import hmac
import os
import time

from kuntur.manager.callers import has_charge_of, not_theirs, queued_job
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.access import Grant
from kuntur.protocol.message import Caller, Refusal
from kuntur.protocol.spool import CheckSpoolTicket, RequestSpoolPass, SpoolPass
from kuntur.queue.job import Job

# A ticket is checked again at the end of an upload, which may be long.
_TICKET_SECONDS = 12 * 3600
_KEY = os.urandom(32)


@handles(RequestSpoolPass)
async def request_spool_pass(manager: Manager, caller: Caller, request: RequestSpoolPass) -> SpoolPass:
    job = _spooled_job(manager, request.cluster, request.proc)
    if not has_charge_of(manager, caller, job.cluster):
        raise not_theirs(job, caller)
    claim = f"{job.cluster.id}.{job.proc}.{int(time.time()) + _TICKET_SECONDS}"
    files_at = manager.pool.access_points[job.cluster.access_point].files_at
    return SpoolPass(files_at, manager.authority.keys.authority, f"{claim} {_seal(claim)}")


@handles(CheckSpoolTicket)
async def check_spool_ticket(manager: Manager, caller: Caller, request: CheckSpoolTicket) -> Grant:
    claim, _, seal = request.ticket.partition(" ")
    is_ours = hmac.compare_digest(seal.encode(), _seal(claim).encode())
    cluster, proc, expiry = map(int, claim.split(".")) if is_ours else (0, 0, 0)
    if expiry < time.time():
        raise Refusal("This ticket for the spool is not good, or no longer is.", "unavailable")
    job = _spooled_job(manager, cluster, proc)
    if job.cluster.access_point != caller.access_point:
        raise Refusal(f"The files of job {job.id} are at {job.cluster.access_point}.", "denied")
    return Grant(job.ad.to_wire())


def _spooled_job(manager: Manager, cluster: int, proc: int) -> Job:
    job = queued_job(manager, cluster, proc)
    if "StageInStart" not in job.ad:
        raise Refusal(f"Job {job.id} was not submitted with -spool, so its files are in its own folder.", "not_found")
    return job


def _seal(claim: str) -> str:
    return hmac.new(_KEY, claim.encode(), "sha256").hexdigest()
