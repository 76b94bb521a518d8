"""Working out what the policy reads of a job, once for all jobs whose expressions are the same."""

from kuntur.classad import ClassAd, Expr
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.policy import Policy
from kuntur.scheduler.shapes import Outline
from kuntur.scheduler.vocabulary import Vocabulary

_OF_EVERY_JOB = ("requirements", "accountinggroup", "niceuser", "concurrencylimits", "jobuniverse")
_OF_EVERY_SLOT = ("requirements", "partitionableslot", "slotweight")
_OF_A_GANG = ("minhosts", "scheduler", "wantparallelschedulinggroups")
_RECENT_KEPT = 8


class Outlines:
    def __init__(self, vocabulary: Vocabulary, policy: Policy) -> None:
        self._vocabulary = vocabulary
        self._policy = policy
        self._recent: list[tuple[list[object], Outline]] = []

    def of(self, job: ClassAd, budget: Budget) -> Outline:
        for structure, outline in self._recent:
            if outline.names and structure == _structure(job, outline.names):
                return outline
        budget.left -= 150
        outline = self._trace(job)
        if outline.names:
            self._recent = [(_structure(job, outline.names), outline), *self._recent[:_RECENT_KEPT]]
        return outline

    def _trace(self, job: ClassAd) -> Outline:
        vocabulary, policy = self._vocabulary, self._policy
        resources = sorted(vocabulary.resources)
        requests = [f"{verb}{name}" for name in resources for verb in ("request", "require")]
        of_slot: list[Expr | str | None] = [*_OF_EVERY_SLOT, policy.slot_constraint, *resources]
        if job.get("JobUniverse") == PARALLEL_UNIVERSE:
            of_slot += ["dedicatedscheduler", "parallelschedulinggroup"]
        for name in resources:
            if f"require{name}" in job:
                of_slot += ["name", f"available{name}"]
        fit = vocabulary.trace(job, [*_OF_EVERY_JOB, *requests], of_slot)
        ranks = vocabulary.trace(job, ["rank"], [policy.pre_rank, policy.post_rank])
        for_room: list[Expr | str | None] = ["rank", policy.preemption, policy.preemption_rank]
        for_room += [f"modifyrequest{name}" for name in resources]
        rest = vocabulary.trace(job, [*_OF_A_GANG, *filter(None, [policy.declared_duration])], for_room)
        names = fit.of_job | ranks.of_job | rest.of_job
        slot_names = fit.of_slot | {"name"} if fit.random else fit.of_slot
        return Outline(
            None if fit.opaque or ranks.opaque or rest.opaque else tuple(sorted(names)),
            None if fit.opaque else tuple(sorted(slot_names)),
            fit.clock or fit.random,
            ranks,
        )


def _structure(job: ClassAd, names: tuple[str, ...]) -> list[object]:
    """All that decides where references lead: which attributes exist, and those that may hold references."""
    values = [job.get(name) for name in names]
    kinds = [value if isinstance(value, Expr | ClassAd | list) else value is None for value in values]
    return [job.get("JobUniverse"), *kinds]
