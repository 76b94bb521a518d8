"""Accounting groups: a tree of quotas, and who may borrow what others leave."""

from __future__ import annotations

import math

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.scheduler.policy import factor_knob
from kuntur.slots.amounts import without_drift

NO_GROUP = "<none>"
_SLACK = 1e-6

Standing = tuple[tuple[bool, float, float], ...]


class Group:
    def __init__(self, name: str, parent: Group | None) -> None:
        self.name = name
        self.parent = parent
        self.children: list[Group] = []
        self.lineage: list[Group] = [*(parent.lineage if parent else []), self]
        """From the root down."""
        self.configured = 0.0
        self.is_dynamic = False
        self.accepts_surplus = parent is None
        self.regroups = False
        self.factor: float | None = None
        self.quota = 0.0
        """With its subgroups', as is `usage`."""
        self.own_quota = 0.0
        self.usage = 0.0
        self.own_usage = 0.0
        self.price = 0.0
        """The load at which one of its users last won a slot."""

    def charge(self, weight: float) -> None:
        self.own_usage = without_drift(self.own_usage + weight)
        for group in self.lineage:
            group.usage = without_drift(group.usage + weight)

    def tightest(self) -> Group | None:
        """The group, this one or one above, whose quota leaves the least room."""
        capped = [group for group in self.lineage if not group.accepts_surplus]
        return min(capped, key=lambda group: group.quota - group.usage, default=None)

    def room_in_quota(self) -> float:
        group = self.tightest()
        return math.inf if group is None else group.quota - group.usage + _SLACK

    def room(self) -> float:
        return math.inf if self.parent is None or self.regroups else self.room_in_quota()


class Groups:
    def __init__(self, config: Config) -> None:
        self.root = Group(NO_GROUP, None)
        self.by_name: dict[str, Group] = {}
        """In lower case, each parent before its children."""
        self._allows_oversubscription = config.boolean("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION")
        self._sort = config.expression("GROUP_SORT_EXPR")
        for name in sorted(config.words("GROUP_NAMES"), key=str.lower):
            if name.lower() not in self.by_name:
                self._add(name, config)

    def _add(self, name: str, config: Config) -> None:
        above = name.rpartition(".")[0]
        if above and above.lower() not in self.by_name:
            raise config.mistake("GROUP_NAMES", f"The group {name} has no parent.", f"Add {above} to GROUP_NAMES.")
        parent = self.by_name[above.lower()] if above else self.root
        group = self.by_name[name.lower()] = Group(name, parent)
        parent.children.append(group)
        group.is_dynamic = config.get(f"GROUP_QUOTA_{name}") is None
        knob = f"GROUP_QUOTA_DYNAMIC_{name}" if group.is_dynamic else f"GROUP_QUOTA_{name}"
        group.configured = config.number(knob, 0.0)
        if group.configured < 0 or (group.is_dynamic and group.configured > 1):
            remedy = "Give a fraction from 0 to 1." if group.is_dynamic else "Give 0 or more."
            raise config.mistake(knob, f"{group.configured:g} cannot be the quota of {name}.", remedy)
        group.accepts_surplus = config.boolean(f"GROUP_ACCEPT_SURPLUS_{name}", config.boolean("GROUP_ACCEPT_SURPLUS"))
        group.regroups = config.boolean(f"GROUP_AUTOREGROUP_{name}", config.boolean("GROUP_AUTOREGROUP"))
        if config.get(f"GROUP_PRIO_FACTOR_{name}"):
            group.factor = factor_knob(config, f"GROUP_PRIO_FACTOR_{name}")

    def of(self, submitter: str) -> Group:
        """The deepest group that begins the name, as physics.lab1 does physics.lab1.ana@example.org."""
        name = (submitter.rpartition("@")[0] or submitter).lower()
        while name and name not in self.by_name:
            name = name.rpartition(".")[0]
        return self.by_name.get(name, self.root)

    def share_out(self, pool_weight: float) -> None:
        if self.root.quota == pool_weight:
            return
        self.root.quota = pool_weight
        for group in (self.root, *self.by_name.values()):
            fixed = sum(child.configured for child in group.children if not child.is_dynamic)
            fractions = sum(child.configured for child in group.children if child.is_dynamic)
            granted = fixed if self._allows_oversubscription and group.quota else min(fixed, group.quota)
            for child in group.children:
                if child.is_dynamic:
                    child.quota = child.configured / max(1.0, fractions) * max(0.0, group.quota - granted)
                else:
                    child.quota = child.configured * granted / (fixed or 1)
            group.own_quota = max(0.0, group.quota - sum(child.quota for child in group.children))

    def standing(self, group: Group, extra: float = 0.0) -> Standing:
        """Lowest first, were its usage higher by `extra`.

        Groups are compared level by level from the top, so what a group leaves goes to its siblings before others.
        """
        if not self.by_name:
            return ()
        if group.regroups and group.room_in_quota() < 1:
            group = self.root
        steps = [self._step(each.name, each.usage + extra, each.quota) for each in group.lineage[1:]]
        return (*steps, self._step(group.name, group.own_usage + extra, group.own_quota))

    def _step(self, name: str, usage: float, quota: float) -> tuple[bool, float, float]:
        if usage + 0.5 > quota:
            return True, (usage + 0.5) / quota if quota else math.inf, usage
        if self._sort:
            facts = {"GroupQuota": quota, "GroupResourcesAllocated": quota, "GroupResourcesInUse": usage}
            ad = ClassAd({"AccountingGroup": name, "Order": self._sort, **facts})
            return False, ad.number("Order", math.inf, now=0), usage
        return False, math.inf if name == NO_GROUP else usage / quota, -quota
