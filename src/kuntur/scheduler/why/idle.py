"""Why a job waits."""

from kuntur.classad import reads
from kuntur.queue.job import Job
from kuntur.scheduler.accounts import Account
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.gangs import Layout, capacity
from kuntur.scheduler.inventory import Berth
from kuntur.scheduler.limits import parse_draws
from kuntur.scheduler.prospects import Site, claim_in, emptied, prospect
from kuntur.scheduler.shapes import Shape, order_of
from kuntur.scheduler.state import RUNNING_LIMIT, State
from kuntur.scheduler.why.answer import Answer, Inquiry, counted, figure, listed, quoted, span
from kuntur.scheduler.why.obstacles import obstacle_between
from kuntur.scheduler.why.survey import Survey, survey, why_nowhere

_WARNING_UNITS = 10_000
_OPEN_SLOTS_TRIED = 200


def why_idle(state: State, job: Job, budget: Budget, now: float) -> Inquiry[Answer]:
    if not state.inventory.berths:
        return Answer("no_machines", ["No machine has joined the pool."], "Start a worker; condor_status lists them.")
    shape = state.waiting.shape_of(job, budget, now)
    surveys = []
    for kind in [part.shape for part in shape.parts] or [shape]:
        surveys.append(found := (yield from survey(state, kind, budget, now)))
        if not found.suitable:
            answer = yield from why_nowhere(found, budget, now)
            answer.facts |= found.facts()
            return answer
    berths = surveys[0].suitable
    answer = (
        _gang_too_large(state, shape, surveys, budget, now)
        or kept_back(state, shape, berths[0], budget, now)
        or _in_line(state, job, shape, berths, budget, now)
    )
    answer.facts |= surveys[0].facts()
    return answer


def warning_for(state: State, job: Job, now: float) -> str:
    """Empty if some slot could run the job, if that turns on the time, or if one slice of work cannot tell."""
    budget = Budget(_WARNING_UNITS)
    shape = state.waiting.shape_of(job, budget, now)
    if reads(shape.ad, ["Requirements"]).clock:
        return ""
    for berth in state.inventory.all() if not shape.parts else ():
        if budget.left <= 0 or prospect(state.placer, shape, berth, budget, now):
            return ""
    budget.left = _WARNING_UNITS
    inquiry = why_idle(state, job, budget, now)
    try:
        while budget.left > 0:
            next(inquiry)
    except StopIteration as done:
        answer: Answer = done.value
        # START often turns on the hour or on the keyboard, so its refusal need not last.
        if answer.cause in ("requirements", "size", "gang_too_large"):
            return " ".join([f"No machine now in the pool could run job {job.id}.", *answer.lines, answer.remedy])
        return ""
    return "" if shape.parts else f"No machine now in the pool could run job {job.id}. Run 'kuntur why {job.id}'."


def _gang_too_large(state: State, gang: Shape, surveys: list[Survey], budget: Budget, now: float) -> Answer | None:
    if not gang.parts:
        return None
    sites = [
        [
            Site(berth, emptied(berth, now), claim)
            for berth in found.suitable
            if (claim := emptied(berth, now).propose(found.shape.ad, now))
        ]
        for found in surveys
    ]
    if Layout(state, gang, budget, now).over(sites):
        return None
    lines = [f"Its {counted(gang.size, 'node')} must start together, and even the empty pool has no room for that."]
    for part, some in zip(gang.parts, sites, strict=True):
        if (room := sum(map(capacity, some))) < part.nodes:
            lines.append(f"The slots that suit it hold {room} of the {part.nodes} nodes of its job {part.index}.")
    if len(lines) == 1 and gang.ad.boolean("WantParallelSchedulingGroups"):
        lines.append("No one ParallelSchedulingGroup holds them all.")
    return Answer("gang_too_large", lines, "Lower machine_count, or what each node requests.")


