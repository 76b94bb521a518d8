"""What stands between one job and one slot."""

from dataclasses import dataclass
from functools import lru_cache

from kuntur.classad import ClassAd, Expr, conjuncts, is_true, parse, unparse
from kuntur.classad.nodes import Reference, walk
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.gangs import is_eligible
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import State
from kuntur.scheduler.why.answer import figure, listed, quoted
from kuntur.slots.machine import Slot

_MOST_CLAUSES = 200
_DEEPEST_NAME = 4
_UNITS = {"memory": " MB", "disk": " KB", "totalmemory": " MB", "totaldisk": " KB"}

_conjuncts = lru_cache(maxsize=256)(conjuncts)


@dataclass(frozen=True, slots=True)
class Obstacle:
    kind: str
    """requirements, size, start, constraint, dedicated or closed."""
    subject: str
    """The clause, the resource or the reason."""


def clauses_of(ad: ClassAd, name: str = "Requirements", depth: int = 0) -> list[Expr]:
    """A clause that only names another attribute, as START does, gives way to that attribute's clauses."""
    value = ad.get(name)
    if not isinstance(value, Expr):
        return [parse("undefined" if value is None else unparse(value))]
    found = []
    for clause in _conjuncts(value):
        node = clause.node
        is_name = isinstance(node, Reference) and node.scope != "target" and depth < _DEEPEST_NAME
        if isinstance(node, Reference) and is_name and (node.key == "start" or isinstance(ad.get(node.key), Expr)):
            found += clauses_of(ad, node.key, depth + 1)
        else:
            found.append(clause)
        if len(found) > _MOST_CLAUSES:
            return [value]
    return found


def holds(clause: Expr, my: ClassAd, target: ClassAd, budget: Budget, now: float) -> bool:
    return is_true(budget.evaluate(clause, my, target, now) or False)


def obstacle_between(state: State, shape: Shape, slot: Slot, budget: Budget, now: float) -> Obstacle | None:
    job, ad = shape.ad, slot.ad
    budget.left -= 20
    for kind, my, target in (("requirements", job, ad), ("start", ad, job)):
        if not is_true(budget.evaluate(my.get("Requirements"), my, target, now) or False):
            if kind == "start" and "ClosedReason" in ad:
                return Obstacle("closed", ad.string("ClosedReason"))
            clauses = clauses_of(my)
            return Obstacle(kind, str(next((c for c in clauses if not holds(c, my, target, budget, now)), clauses[0])))
    if slot.propose(job, now) is None:
        return Obstacle("size", _scarce_resource(job, slot, now))
    if not state.placer.agree(job, ad, budget, now):
        return Obstacle("constraint", str(state.policy.slot_constraint))
    if job.get("JobUniverse") == PARALLEL_UNIVERSE and not is_eligible(state, shape, slot):
        return Obstacle("dedicated", "")
    return Obstacle("closed", ad.string("ClosedReason")) if "ClosedReason" in ad else None


def request(job: ClassAd, resource: str, slot: Slot, now: float) -> float:
    return job.number(f"Request{resource}", 0, slot.ad, now)


def _scarce_resource(job: ClassAd, slot: Slot, now: float) -> str:
    short = [name for name, free in slot.free.items() if request(job, name, slot, now) > free]
    choosy = [name for name in slot.spec.units if f"Require{name}" in job]
    return next(iter([*short, *choosy, *(name for name in ("Memory", "Disk") if slot.free.get(name) == 0)]), "Cpus")


def amount(name: str, number: float) -> str:
    return figure(number) + _UNITS.get(name.lower().removeprefix("target."), "")


def values_read(clause: Expr, job: ClassAd, slot: Slot, now: float, *, is_the_jobs: bool) -> str:
    """As in `On slot1@a, Cpus is 4 and Site is undefined. For the job, Size is 8.`"""
    my, target = (job, slot.ad) if is_the_jobs else (slot.ad, job)
    of_slot: dict[str, str] = {}
    of_job: dict[str, str] = {}
    for node in walk(clause.node):
        if isinstance(node, Reference):
            is_mine = node.scope == "my" or (node.scope != "target" and node.key in my)
            ad, other = (my, target) if is_mine else (target, my)
            value = quoted(unparse(ad.evaluate(node.key, other, now)))
            (of_job if ad is job else of_slot)[node.key] = f"{node.name} is {value}"
    sides = ((f"On {slot.name}", of_slot), ("For the job", of_job))
    return " ".join(f"{whose}, {listed(list(told.values()), 4)}." for whose, told in sides if told)
