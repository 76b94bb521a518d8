"""A job set against every slot of the pool, each as if nothing ran in it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from kuntur.classad import UNDEFINED, ClassAd, Expr, parse, unparse
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.index import Comparison, comparison_in
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.prospects import emptied
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import State
from kuntur.scheduler.why.answer import Answer, Inquiry, counted, listed, quoted
from kuntur.scheduler.why.obstacles import (
    Obstacle,
    amount,
    clauses_of,
    holds,
    obstacle_between,
    request,
    values_read,
)
from kuntur.scheduler.why.units import resource_chosen_by, units_on_offer

_RUNTIMES = {"TARGET.HasContainer": "Apptainer", "TARGET.HasDocker": "Docker or Podman"}


@dataclass(slots=True)
class Survey:
    shape: Shape
    clauses: list[Expr]
    met: list[int]
    """How many slots meet each clause."""
    suitable: list[Berth] = field(default_factory=list)
    barred: dict[Obstacle, list[Berth]] = field(default_factory=lambda: defaultdict(list))

    @property
    def slots(self) -> int:
        return len(self.suitable) + sum(map(len, self.barred.values()))

    def facts(self) -> dict[str, object]:
        kinds: Counter[str] = Counter()
        for obstacle, berths in self.barred.items():
            kinds[obstacle.kind] += len(berths)
        return {
            "requirements": unparse(self.shape.ad.get("Requirements") or False),
            "clauses": [{"clause": str(c), "slots": met} for c, met in zip(self.clauses, self.met, strict=True)],
            "slots": self.slots,
            "slots_suitable": len(self.suitable),
            "slots_barred_by": dict(kinds),
        }


def survey(state: State, shape: Shape, budget: Budget, now: float) -> Inquiry[Survey]:
    clauses = clauses_of(shape.ad)
    found = Survey(shape, clauses, [0] * len(clauses))
    for berth in state.inventory.all():
        slot = emptied(berth, now)
        for index, clause in enumerate(clauses):
            found.met[index] += holds(clause, shape.ad, slot.ad, budget, now)
            yield
        obstacle = obstacle_between(state, shape, slot, budget, now)
        (found.suitable if obstacle is None else found.barred[obstacle]).append(berth)
    return found


def why_nowhere(found: Survey, budget: Budget, now: float) -> Inquiry[Answer]:
    """For a job that no slot suits. It is told of the slots that come nearest to taking it."""
    job, slots = found.shape.ad, counted(found.slots, "slot")
    texts = [str(clause) for clause in found.clauses]
    of_slots = [obstacle for obstacle in found.barred if obstacle.kind != "requirements"]
    if of_slots:
        obstacle = max(of_slots, key=lambda each: (each.kind != "size", len(found.barred[each])))
        return _why_refused(job, obstacle, found.barred[obstacle], now)
    if 0 in found.met:
        clause = found.clauses[found.met.index(0)]
        berths = [berth for some in found.barred.values() for berth in some]
        line = f"No slot meets the requirement {quoted(clause)}; the pool has {slots}."
    else:
        obstacle = max(found.barred, key=lambda each: texts.index(each.subject))
        clause, berths = found.clauses[texts.index(obstacle.subject)], found.barred[obstacle]
        line = f"No slot meets {quoted(clause)} together with the requirements before it, though some meet each."
    offer, remedy = yield from _nearest(clause, job, berths, budget, now)
    return Answer("requirements", [line, *filter(None, [offer])], remedy, {"clause": str(clause)})


def _nearest(clause: Expr, job: ClassAd, berths: list[Berth], budget: Budget, now: float) -> Inquiry[tuple[str, str]]:
    """What the slots have in place of what the clause wants, and what to do about it."""
    if resource := resource_chosen_by(clause):
        return (yield from units_on_offer(resource, job, berths, now))
    remedy = "Correct or drop that clause, in the submit file or with condor_qedit."
    if runtime := _RUNTIMES.get(str(clause)):
        remedy = f"The job's image adds that clause. Ask the administrator for a worker with {runtime}."
    comparison = comparison_in(clause, job)
    if comparison is None:
        slot = emptied(berths[0], now)
        if "HasFileTransferPluginMethods" in str(clause) and "WantTransferPluginMethods" in job:
            remedy = "Check the schemes of its URLs. A job can bring its own plugin, with transfer_plugins."
        return clause.limit_passed(job, slot.ad, now) or values_read(clause, job, slot, now, is_the_jobs=True), remedy
    numbers: dict[float, str] = {}
    others: Counter[str] = Counter()
    for berth in berths:
        value = budget.evaluate(comparison.offered, job, emptied(berth, now).ad, now)
        if isinstance(value, int | float) and not isinstance(value, bool):
            numbers.setdefault(value, berth.slot.name)
        elif value is not None and value is not UNDEFINED:
            others[quoted(unparse(value))] += 1
        yield
    wanted, name = comparison.wanted.evaluate(job, None, now), str(comparison.offered).removeprefix("TARGET.")
    if numbers and isinstance(wanted, int | float):
        best = min(numbers, key=lambda number: abs(number - wanted))
        line = f"The job asks for {amount(name, wanted)}. The nearest {name} on offer is {amount(name, best)}"
        return f"{line}, on {numbers[best]}.", _smaller_request(comparison, best) or remedy
    if not numbers and not others:
        return f"No slot has {name} at all.", _smaller_request(comparison, 0) or f"Check the spelling of {name}."
    offered = [*(text for text, _ in others.most_common()), *(amount(name, number) for number in numbers)]
    return f"The job asks for {quoted(unparse(wanted))}. The values of {name} on offer are {listed(offered)}.", remedy


def _smaller_request(comparison: Comparison, most: float) -> str:
    name = str(comparison.wanted).removeprefix("MY.")
    if not (name.isidentifier() and name.lower().startswith("request") and comparison.operator == ">="):
        return ""
    return _lower(name[len("request") :], most)


def _lower(resource: str, most: float) -> str:
    command = f"request_{resource.lower()}"
    if not most:
        return f"Drop {command}, or ask for a machine that has {resource}."
    return f"Lower {command} to {amount(resource, most)} or less; condor_qedit can set Request{resource}."


def _why_refused(job: ClassAd, obstacle: Obstacle, berths: list[Berth], now: float) -> Answer:
    slots, slot, subject = counted(len(berths), "slot"), emptied(berths[0], now), obstacle.subject
    suits = f"The job would take {slots}"
    if obstacle.kind == "size":
        slot = emptied(max(berths, key=lambda berth: berth.slot.spec.resources.get(subject, 0)), now)
        wanted, most = request(job, subject, slot, now), slot.free.get(subject, 0)
        if wanted <= most:
            line = f"{suits}, but none has enough {subject} that meet {quoted(job.get(f'Require{subject}'))}."
            return Answer("size", [line], f"Loosen require_{subject.lower()}.", {"resource": subject})
        line = f"The job asks for {amount(subject, wanted)} of {subject}. The most on offer is {amount(subject, most)}"
        return Answer("size", [f"{line}, on {slot.name}."], _lower(subject, most), {"resource": subject})
    if obstacle.kind == "start":
        lines = [f"{suits}, but START refuses it there, by the clause {quoted(subject)}."]
        if values := values_read(parse(subject), job, slot, now, is_the_jobs=False):
            lines.append(values)
        remedy = "Give the job what that clause asks for, or ask the administrator, who sets START."
        return Answer("start", lines, remedy, {"clause": subject})
    line = {
        "constraint": f"NEGOTIATOR_SLOT_CONSTRAINT leaves those out: {quoted(subject)}.",
        "dedicated": "their DedicatedScheduler or ParallelSchedulingGroup rules out this parallel job.",
        "closed": f"{slot.name} is closed: {subject}",
    }[obstacle.kind]
    return Answer(obstacle.kind, [f"{suits}, but {line}"], "Ask the administrator.")