def kept_back(state: State, shape: Shape, berth: Berth, budget: Budget, now: float) -> Answer | None:
    """By a limit, a ceiling or a quota, from a slot that suits it."""
    account, limits, slot = shape.account, state.limits, emptied(berth, now)
    drawn = budget.evaluate(shape.ad.get("ConcurrencyLimits"), shape.ad, slot.ad, now)
    name = state.exhausted_limit(shape, now) or (limits.exhausted(parse_draws(drawn)) if isinstance(drawn, str) else "")
    used: float
    size: float
    if name == RUNNING_LIMIT:
        used, size = state.ledger.running[shape.access_point], state.ledger.most_running[shape.access_point]
        line = f"The jobs of {shape.access_point} hold {used} slots, and its {name} is {size}."
        remedy = f"Wait for some to end, or have the administrator raise {name}."
        return Answer("limit", [line], remedy, {"limit": name, "in_use": used, "size": size})
    if name:
        used, size = limits.in_use.get(name, 0.0), limits.size(name)
        line = f"The concurrency limit {name} has too little left: {figure(used)} of {figure(size)} are in use."
        remedy = f"Wait for jobs that use it to end, or have the administrator raise {limits.knob(name)}."
        return Answer("limit", [line], remedy, {"limit": name, "in_use": used, "size": size})
    claim = slot.propose(shape.ad, now)
    weight = (shape.size or 1) * (state.inventory.weigh(berth, claim.resources, now) if claim else 1)
    ceiling, group = account.record.ceiling, account.group.tightest()
    if ceiling is not None and account.usage + weight > ceiling:
        line = f"{account.name} has {figure(account.usage)} in use under a ceiling of {figure(ceiling)}"
        remedy = "Wait for your jobs to end, or have the administrator run condor_userprio -setceiling."
        return Answer("ceiling", [f"{line}, and the job needs {figure(weight)}."], remedy, {"ceiling": ceiling})
    if group and weight > account.group.room():
        line = f"The group {group.name} has {figure(group.usage)} in use of a quota of {figure(group.quota)}"
        remedy = f"Wait, or have the administrator raise the quota or set GROUP_ACCEPT_SURPLUS_{group.name}."
        facts = {"group": group.name, "quota": group.quota, "in_use": group.usage}
        return Answer("quota", [f"{line}, and the job needs {figure(weight)}."], remedy, facts)
    return None


def withheld(state: State, shape: Shape, berth: Berth, budget: Budget, now: float) -> Answer | None:
    """Why an open slot that has room for the job does not take it."""
    claim = claim_in(state.placer, shape, berth.slot, budget, now)
    if claim is None:
        return None
    if reason := state.refusals.bars(shape, berth):
        return Answer("declined", [f"{berth.slot.name} turned it down, and will be asked again: {reason}"])
    if held := state.reservations.barring(shape, berth, berth.slot.free, claim, now):
        first = held.shape.first().id if held.shape.count else "a job"
        line = f"What is free on {berth.slot.name} is reserved for {first} of {held.shape.account.name}."
        left = state.reservations.expected_start(held, now) - now
        remedy = f"A job with an allowed_execute_duration under {span(left)} may use it meanwhile." if left > 1 else ""
        return Answer("reserved_for_another", [line], remedy, {"reserved_for": first})
    return None


def _in_line(state: State, job: Job, shape: Shape, berths: list[Berth], budget: Budget, now: float) -> Answer:
    account = shape.account
    if (held := state.reservations.of_shape.get(shape)) and shape.count and shape.first().cluster is job.cluster:
        names = listed([berth.slot.name for berth in held[0].needs])
        wait = "jobs there are being evicted" if held[0].kind == "preemption" else "it waits for jobs there to end"
        if shape.parts or shape.first() is job:
            return Answer("reserved", [f"Its turn has come. {names} is reserved for it, and {wait}."])
    open_berths = [berth for berth in berths if berth.is_open][:_OPEN_SLOTS_TRIED]
    for berth in open_berths:
        if answer := withheld(state, shape, berth, budget, now):
            return answer
    lines = [f"{counted(len(berths), 'slot')} could run it, but none has room for it now."]
    if shape.parts:
        lines = [f"Its {counted(shape.size, 'node')} must start together, and there is no room for them all now."]
    elif open_berths and (obstacle := obstacle_between(state, shape, open_berths[0].slot, budget, now)):
        lines.append(f"What is left of {open_berths[0].slot.name} fails on {quoted(obstacle.subject)}.")
    elif open_berths:
        return Answer("starting", [f"It fits {open_berths[0].slot.name}, and is about to be considered."])
    turn = state.accountant.turn
    ahead = sorted((other for other in state.waiting.lanes if turn(other) < turn(account)), key=turn)
    lines.append(_standing(account, ahead))
    if earlier := _own_jobs_before(state, job, account):
        lines.append(f"About {counted(earlier, 'job')} of yours come first, by JobPrio and then by id.")
    remedy = "Wait; a smaller request fits sooner" + (", and condor_prio reorders your own jobs." if earlier else ".")
    facts = {"submitter": account.name, "priority": account.priority, "users_ahead": [each.name for each in ahead]}
    return Answer("busy", lines, remedy, facts)


def _standing(account: Account, ahead: list[Account]) -> str:
    def told(each: Account) -> str:
        return f"{each.name} (priority {each.priority:.0f}, {figure(each.usage)} in use)"

    if not ahead:
        return f"{told(account)} is first in line for the next slot."
    return f"Ahead of {told(account)} in the line: {listed([told(each) for each in ahead])}."


def _own_jobs_before(state: State, job: Job, account: Account) -> int:
    order = order_of(job)
    shapes = [shape for lane in state.waiting.lanes.get(account, {}).values() for shape in lane.shapes.values()]
    return sum(shape.count_before(order) for shape in shapes)
