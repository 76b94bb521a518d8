"""A count of the pool's jobs, machines and shares, taken in slices. It opens no job, so a long queue costs nothing."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from kuntur.job_terms import ACTIVE, COMPLETED, HELD, IDLE, REMOVED
from kuntur.pool.core import Pool
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.groups import Group
from kuntur.scheduler.shares import fair_shares
from kuntur.scheduler.state import State

T = TypeVar("T")

JOB_STATES = {"running": ACTIVE, "idle": (IDLE,), "held": (HELD,), "leaving": (REMOVED, COMPLETED)}
MACHINE_STATES = ("lost", "closed", "refusing", "draining", "full", "partial", "empty")
"""The worst first."""
RESOURCES = ("Cpus", "Memory", "GPUs")

_SLICE_SECONDS = 0.004
_SHAPES_COUNTED = 200


@dataclass(slots=True)
class MachineFacts:
    name: str
    state: str = "empty"
    trouble: str = ""
    jobs: int = 0
    total: dict[str, float] = field(default_factory=lambda: dict.fromkeys(RESOURCES, 0))
    claimed: dict[str, float] = field(default_factory=lambda: dict.fromkeys(RESOURCES, 0))


@dataclass(slots=True)
class Share:
    """Of a submitter or a group, in slot weight, which by default is cores."""

    name: str
    used: float
    entitled: float
    idle_jobs: int


@dataclass(slots=True)
class Census:
    jobs: dict[str, int]
    machines: list[MachineFacts] = field(default_factory=list)
    machines_by_state: Counter[str] = field(default_factory=Counter)
    whole: MachineFacts = field(default_factory=lambda: MachineFacts(""))
    """The sums over all machines."""
    submitters: list[Share] = field(default_factory=list)
    groups: list[Share] = field(default_factory=list)
    """Both have those with the most in use first."""


async def take_census(pool: Pool) -> Census:
    state, counts = pool.scheduler.state, pool.queue.count("*")
    census = Census({name: sum(counts[status] for status in statuses) for name, statuses in JOB_STATES.items()})
    async for name in _in_slices(sorted(state.inventory.machines.keys() | state.ledger.bookings.keys())):
        census.machines.append(machine := await _machine(state, name))
        census.machines_by_state[machine.state] += 1
        for resource in RESOURCES:
            census.whole.total[resource] += machine.total[resource]
            census.whole.claimed[resource] += machine.claimed[resource]
    await _share_out(state, census)
    return census


async def _in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    """The items as they are now. The manager's other work gets its turn between them."""
    due = time.monotonic() + _SLICE_SECONDS
    for item in list(items):
        yield item
        if time.monotonic() > due:
            await asyncio.sleep(0)
            due = time.monotonic() + _SLICE_SECONDS


async def _machine(state: State, name: str) -> MachineFacts:
    machine = state.inventory.machines.get(name)
    if machine is None:
        trouble = "The manager has lost touch with it. Its jobs count until their leases end."
        return MachineFacts(name, "lost", trouble, len(state.ledger.bookings.get(name, ())))
    facts, slots, refusing = MachineFacts(name), list(machine.slots.values()), 0
    async for slot in _in_slices(slots):
        facts.jobs += len(slot.claims)
        refusing += slot.ad.evaluate("Requirements") is False
        for resource in RESOURCES:
            total = slot.spec.resources.get(resource, 0)
            facts.total[resource] += total
            facts.claimed[resource] += total - slot.free.get(resource, 0)
    if reason := state.inventory.closed.get(name):
        facts.state, facts.trouble = "closed", reason
    elif slots and slots[0].ad.boolean("Draining"):
        facts.state, facts.trouble = "draining", f"It is draining: {slots[0].ad.string('DrainReason')}"
    elif slots and refusing == len(slots):
        facts.state, facts.trouble = "refusing", slots[0].ad.string("ClosedReason") or "Its START refuses every job."
    elif facts.jobs:
        is_full = any(facts.claimed[resource] >= facts.total[resource] > 0 for resource in ("Cpus", "Memory"))
        facts.state = "full" if is_full else "partial"
    return facts


async def _share_out(state: State, census: Census) -> None:
    groups, now = state.accountant.groups, time.time()
    groups.share_out(state.inventory.total_weight)
    demands: dict[Group, dict[Account, float]] = defaultdict(dict)
    idle: Counter[Group] = Counter()
    async for account in _in_slices(state.accountant.accounts.values()):
        if account.idle or account.usage:
            demands[account.group][account] = _demand(state, account, now)
            idle.update(dict.fromkeys(account.group.lineage, account.idle))
    async for group, wanted in _in_slices(demands.items()):
        shares = fair_shares(max(group.own_quota, group.own_usage), wanted)
        census.submitters += [Share(each.name, each.usage, share, each.idle) for each, share in shares.items()]
    census.groups = [Share(group.name, group.usage, group.quota, idle[group]) for group in groups.by_name.values()]
    for listed in (census.submitters, census.groups):
        listed.sort(key=lambda share: (-share.used, -share.idle_jobs, share.name))


def _demand(state: State, account: Account, now: float) -> float:
    shapes = state.waiting.shapes_of(account, _SHAPES_COUNTED)
    cores = sum(
        shape.count * (shape.size or 1) * _cores(shape.ad.number("RequestCpus", 1, now=now)) for shape in shapes
    )
    ceiling = account.record.ceiling
    return min(account.usage + max(cores, account.idle), math.inf if ceiling is None else ceiling)


def _cores(requested: float) -> float:
    return requested if 1 < requested < math.inf else 1
