"""What condor_userprio and `kuntur priorities` see and change."""

import math
from typing import Literal

from kuntur.classad.wire import WireAd
from kuntur.errors import KunturError
from kuntur.scheduler.accounts import BEST_PRIORITY, Account
from kuntur.scheduler.groups import Group
from kuntur.scheduler.state import State

Setting = Literal["priority", "factor", "floor", "ceiling", "usage", "begin", "last", "reset", "delete"]

_LEAST = {"factor": 1, "ceiling": -1}
_LAST_IN_ORDER = 3.4028235e38
_SHAPES_COUNTED = 1000


def full_name(state: State, name: str) -> str:
    """A group's name as the config spells it; a user's must have a domain."""
    if group := state.accountant.groups.by_name.get(name.lower()):
        return group.name
    user, _, domain = name.rpartition("@")
    if not (user and domain and name.isprintable()):
        raise KunturError(f"{name!r} is neither a group in GROUP_NAMES nor a user. Write a user as NAME@DOMAIN.")
    return name


def change(state: State, name: str, setting: Setting, value: float, now: float) -> None:
    accountant, name = state.accountant, full_name(state, name)
    if not _LEAST.get(setting, 0) <= value < 1e100:
        raise KunturError(f"The {setting} cannot be {value:g}. Give {_LEAST.get(setting, 0)} or more.")
    if "@" not in name and setting in ("floor", "ceiling", "priority"):
        raise KunturError(f"{name} is a group, and only a user has a {setting}. A group has a quota in the config.")
    if setting in ("reset", "delete") and name not in accountant.accounts and "@" in name:
        raise KunturError(f"There is no record of {name}. 'condor_userprio -allusers' lists them all.")
    account = accountant.named(name, now)
    accountant.advance(account, now)
    if setting == "delete":
        accountant.forget(account)
        return
    _set(account, setting, value, now)
    accountant.store(account)
    if setting == "factor":
        accountant.refresh_factors()


def _set(account: Account, setting: Setting, value: float, now: float) -> None:
    record = account.record
    match setting:
        case "priority":
            record.real_priority = max(BEST_PRIORITY, value)
        case "factor":
            record.factor = value
        case "floor":
            record.floor = value
        case "ceiling":
            record.ceiling = None if value < 0 else value
        case "usage":
            record.accumulated = record.job_seconds = value
        case "begin":
            record.first_used_at = value
        case "last":
            record.last_used_at = value
        case "reset":
            record.accumulated, record.job_seconds, record.first_used_at = 0.0, 0.0, now


def apply_multipliers(
    state: State, multipliers: dict[str, float], prunes: bool, is_dry_run: bool, now: float
) -> list[tuple[str, float | None, float | None]]:
    """Set all the factors or none. Returns each that differs: the name, and the set factor before and after."""
    accountant, default = state.accountant, state.policy.default_factor
    wanted: dict[str, float | None] = {name: None for name in accountant.accounts if prunes}
    for name, multiplier in multipliers.items():
        if not 1 <= multiplier * default < 1e100:
            raise KunturError(f"{multiplier:g} times {default:g} cannot be the factor of {name}: the least is 1.")
        wanted[full_name(state, name)] = multiplier * default
    present = {name: account.record.factor for name, account in accountant.accounts.items()}
    changes = [(name, present.get(name), factor) for name, factor in wanted.items() if present.get(name) != factor]
    for name, _, factor in changes if not is_dry_run else ():
        account = accountant.named(name, now)
        account.record.factor = factor
        accountant.store(account)
    accountant.refresh_factors()
    return changes


def accounting_ads(state: State, rolls_up: bool, now: float) -> list[WireAd]:
    """The groups, breadth first, and then the users. With `rolls_up`, a group's sums include its subgroups'."""
    accountant = state.accountant
    accountant.groups.share_out(state.inventory.total_weight)
    users = [account for name, account in sorted(accountant.accounts.items()) if "@" in name]
    members: dict[Group, list[Account]] = {}
    for account in users:
        accountant.advance(account, now)
        for group in account.group.lineage if rolls_up else [account.group]:
            members.setdefault(group, []).append(account)
    groups = [accountant.groups.root]
    for group in groups:
        groups += group.children
    ads = [_group_ad(state, group, members.get(group, []), now) for group in groups]
    return ads + [_user_ad(account, now) for account in users]


def _usage(accounts: list[Account], now: float) -> WireAd:
    records = [account.record for account in accounts]
    return {
        "MyType": "Accounting",
        "LastUpdate": int(now),
        "ResourcesUsed": sum(account.running for account in accounts),
        "WeightedResourcesUsed": float(sum(account.usage for account in accounts)),
        "AccumulatedUsage": float(sum(record.job_seconds for record in records)),
        "WeightedAccumulatedUsage": float(sum(record.accumulated for record in records)),
        "BeginUsageTime": int(min((record.first_used_at for record in records if record.first_used_at), default=0)),
        "LastUsageTime": int(max((record.last_used_at for record in records), default=0)),
    }


def _user_ad(account: Account, now: float) -> WireAd:
    record = account.record
    return _usage([account], now) | {
        "Name": account.name,
        "IsAccountingGroup": False,
        "AccountingGroup": account.group.name,
        "Priority": account.priority,
        "PriorityFactor": account.factor,
        "PriorityFactorIsSet": record.factor is not None,
        "Ceiling": -1 if record.ceiling is None else int(record.ceiling),
        "Floor": int(record.floor),
    }


def _group_ad(state: State, group: Group, members: list[Account], now: float) -> WireAd:
    factor = state.accountant.factor_of_group(group) or state.policy.default_factor
    order = min([step[1] for step in state.accountant.groups.standing(group)[-2:-1]], default=math.inf)
    waiting = [shape for account in members for shape in state.waiting.shapes_of(account, _SHAPES_COUNTED)]
    requested = sum(shape.count * (shape.size or 1) * shape.ad.number("RequestCpus", 1, now=now) for shape in waiting)
    return _usage(members, now) | {
        "Name": group.name,
        "IsAccountingGroup": True,
        "AccountingGroup": group.name,
        "Priority": factor * max(BEST_PRIORITY, sum(each.record.real_priority - BEST_PRIORITY for each in members)),
        "PriorityFactor": factor,
        "ConfigQuota": group.configured,
        "EffectiveQuota": group.own_quota,
        "SubtreeQuota": group.quota,
        "GroupSortKey": min(order, _LAST_IN_ORDER) if group.parent else _LAST_IN_ORDER,
        "GroupAutoRegroup": group.regroups,
        "SurplusPolicy": "regroup" if group.regroups else "byquota" if group.accepts_surplus and group.parent else "no",
        "Requested": float(requested + sum(account.usage for account in members)),
    }


def resources_of(state: State, name: str) -> list[tuple[str, float]]:
    """The slots that a user or a group has, each with the time since when."""
    found = []
    for machine_name, booked in state.ledger.bookings.items():
        machine = state.inventory.machines.get(machine_name)
        for booking in booked.values():
            if name in (booking.account.name, booking.account.group.name):
                slot = machine.slot_name(booking.matches[0].claim) if machine else machine_name
                found.append((slot, booking.began_at or booking.made_at))
    return sorted(found)
