"""The attributes that say how to change a job once it is evicted."""

from __future__ import annotations

from itertools import pairwise

from kuntur.classad import ClassAd, parse, unparse
from kuntur.classad.wire import from_wire
from kuntur.submit import values
from kuntur.submit.job import Job

_LINE_END = "\x1e"
_OUTGROWN = {"RequestMemory": 102, "RequestDisk": 104}


def growing_request(job: Job, command: str, attribute: str, unit: int, later: str) -> None:
    """`later` is what follows the first amount of the request."""
    if later:
        change = _by_list(job, command, attribute, unit, later)
    elif listed := job.text("retry_request_memory"):
        change = _by_list(job, "retry_request_memory", attribute, unit, listed)
    elif step := job.text("retry_request_memory_increase"):
        change = _by_step(job, attribute, unit, step)
    else:
        change = _by_list(job, "retry_request_memory_max", attribute, unit, job.text("retry_request_memory_max") or "")
    when = f"(VacateReasonCode==21 || VacateReasonCode == 34) && VacateReasonSubCode == {_OUTGROWN[attribute]}"
    job.set(f"TransformBody_{attribute}", f"REQUIREMENTS {when}{_LINE_END}{change}")
    job.set("TransformOnEvict", " ".join(dict.fromkeys([*job.string("TransformOnEvict").split(), attribute])))


def _amounts(job: Job, command: str, unit: int, text: str) -> list[str]:
    """Sizes, of which the last may be an expression."""
    parts = text.split(",")
    sizes = []
    for part in parts:
        if (amount := values.size(part, unit)) is None:
            break
        sizes.append(amount)
    if any(smaller >= larger for smaller, larger in pairwise(sizes)):
        raise job.bad_value(command, "does not rise.", "List the amounts from the smallest to the largest.")
    rest = ",".join(parts[len(sizes) :]).strip()
    return [*map(str, sizes), *([unparse(from_wire(job.expression(rest, command)))] if rest else [])]


def _by_list(job: Job, command: str, attribute: str, unit: int, text: str) -> str:
    amounts = _amounts(job, command, unit, text)
    if len(amounts) == 1:
        return f"{'SET' if amounts[0].isdigit() else 'EVALSET'} {attribute} {amounts[0]}"
    listed, index = f"Retry{attribute}", f"Retry{attribute}Index"
    job.set_expression(listed, f"{{{','.join(amounts)}}}", command)
    advance = f"EVALSET {index} MIN({{size({listed})-1, ({index}?:0)+1}})"
    return f"EVALSET {attribute} {listed}[{index}?:0]{_LINE_END}{advance}"


def _by_step(job: Job, attribute: str, unit: int, step: str) -> str:
    command = "retry_request_memory_increase"
    amount = values.size(step, unit)
    following = step if amount is None else f"{attribute} + {amount}"
    next_value = job.expression(following, command)
    if attribute.lower() not in following.lower() or (amount is not None and amount <= 0):
        raise job.bad_value(command, "does not raise the request.", f"Write a size, or an expression of {attribute}.")
    if most := _amounts(job, "retry_request_memory_max", unit, job.text("retry_request_memory_max") or ""):
        job.set_expression(f"Max{attribute}", most[-1], "retry_request_memory_max")
        job.set(f"Next{attribute}", next_value)
        return f"EVALSET {attribute} MIN({{Next{attribute}, Max{attribute}}})"
    ad = ClassAd({attribute: from_wire(job.get(attribute) or 0), "Next": parse(following)})
    return f"SET {attribute} {int(ad.number('Next'))}"


def own_checks(job: Job) -> None:
    bodies = {tag: job.text(f"transform_body_{tag}") for tag in values.words(job.text("on_evict_checks") or "")}
    for tag, body in bodies.items():
        if body:
            lines = (line for line in map(str.strip, body.splitlines()) if line and not line.startswith("#"))
            job.set(f"TransformBody_{tag}", _LINE_END.join(lines))
    if bodies:
        job.set("TransformOnEvict", " ".join(tag for tag, body in bodies.items() if body))
