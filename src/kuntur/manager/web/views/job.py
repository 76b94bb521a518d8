"""One job: why it is as it is, its story, its memory and output, and its nodes if it has any."""

import asyncio

from kuntur.classad import ClassAd
from kuntur.manager.callers import has_charge_of
from kuntur.manager.finding import find_job
from kuntur.manager.web.views.graph import drawing_of
from kuntur.manager.web.views.rows import ATTRIBUTES, Row, row_of
from kuntur.manager.web.views.visit import Facts, Visit
from kuntur.protocol.dashboard import DAG_OUTLINE, DAG_PROGRESS, PeekAtOutput
from kuntur.protocol.message import Refusal
from kuntur.protocol.sharing import ExplainJob

_DETAILS = ["Args", "Arguments", "Iwd", "AcctGroup", "NumJobStarts", "DAGManJobId", "AllRemoteHosts", "Out", "Err"]
_OUTPUT_SECONDS = 5


async def detail(visit: Visit) -> Facts:
    cluster, proc = [*visit.numbers("id"), 0, 0][:2]
    wire, _ = await find_job(visit.viewer.ask, (cluster, proc), [*ATTRIBUTES, *_DETAILS, DAG_OUTLINE, DAG_PROGRESS])
    ad = ClassAd.from_wire(wire)
    row, queued = row_of(ad), visit.manager.pool.queue.find(cluster, proc)
    has_charge = queued and has_charge_of(visit.manager, visit.viewer.caller, queued.cluster)
    node = [*visit.numbers("node"), 0][0]
    facts: Facts = {
        "job": row,
        "command": f"{ad.string('Cmd')} {ad.string('Arguments') or ad.string('Args')}",
        "folder": ad.string("Iwd"),
        "group": ad.string("AcctGroup"),
        "starts": ad.integer("NumJobStarts"),
        "dag_job": ad.integer("DAGManJobId"),
        "drawing": drawing_of(ad),
        "nodes": [slot for slot in ad.string("AllRemoteHosts").split(",") if slot],
        "node": node,
        "may_act": has_charge and not visit.viewer.refusal("WRITE"),
        "why": await visit.viewer.ask(ExplainJob(cluster, proc)),
    }
    streams, problem = await _output(visit, row, ad, node) if row.is_active and not facts["drawing"] else ({}, "")
    return facts | {"streams": streams, "output_problem": problem}


async def _output(visit: Visit, row: Row, ad: ClassAd, node: int) -> tuple[dict[str, str], str]:
    """The end of each stream that the job keeps, or why they cannot be shown."""
    try:
        tails = await asyncio.wait_for(visit.viewer.ask(PeekAtOutput(row.cluster, row.proc, node)), _OUTPUT_SECONDS)
    except Refusal as refusal:
        return {}, str(refusal)
    except TimeoutError:
        return {}, "The job's worker is slow to answer."
    kept = zip(("Standard output", "Standard error"), ("Out", "Err"), tails.files, strict=False)
    streams = {
        title: tail.problem or tail.data.decode(errors="replace")
        for title, attribute, tail in kept
        if ad.string(attribute) not in ("", "/dev/null")
    }
    return streams, "" if streams else "Its submit file names no output and no error file."
