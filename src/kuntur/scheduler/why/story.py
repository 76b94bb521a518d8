"""What befell a job that is not simply waiting for a slot."""

from kuntur.classad import ClassAd
from kuntur.job_terms import COMPLETED, HELD, REMOVED, SUSPENDED, TRANSFERRING_OUTPUT
from kuntur.queue import timeline
from kuntur.queue.codes import SPOOLING_INPUT
from kuntur.scheduler.why.answer import Answer
from kuntur.scheduler.why.placed import why_there

STATUS_NAMES = ("unknown", "idle", "running", "removed", "completed", "held", "transferring output", "suspended")


def what_befell(job: ClassAd, id: str) -> Answer:
    status = job.integer("JobStatus")
    if status == HELD:
        code, subcode = job.integer("HoldReasonCode"), job.integer("HoldReasonSubCode")
        lines = [job.string("HoldReason") or "No reason was given.", f"The hold code is {code}, subcode {subcode}."]
        remedy = f"Mend the cause, then run condor_release {id}."
        if code == SPOOLING_INPUT:
            remedy = "condor_submit releases it once its input is sent. If that was stopped, remove it and submit anew."
        return Answer("held", lines, remedy, {"code": code, "subcode": subcode})
    if status == REMOVED:
        return Answer("removed", [job.string("RemoveReason") or "No reason was given."])
    lines, facts = why_there(job)
    if status == COMPLETED:
        return Answer(
            "completed",
            [f"It {timeline.ending(job)}, on {job.string('LastRemoteHost') or 'its access point'}."],
            "",
            facts,
        )
    doing = {SUSPENDED: "is suspended", TRANSFERRING_OUTPUT: "is sending its output"}.get(status, "runs")
    return Answer("running", [f"It {doing} on {job.string('RemoteHost') or 'its access point'}.", *lines], "", facts)
