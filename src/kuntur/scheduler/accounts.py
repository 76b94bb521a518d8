"""Each submitter's usage and priority, and their place in the line for the next slot."""

from __future__ import annotations

import math
from collections.abc import MutableMapping
from typing import Any

import msgspec

from kuntur.classad import ClassAd
from kuntur.errors import KunturError
from kuntur.queue.job import Cluster
from kuntur.scheduler.groups import Group, Groups, Standing
from kuntur.scheduler.policy import Policy
from kuntur.slots.amounts import without_drift

BEST_PRIORITY = 0.5

_LONGEST_NAME = 255
"""An account's name is a key in the store, and PostgreSQL refuses a long one."""
_RECORD_VERSION = 1
_SAVE_SECONDS = 5.0
_UNUSED_KEPT = 1000
_MOST_ROUNDING = 0.45
_ROUNDING_SECONDS = 2.0
_MOST_ROUNDING_STEP = 0.02
"""Where slots free seldom, the rounding moves a little at each event instead of swinging from end to end."""
_BEHIND_EVERY_GROUP = ((True, math.inf, math.inf),)

Turn = tuple[bool, Standing, float, float, str]


class Record(msgspec.Struct):
    """What outlives a restart."""

    version: int
    updated_at: float
    real_priority: float = BEST_PRIORITY
    factor: float | None = None
    """Only if an administrator set it."""
    floor: float = 0.0
    ceiling: float | None = None
    accumulated: float = 0.0
    """Weighted seconds."""
    job_seconds: float = 0.0
    first_used_at: float = 0.0
    last_used_at: float = 0.0


class Account:
    def __init__(self, name: str, record: Record, group: Group) -> None:
        self.name = name
        self.record = record
        self.group = group
        self.access_point = ""
        """That of its latest job."""
        self.factor = 1.0
        self.is_nice = False
        self.usage = 0.0
        self.leaving = 0.0
        """The part of its usage that is being evicted."""
        self.running = 0
        self.idle = 0
        self.rounding = 0.0
        """Slots are whole and shares are not. This carries the difference, so that it evens out over time."""

    @property
    def priority(self) -> float:
        return self.record.real_priority * self.factor

    def load(self, extra: float = 0.5) -> float:
        """Giving each slot to the lowest load makes usage inverse to priority, rounded to the nearest slot."""
        return (self.usage + extra + self.rounding) * self.record.real_priority * self.factor

    def room(self) -> float:
        """How much more weight its ceiling and its group's quota allow."""
        ceiling = self.record.ceiling
        room = self.group.room()
        return room if ceiling is None else min(room, ceiling - self.usage)


