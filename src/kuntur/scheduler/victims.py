"""Which running jobs a waiting one may evict, and the fewest and cheapest of them that make room."""

import math
from collections import Counter
from dataclasses import dataclass

from kuntur.classad import UNDEFINED, ClassAd, Value, is_true
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.ledger import Booking
from kuntur.scheduler.prospects import Resources, add_to, free_in, shortfall
from kuntur.scheduler.ranking import as_rank
from kuntur.scheduler.shapes import Shape
from kuntur.scheduler.state import State
from kuntur.slots.terms import retirement_seconds

_MARGIN = 0.04
"""In slots, on each side. Without it, two users of nearly equal priority would trade the odd slot back and forth."""


@dataclass(slots=True)
class Victim:
    booking: Booking
    is_outranked: bool
    """By the machine's RANK. Otherwise it yields to a better priority."""
    cheapness: float
    fellows: list[Booking]
    """All that end with it, itself included."""
    ad: ClassAd

    @property
    def weight(self) -> float:
        return sum(booking.weight for booking in self.fellows)


class Judge:
    """Weighs running jobs against the jobs of one submitter."""

    def __init__(self, state: State, account: Account, share: float) -> None:
        self.retirement_ends = math.inf
        """The first time at which a job that it spared has had its retirement time."""
        self._state = state
        self._account = account
        self._share = share

    def is_fair(self, weight: float, loser: Account, lost: float) -> bool:
        """Whether the submitter, with `weight` more, is still within its share and no better off than `loser`."""
        account, standing = self._account, self._state.accountant.standing
        gained = self._state.reservations.weight_of(account) + weight / 2 + _MARGIN
        lost += loser.leaving + _MARGIN
        if loser is account or loser.usage - lost < loser.record.floor:
            return False
        if loser.group is not account.group:
            return standing(account, gained - 0.5) < standing(loser, -lost - 0.5)
        if account.usage + gained < account.record.floor:
            return True
        return (
            account.priority < loser.priority
            and account.usage + gained <= self._share
            and (account.usage + gained) * account.priority < (loser.usage - lost) * loser.priority
        )

    def candidates(self, shape: Shape, berth: Berth, weight: float, budget: Budget, now: float) -> list[Victim]:
        state = self._state
        job = ClassAd(self._facts("Submitter", self._account), shape.ad)
        has_rank = "rank" in state.inventory.vocabulary.expressions
        found = []
        for booking in state.ledger.on(berth):
            budget.left -= 3
            if booking.is_leaving or booking.began_at is None:
                continue
            fellows = booking.gang or [booking]
            lost = sum(fellow.weight for fellow in fellows) / 2
            is_fair = state.policy.preemption is not None and self.is_fair(weight, booking.account, lost)
            if is_fair or has_rank:
                budget.left -= 50
                ad = self._claimed_ad(berth, booking, now)
                gain = as_rank(budget.evaluate(ad.get("Rank"), ad, job, now)) - self._current_rank(ad, booking, now)
                is_allowed = gain > 0 or (
                    gain == 0 and is_fair and is_true(budget.evaluate(state.policy.preemption, ad, job, now) or False)
                )
                if is_allowed and self._has_retired(ad, booking, now):
                    cheapness = as_rank(budget.evaluate(state.policy.preemption_rank, ad, job, now))
                    found.append(Victim(booking, gain > 0, cheapness, fellows, ad))
        return found

    def choose(
        self, candidates: list[Victim], berth: Berth, need: Resources, weight: float, chosen: list[Victim]
    ) -> list[Victim] | None:
        """Those of `candidates` that make room for `need`, beside those `chosen` on other slots."""
        free = self._unpromised(berth)
        victims: list[Victim] = []
        left = list(candidates)
        while missing := shortfall(need, free):
            lost: Counter[Account] = Counter()
            for victim in (*chosen, *victims):
                lost[victim.booking.account] += math.ceil(victim.booking.weight)
            left = [victim for victim in left if self._may_add(victim, weight, lost) and _covers(victim, missing)]
            if not left:
                return None
            best = max(left, key=lambda v: (_covers(v, missing) / len(v.fellows), v.is_outranked, v.cheapness))
            left.remove(best)
            victims.append(best)
            add_to(free, best.booking.matches[0].claim.resources)
        for victim in victims[:-1]:
            resources = victim.booking.matches[0].claim.resources
            if not shortfall(need, {name: amount - resources.get(name, 0) for name, amount in free.items()}):
                add_to(free, resources, -1)
                victims.remove(victim)
        return victims

    def _may_add(self, victim: Victim, weight: float, lost: Counter[Account]) -> bool:
        loser = victim.booking.account
        return victim.is_outranked or self.is_fair(weight, loser, lost[loser] + victim.weight / 2)

    def _unpromised(self, berth: Berth) -> Resources:
        """What is free or on its way to being so, less what is reserved."""
        free = dict(free_in(berth.slot))
        for booking in self._state.ledger.on(berth):
            if booking.is_leaving:
                add_to(free, booking.matches[0].claim.resources)
        for reservation in self._state.reservations.on_berth.get(berth, ()):
            if reservation.kind == "preemption":
                add_to(free, reservation.needs[berth], -1)
        return free

    def _claimed_ad(self, berth: Berth, booking: Booking, now: float) -> ClassAd:
        ad = berth.machine.claim_ad(booking.matches[0].claim, now)
        ad.update(self._facts("Remote", booking.account))
        ad["NiceUser"] = booking.account.is_nice
        ad["TotalJobRunTime"] = int(now - (booking.began_at or now))
        return ad

    def _facts(self, side: str, account: Account) -> dict[str, Value]:
        group = account.group
        facts: dict[str, Value] = {"UserPrio": account.priority, "UserResourcesInUse": account.usage}
        facts |= {"Group": group.name if group.parent else UNDEFINED, "NegotiatingGroup": group.name}
        facts |= {"GroupQuota": group.quota, "GroupResourcesInUse": group.usage, "Autoregroup": group.regroups}
        return {side + name: value for name, value in facts.items()}

    @staticmethod
    def _current_rank(ad: ClassAd, booking: Booking, now: float) -> float:
        return as_rank(ad.evaluate("Rank", booking.matches[0].job.ad, now))

    def _has_retired(self, ad: ClassAd, booking: Booking, now: float) -> bool:
        if self._state.policy.preempts_early:
            return True
        ends = (booking.began_at or now) + retirement_seconds(ad, booking.matches[0].job.ad, now)
        if ends > now:
            self.retirement_ends = min(self.retirement_ends, ends)
        return ends <= now


def _covers(victim: Victim, missing: Resources) -> float:
    resources = victim.booking.matches[0].claim.resources
    return sum(min(1.0, resources.get(name, 0) / amount) for name, amount in missing.items())
