"""Showing and setting users' priorities, and what a simulation needs to know of the pool."""

import heapq
import time

from kuntur.errors import KunturError
from kuntur.manager.manager import Manager, handles
from kuntur.protocol.jobs import AdPage
from kuntur.protocol.message import Caller, Done, Refusal
from kuntur.protocol.sharing import (
    ApplyMultipliers,
    ChangeAccount,
    FactorChanges,
    Machines,
    PreviewMultipliers,
    QueryAccounting,
    QueryMachines,
    QueryResources,
    ResetUsage,
    Resources,
)
from kuntur.scheduler import administration

_MACHINES_IN_A_PAGE = 100


@handles(QueryAccounting)
async def query_accounting(manager: Manager, caller: Caller, request: QueryAccounting) -> AdPage:
    return AdPage(administration.accounting_ads(manager.pool.scheduler.state, request.rolls_up, time.time()))


@handles(QueryResources)
async def query_resources(manager: Manager, caller: Caller, request: QueryResources) -> Resources:
    return Resources(administration.resources_of(manager.pool.scheduler.state, request.name))


@handles(QueryMachines)
async def query_machines(manager: Manager, caller: Caller, request: QueryMachines) -> Machines:
    machines = manager.pool.scheduler.machines
    names = heapq.nsmallest(_MACHINES_IN_A_PAGE, (name for name in machines if name > request.after))
    return Machines({name: [slot.spec for slot in machines[name].slots.values()] for name in names})


@handles(ChangeAccount)
async def change_account(manager: Manager, caller: Caller, request: ChangeAccount) -> Done:
    scheduler = manager.pool.scheduler
    try:
        administration.change(scheduler.state, request.name, request.setting, request.value, time.time())
    except KunturError as error:
        raise Refusal(str(error)) from None
    scheduler.priorities_changed()
    if request.setting != "factor":
        return Done()
    return Done([_comparison(request.value, scheduler.state.policy.default_factor)])


def _comparison(factor: float, default: float) -> str:
    if factor == default:
        return f"That is the default factor, {default:g}."
    how = f"{default / factor:.4g} times better" if factor < default else f"{factor / default:.4g} times worse"
    return f"A factor of {factor:g} is {how} than the default of {default:g} (DEFAULT_PRIO_FACTOR)."


@handles(ResetUsage)
async def reset_usage(manager: Manager, caller: Caller, request: ResetUsage) -> Done:
    state = manager.pool.scheduler.state
    for name in [name for name in state.accountant.accounts if "@" in name]:
        administration.change(state, name, "reset", 0, time.time())
    return Done()


@handles(PreviewMultipliers)
@handles(ApplyMultipliers)
async def apply_multipliers(manager: Manager, caller: Caller, request: ApplyMultipliers) -> FactorChanges:
    scheduler, domain = manager.pool.scheduler, manager.daemon.config.string("UID_DOMAIN")
    state, is_dry_run = scheduler.state, isinstance(request, PreviewMultipliers)
    multipliers: dict[str, float] = {}
    for name, multiplier in request.multipliers.items():
        whole = name if "@" in name or name.lower() in state.accountant.groups.by_name else f"{name}@{domain}"
        if multipliers.setdefault(whole, multiplier) != multiplier:
            raise Refusal(f"{whole} is named twice, with and without the domain. Keep one line.")
    try:
        changes = administration.apply_multipliers(state, multipliers, request.prunes, is_dry_run, time.time())
    except KunturError as error:
        raise Refusal(str(error)) from None
    if changes and not is_dry_run:
        scheduler.priorities_changed()
    return FactorChanges(state.policy.default_factor, changes)
