"""A look at a running job's output, for a caller who is not on its access point."""

from kuntur.manager.callers import has_charge_of
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.dashboard import PeekAtOutput
from kuntur.protocol.files import Tails
from kuntur.protocol.message import Caller, Refusal


@handles(PeekAtOutput)
async def peek_at_output(manager: Manager, caller: Caller, request: PeekAtOutput) -> Tails:
    name, job = f"{request.cluster}.{request.proc}", manager.pool.queue.find(request.cluster, request.proc)
    if job is None:
        raise Refusal(f"Job {name} is not in the queue.", "not_found")
    cluster = job.cluster
    if not has_charge_of(manager, caller, cluster):
        raise Refusal(f"Job {name} belongs to {cluster.owner}, and you are {caller.user}.", "denied")
    link = manager.post.links.get(cluster.access_point)
    if link is None:
        raise Refusal(f"{cluster.access_point}, where job {name} was submitted, is out of reach.", "unavailable")
    # The access point can vouch for the job's owner, but perhaps not for an administrator from elsewhere.
    return await link.ask(request, Caller(cluster.owner, cluster.access_point))
