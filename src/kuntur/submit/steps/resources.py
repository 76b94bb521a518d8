"""The `request_*` commands."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd, parse, reads, unparse
from kuntur.classad.wire import from_wire
from kuntur.submit import values
from kuntur.submit.commands import BY_SPELLING
from kuntur.submit.job import Job
from kuntur.submit.steps.program import grid_type

_PREFIX = "request_"
NOT_RESOURCES = {
    "request_cpu": "request_cpus",
    "request_gpu": "request_gpus",
    "request_gpu_memory": "gpus_minimum_memory",
    "request_gpus_memory": "gpus_minimum_memory",
}
_GPU_BOUNDS = (
    ("Capability", ">=", "GPUsMinCapability"),
    ("Capability", "<=", "GPUsMaxCapability"),
    ("GlobalMemoryMb", ">=", "GPUsMinMemory"),
    ("MaxSupportedVersion", ">=", "GPUsMinRuntime"),
)


def cpus(job: Job) -> None:
    _request(job, "request_cpus", "RequestCpus")


def disk(job: Job) -> None:
    _request(job, "request_disk", "RequestDisk", values.KB)


def memory(job: Job) -> None:
    if job.universe == "vm" and not job.text("request_memory"):
        job.set_default("RequestMemory", ("MY.JobVMMemory",))
    _request(job, "request_memory", "RequestMemory", values.MB)


def _request(job: Job, command: str, attribute: str, unit: int = 0) -> None:
    own = job.text(command)
    knob = f"JOB_DEFAULT_{attribute.upper()}"
    text = own or (None if job.has(attribute) or grid_type(job) == "batch" else job.config.expression_text(knob))
    if text is None or text.lower() == "undefined":
        return
    first, _, later = text.partition(",")
    amount = values.size(first, unit) if unit else None
    if amount is None:
        if own:
            job.set_expression(attribute, text, command)
        else:
            job.set_from_knob(attribute, knob)
        return
    job.set(attribute, amount)
    if own:
        _demand_unit(job, command, first)
    if later or (unit == values.MB and any(job.text(f"retry_{command}{end}") for end in ("", "_max", "_increase"))):
        from kuntur.submit.steps.eviction import growing_request

        growing_request(job, command, attribute, unit, later)


def _demand_unit(job: Job, command: str, text: str) -> None:
    if not values.has_unit(text) and (rule := job.config.get("SUBMIT_REQUEST_MISSING_UNITS")):
        problem, remedy = f"This pool wants a unit in {command} = {text}.", "Add one of KB, MB, GB and TB."
        if rule.lower() == "error":
            raise job.error(command, problem, remedy)
        job.advise(command, problem, remedy)


def gpus(job: Job) -> None:
    _request(job, "request_gpus", "RequestGPUs")
    if not job.has("RequestGPUs"):
        return
    for command in ("require_gpus", "gpus_minimum_capability", "gpus_maximum_capability"):
        job.copy_expression(command)
    if least := job.text("gpus_minimum_memory"):
        megabytes = values.size(least, values.MB)
        if megabytes is None:
            job.copy_expression("gpus_minimum_memory")
        else:
            _demand_unit(job, "gpus_minimum_memory", least)
            job.set("GPUsMinMemory", megabytes)
    if version := re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,2}))?", job.text("gpus_minimum_runtime") or ""):
        major, minor = int(version[1]), version[2]
        job.set("GPUsMinRuntime", major if minor is None and major > 1000 else major * 1000 + int(minor or 0) * 10)
    else:
        job.copy_expression("gpus_minimum_runtime")


def gpu_constraint(job: Job) -> None:
    """Add the bounds to RequireGPUs, but for properties that it tests already."""
    if not job.has("RequestGPUs"):
        return
    given = job.get("RequireGPUs")
    text = "" if given is None else unparse(from_wire(given))
    tested = reads(ClassAd(), [parse(text)]).own if text else frozenset()
    bounds = [" ".join(bound) for bound in _GPU_BOUNDS if job.has(bound[2]) and bound[0].lower() not in tested]
    if bounds:
        if text:
            bounds.insert(0, f"({text})" if re.search(r"\?|\|\|", values.outline(text)) else text)
        job.set_expression("RequireGPUs", " && ".join(bounds), "require_gpus")


def own_resources(job: Job) -> list[str]:
    """The commands that ask for a resource of the site's own."""
    return [
        name
        for name in job.macros.names()
        if re.fullmatch(r"request_[a-z0-9]\w+", name, re.ASCII)
        and name not in BY_SPELLING
        and name not in NOT_RESOURCES
    ]


def own_resource(command: str, job: Job) -> None:
    text = job.text(command)
    if not text:
        return
    if values.has_unit(text) and values.size(text, 1) is not None:
        meant = meant_request(command)
        remedy = f"Did you mean {meant}?" if meant else "Write a bare number."
        raise job.bad_value(command, "has a unit, which only memory and disk take.", remedy)
    job.set_expression(f"Request{job.written(command)[len(_PREFIX) :]}", text, command)


def meant_request(command: str) -> str | None:
    """The standard request that `command` is a slip for."""
    from kuntur.config.spelling import nearest

    short = {"request_mem": "request_memory", "request_ram": "request_memory", "request_cores": "request_cpus"}
    return short.get(command) or nearest(command, ("request_cpus", "request_memory", "request_disk", "request_gpus"))
