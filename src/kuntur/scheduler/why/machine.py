"""Why a machine, or part of it, stands empty."""

from collections import Counter

from kuntur.scheduler.budget import Budget
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import State
from kuntur.scheduler.why.answer import Answer, Inquiry, counted, figure, listed, quoted
from kuntur.scheduler.why.idle import kept_back, withheld
from kuntur.scheduler.why.obstacles import amount, obstacle_between

_SHAPES_TRIED = 5000
_REASONS_SHOWN = 4


def slots_named(state: State, name: str) -> list[Berth]:
    """By the name of a worker, a host or a slot, in any letter case, with or without the domain."""
    wanted = name.lower()
    found = []
    for berth in state.inventory.all():
        names = [each.lower() for each in (berth.machine.name, berth.slot.name, berth.slot.ad.string("Machine"))]
        if any(each == wanted or each.startswith(f"{wanted}.") for each in names) or names[1].startswith(f"{wanted}@"):
            found.append(berth)
    return found


def why_empty(state: State, berths: list[Berth], budget: Budget, now: float) -> Inquiry[Answer]:
    cores = sum(berth.slot.spec.resources.get("Cpus", 0) for berth in berths)
    free = sum(berth.slot.free.get("Cpus", 0) for berth in berths)
    jobs = sum(len(berth.slot.claims) for berth in berths)
    lines = [f"It runs {counted(jobs, 'job')}, and {figure(free)} of its {counted(cores, 'core')} are free."]
    facts: dict[str, object] = {"jobs": jobs, "cpus": cores, "free_cpus": free}
    if reason := state.inventory.closed.get(berths[0].machine.name):
        remedy = f"Once it is mended, 'condor_drain -cancel {berths[0].machine.name}' opens it at once."
        return Answer("closed", [*lines, f"It is given no jobs: {reason}"], remedy, facts)
    berth = next((berth for berth in berths if berth.is_open), None)
    if berth is None:
        return Answer("full", lines, "", facts)
    left = listed([f"{name} {amount(name, number)}" for name, number in berth.slot.free.items()], 8)
    lines.append(f"{berth.slot.name} is {berth.slot.ad.string('State')}, and has free: {left}.")
    if berth.slot.ad.evaluate("Requirements", None, now) is False:
        start = berth.slot.ad.string("ClosedReason") or f"Its START is {quoted(berth.slot.ad.get('Start'))}."
        drain = berth.slot.ad.boolean("Draining") and f"It is draining: {berth.slot.ad.string('DrainReason')}"
        return Answer("start", [*lines, f"It refuses every job. {drain or start}"], "", facts)
    shapes = [shape for account in state.waiting.lanes for shape in state.waiting.shapes_of(account, _SHAPES_TRIED)]
    if not shapes:
        return Answer("no_jobs", [*lines, "No job is waiting for a slot."], "", facts)
    reasons: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for shape in shapes[:_SHAPES_TRIED]:
        if shape.count:
            reason = _reason(state, shape, berth, budget, now)
            reasons[reason] += shape.count
            examples.setdefault(reason, shape.first().id)
        yield
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        lines.append(f"For {counted(count, 'waiting job')}, such as {examples[reason]}: {reason}")
    facts["reasons"] = [{"reason": text, "jobs": count, "example": examples[text]} for text, count in reasons.items()]
    return Answer("no_match", lines, "Run 'kuntur why JOB' on one of them for more.", facts)


def _reason(state: State, shape: Shape, berth: Berth, budget: Budget, now: float) -> str:
    if obstacle := obstacle_between(state, shape, berth.slot, budget, now):
        if any(berth in held.needs for held in state.reservations.of_shape.get(shape, ())):
            return "The slot is reserved for it, and too little is free yet."
        return {
            "requirements": "The slot does not meet the requirement {}.",
            "start": "START refuses, by the clause {}.",
            "size": "Too little {} is free.",
            "constraint": "NEGOTIATOR_SLOT_CONSTRAINT leaves the slot out: {}.",
            "dedicated": "The slot is not for that parallel job.",
            "closed": "The slot is closed: {}",
        }[obstacle.kind].format(quoted(obstacle.subject))
    if answer := kept_back(state, shape, berth, budget, now) or withheld(state, shape, berth, budget, now):
        return answer.lines[0]
    return "There is no room for all its nodes at once." if shape.parts else "It fits, and is about to be considered."
