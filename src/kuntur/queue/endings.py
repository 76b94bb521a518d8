"""What becomes of a job when its run has ended: it is complete, or held, or waits to run again."""

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.eventlog import event
from kuntur.job_terms import COMPLETED, IDLE
from kuntur.queue import policy, runs, steering, timeline
from kuntur.queue.attributes import check_values
from kuntur.queue.job import Attempt, Job
from kuntur.queue.rules import SiteRules
from kuntur.queue.state import Queue
from kuntur.queue.transform import Transform, edits_of
from kuntur.slots.outcome import Outcome

_MOST_TRANSFORMS = 10


def conclude(queue: Queue, job: Job, attempt: Attempt, outcome: Outcome, rules: SiteRules, now: float) -> None:
    if outcome.kind == "exited":
        _exited(queue, job, attempt, outcome, now)
        return
    runs.evict(queue, job, attempt, outcome, now)
    ad = queue.set_status(job, IDLE, now)
    if not _adjusted_to_retry(queue, job, rules, now) and outcome.kind == "failed":
        steering.hold(queue, job, outcome.reason, outcome.code, outcome.subcode, now)
    else:
        timeline.note(ad, now, f"Evicted from {attempt.slot_name}: {outcome.reason}")


def _exited(queue: Queue, job: Job, attempt: Attempt, outcome: Outcome, now: float) -> None:
    fields = runs.close(queue, job, attempt, outcome)
    ad = queue.edit(job)
    ad["NumJobCompletions"] = ad.integer("NumJobCompletions") + 1
    verdict, reason = policy.on_exit(job.cluster, ad, now)
    if verdict:
        queue.set_status(job, IDLE, now)
        steering.hold(queue, job, verdict.reason, verdict.code, verdict.subcode, now)
    elif reason:
        queue.set_status(job, IDLE, now)
        timeline.note(ad, now, f"It {timeline.ending(ad)} on {attempt.slot_name}, and was queued again: {reason}")
        queue.log(job, event.EVICTED, outcome.at, fields | {"Reason": reason})
    else:
        queue.set_status(job, COMPLETED, now)
        ad["CompletionDate"] = int(outcome.at)
        queue.log(job, event.TERMINATED, outcome.at, fields)


def _adjusted_to_retry(queue: Queue, job: Job, rules: SiteRules, now: float) -> bool:
    """Apply the first of the job's own on-evict transforms that changes it, as `retry_request_memory` has one."""
    ad = queue.edit(job)
    for name in ad.string("TransformOnEvict").replace(",", " ").split()[:_MOST_TRANSFORMS]:
        body = ad.string(f"TransformBody_{name}").replace("\x1e", "\n")
        try:
            # With an empty config, a user's text reads nothing of the site's.
            edits = edits_of(
                Transform(name, body, Config.from_text(""), f"TransformBody_{name}", 0, plain=True), ad, now
            )
            check_values(edits)
            rules.check_edit(job, edits, False, now)
        except KunturError as error:
            timeline.note(ad, now, f"The on-evict check {name} was not applied: {error}")
            continue
        if edits:
            steering.edit(queue, job, edits, f"The on-evict check {name}", now)
            return True
    return False
