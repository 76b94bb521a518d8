"""Everything that the scheduler knows, shared by the parts that decide and the parts that explain."""

from collections import defaultdict
from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any

from kuntur.classad import ClassAd, Expr, reads
from kuntur.config import Config
from kuntur.scheduler.accounts import Accountant
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.groups import Groups
from kuntur.scheduler.inventory import Berth, Inventory
from kuntur.scheduler.ledger import Ledger
from kuntur.scheduler.limits import Draws, Limits, parse_draws
from kuntur.scheduler.placement import Placer
from kuntur.scheduler.policy import Policy
from kuntur.scheduler.refusals import Refusals
from kuntur.scheduler.reservations import Reservations
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.standby import Standby
from kuntur.scheduler.waiting import Waiting
from kuntur.slots.claim import Claim

RUNNING_LIMIT = "MAX_JOBS_RUNNING"


@dataclass(slots=True)
class Offer:
    berth: Berth
    claim: Claim
    weight: float
    limits: str
    draws: Draws


class State:
    def __init__(self, config: Config, records: MutableMapping[str, Any]) -> None:
        self.policy = Policy(config)
        self.inventory = Inventory(self.policy.uses_weights)
        self.accountant = Accountant(self.policy, Groups(config), records)
        self.limits = Limits(config)
        self.ledger = Ledger(self.inventory, self.accountant, self.limits)
        self.standby = Standby(self.accountant)
        self.waiting = Waiting(self.inventory, self.accountant, self.policy, self.standby.jobs_arrived)
        self.placer = Placer(self.inventory, self.policy)
        self.reservations = Reservations(self.ledger, self.policy)
        self.refusals = Refusals()
        self.epoch = 0
        """Counts the events after which a job that fits, but was kept back, should be tried again."""

    def reconfigure(self, config: Config, now: float) -> None:
        """A config with a mistake changes nothing."""
        policy, groups = Policy(config), Groups(config)
        self.limits.reconfigure(config)
        self.policy = policy
        self.accountant.reconfigure(policy, groups, now)
        self.inventory.set_uses_weights(policy.uses_weights, now)
        for name in self.inventory.machines:
            self.ledger.reoccupy(name, now)
        self.start_over()

    def start_over(self) -> None:
        """Forget every shape, class, rank and reservation."""
        self.standby.cancel_all()
        self.waiting.start_over(self.policy)
        self.placer = Placer(self.inventory, self.policy)
        self.reservations = Reservations(self.ledger, self.policy)
        self.inventory.forget_departed()
        self.inventory.vocabulary.forget_decisions()

    def exhausted_limit(self, shape: Shape, now: float, jobs: int = 1) -> str | None:
        """The concurrency limit, or RUNNING_LIMIT, that has no room for that many of its jobs, on whichever slot."""
        if not self.ledger.has_room(shape.access_point, jobs * (shape.size if shape.parts else 1)):
            return RUNNING_LIMIT
        if shape.parts:
            draws = [(name, amount * part.nodes) for part in shape.parts for name, amount in part.draws]
        elif isinstance(text := shape.ad.get("ConcurrencyLimits"), str):
            draws = list(parse_draws(text))
        else:
            return None
        totals: dict[str, float] = defaultdict(float)
        for name, amount in draws:
            totals[name] += jobs * amount
        return self.limits.exhausted(tuple(totals.items()))

    def offer(self, shape: Shape, berth: Berth, budget: Budget, now: float) -> Offer | None:
        """What a job would get of a slot that fits it, unless a ceiling, a quota or a limit keeps it back."""
        if self.refusals.bars(shape, berth):
            return None
        if shape.requests is None:
            shape.requests = _with_requests_settled(shape.ad, self.inventory.vocabulary.resources, now)
        claim = berth.slot.propose(shape.requests, now)
        if claim is None or self.reservations.barring(shape, berth, berth.slot.free, claim, now):
            return None
        weight = self.inventory.weigh(berth, claim.resources, now)
        if weight > shape.account.room():
            return None
        limits = budget.evaluate(shape.ad.get("ConcurrencyLimits"), shape.ad, berth.slot.ad, now)
        if not isinstance(limits, str):
            return Offer(berth, claim, weight, "", ())
        draws = parse_draws(limits)
        return None if self.limits.exhausted(draws) else Offer(berth, claim, weight, limits, draws)


def _with_requests_settled(job: ClassAd, resources: set[str], now: float) -> ClassAd:
    settled = job.copy()
    for name in (f"request{resource}" for resource in resources):
        if isinstance(job.get(name), Expr):
            read = reads(job, [name])
            if not (read.target or read.clock or read.random or read.opaque):
                settled[name] = job.evaluate(name, now=now)
    return settled
