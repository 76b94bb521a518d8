"""A look at a running job's output, for a caller who is not on its access point."""

from kuntur.manager.callers import has_charge_of, not_theirs, queued_job
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.dashboard import PeekAtOutput
from kuntur.protocol.files import Tails
from kuntur.protocol.message import Caller, Refusal


@handles(PeekAtOutput)
async def peek_at_output(manager: Manager, caller: Caller, request: PeekAtOutput) -> Tails:
    job = queued_job(manager, request.cluster, request.proc)
    cluster = job.cluster
    if not has_charge_of(manager, caller, cluster):
        raise not_theirs(job, caller)
    link = manager.post.links.get(cluster.access_point)
    if link is None:
        raise Refusal(f"{cluster.access_point}, where job {job.id} was submitted, is out of reach.", "unavailable")
    # The access point can vouch for the job's owner, but perhaps not for an administrator from elsewhere.
    return await link.ask(request, Caller(cluster.owner, cluster.access_point))