class Accountant:
    def __init__(self, policy: Policy, groups: Groups, records: MutableMapping[str, Any]) -> None:
        self.accounts: dict[str, Account] = {}
        self.groups = groups
        self.next_save = math.inf
        self._policy = policy
        self._records = records
        self._unsaved: dict[Account, None] = {}
        self._next_tidying = _UNUSED_KEPT
        for name, stored in records.items():
            if stored["version"] > _RECORD_VERSION:
                raise KunturError(f"A later version of Kuntur stored the usage of {name}. Upgrade this one.")
            self._open(name, msgspec.convert(stored, Record))

    def reconfigure(self, policy: Policy, groups: Groups, now: float) -> None:
        for account in self.accounts.values():
            self.advance(account, now)
        self._policy, self.groups = policy, groups
        for account in self.accounts.values():
            account.group = groups.of(account.name)
            account.group.charge(account.usage)
        self.refresh_factors()

    def of_job(self, job: ClassAd, cluster: Cluster, now: float) -> Account:
        user, _, domain = cluster.owner.rpartition("@")
        name = job.string("AccountingGroup", now=now)[:_LONGEST_NAME]
        if not name and job.boolean("NiceUser", now=now):
            name = f"{self._policy.nice_group}.{user}"
        account = self.named(f"{name}@{domain}" if name else cluster.owner, now)
        account.access_point = cluster.access_point
        return account

    def named(self, name: str, now: float) -> Account:
        return self.accounts.get(name) or self._open(name, Record(_RECORD_VERSION, now))

    def _open(self, name: str, record: Record) -> Account:
        account = self.accounts[name] = Account(name, record, self.groups.of(name))
        self._refresh_factor(account)
        return account

    def _usual_factor(self, account: Account) -> float:
        """Its factor unless one is set for it."""
        policy = self._policy
        if account.is_nice:
            return policy.nice_factor
        if factor := self.factor_of_group(account.group):
            return factor
        _, at, domain = account.name.rpartition("@")
        is_remote = at and policy.local_domain and domain != policy.local_domain
        return policy.remote_factor if is_remote else policy.default_factor

    def factor_of_group(self, group: Group) -> float | None:
        """One that an administrator set is kept in an account that has the group's name."""
        for each in reversed(group.lineage[1:]):
            account = self.accounts.get(each.name)
            if factor := (account and account.record.factor) or each.factor:
                return factor
        return None

    def refresh_factors(self) -> None:
        for account in self.accounts.values():
            self._refresh_factor(account)

    def _refresh_factor(self, account: Account) -> None:
        account.is_nice = account.name.startswith(f"{self._policy.nice_group}.")
        account.factor = account.record.factor or self._usual_factor(account)

    def advance(self, account: Account, now: float) -> None:
        """Bring its priority up to date. Usage was constant meanwhile, so the result is exact."""
        record, usage = account.record, account.usage
        elapsed = now - record.updated_at
        record.updated_at = now
        if elapsed <= 0:
            return
        kept = 0.5 ** (elapsed / self._policy.half_life)
        record.real_priority = max(BEST_PRIORITY, usage + (record.real_priority - usage) * kept)
        if usage:
            record.accumulated += usage * elapsed
            record.job_seconds += account.running * elapsed
            record.last_used_at = now
        if account.idle and (price := account.group.price):
            step = min(elapsed / _ROUNDING_SECONDS, _MOST_ROUNDING_STEP)
            rounding = account.rounding + (usage - price / account.priority) * step
            account.rounding = max(-_MOST_ROUNDING, min(_MOST_ROUNDING, rounding))
        else:
            account.rounding = 0.0

    def charge(self, account: Account, weight: float, jobs: int, now: float | None) -> None:
        """With no `now`, the charge runs from the last record: that of a job found running after a restart."""
        if now is not None:
            self.advance(account, now)
        account.usage = without_drift(account.usage + weight)
        account.running += jobs
        account.group.charge(weight)
        record = account.record
        record.first_used_at = record.first_used_at or record.updated_at
        record.last_used_at = record.updated_at
        self._unsaved[account] = None
        if self.next_save == math.inf:
            self.next_save = record.updated_at + _SAVE_SECONDS

    def standing(self, account: Account, extra: float) -> Standing:
        """Of its group. A nice user has no claim on any quota."""
        standing = self.groups.standing(account.group, extra)
        return _BEHIND_EVERY_GROUP if standing and account.is_nice else standing

    def turn(self, account: Account, extra: float = 0.0) -> Turn:
        """The lowest is served first. `extra` is usage that it does not have yet."""
        return (
            account.usage + extra >= account.record.floor,
            self.standing(account, extra),
            account.load(extra + 0.5),
            account.priority,
            account.name,
        )

    def store(self, account: Account) -> None:
        self._records[account.name] = msgspec.structs.asdict(account.record)

    def save(self, now: float) -> None:
        for account in self._unsaved:
            self.advance(account, now)
            self.store(account)
        self._unsaved = {account: None for account in self._unsaved if account.usage}
        self.next_save = math.inf

    def tidy(self) -> None:
        """Jobs choose their account's name, so those that never ran and have no job waiting must not pile up."""
        if len(self.accounts) > self._next_tidying:
            self.accounts = {
                name: account
                for name, account in self.accounts.items()
                if account.idle or account.running or account in self._unsaved or name in self._records
            }
            self._next_tidying = 2 * len(self.accounts) + _UNUSED_KEPT

    def forget(self, account: Account) -> None:
        """An account that is in use starts afresh."""
        account.record = Record(_RECORD_VERSION, account.record.updated_at)
        self._records.pop(account.name, None)
        if not (account.running or account.idle):
            del self.accounts[account.name]
            self._unsaved.pop(account, None)
        self.refresh_factors()
