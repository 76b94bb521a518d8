"""The variables that a job finds."""

import math
import os
import re
from collections.abc import Iterator
from functools import lru_cache

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.job_terms import SCHEDULER_UNIVERSE
from kuntur.submit.argv import job_environment
from kuntur.transfer.plan import Plan
from kuntur.worker import sandbox
from kuntur.worker.inside.keys import COMMANDS, door_variables
from kuntur.worker.order import Order
from kuntur.worker.settings import Settings

SCRATCH_MARKER = "#CoNdOrScRaTcHdIr#"
_PATH = f"/usr/local/bin:/usr/bin:/bin:{COMMANDS}"
_ASSIGNMENT = re.compile(r"([^\s=]+)(?:=(\S)(.*?)\2(.*?)\2)?")


def environment(order: Order, job: ClassAd, plan: Plan, slot: ClassAd, settings: Settings) -> dict[str, str]:
    start, scratch, claim = order.start, order.scratch, order.start.claim
    variables = {"PATH": _PATH, **settings.environment}
    if settings.sets_home:
        variables["HOME"] = order.home or scratch
    if claim:
        variables |= dict.fromkeys(settings.thread_variables, str(math.ceil(claim.resources.get("Cpus", 1))))
    elif "CONDOR_CONFIG" in os.environ:
        variables["CONDOR_CONFIG"] = os.environ["CONDOR_CONFIG"]  # It runs beside its queue, and may call on it.
    for name, value in job_environment(job).items():
        variables[name] = value.replace(SCRATCH_MARKER, scratch)
    variables |= plan.environment
    variables.update(
        BATCH_SYSTEM="HTCondor",
        _CONDOR_SCRATCH_DIR=scratch,
        _CONDOR_JOB_IWD=plan.cwd,
        _CONDOR_JOB_AD=f"{scratch}/{sandbox.JOB_AD}",
        _CONDOR_MACHINE_AD=f"{scratch}/{sandbox.MACHINE_AD}",
        _CONDOR_JOB_PIDS="",
    )
    if job.integer("JobUniverse") == SCHEDULER_UNIVERSE:
        variables["CONDOR_ID"] = f"{job.integer('ClusterId')}.{job.integer('ProcId')}"
    else:
        variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "/tmp" if "/tmp" in order.private_folders else scratch)
    if claim:
        variables["_CONDOR_SLOT"] = slot.string("Name").partition("@")[0]
        variables["_CONDOR_SLOT_NAME"] = slot.string("Name")
        for resource in slot.string("MachineResources").split()[4:]:
            variables.update(_of_resource(resource, claim.units.get(resource, []), settings.config))
        if settings.wrapper:
            variables["_CONDOR_WRAPPER_ERROR_FILE"] = f"{scratch}/{sandbox.WRAPPER_ERROR}"
    variables |= door_variables(start, settings.config)
    if start.nodes:
        variables.update(_CONDOR_PROCNO=str(start.node), _CONDOR_NPROCS=str(start.nodes))
    return variables


def assignments(resource: str, config: Config) -> list[tuple[str, re.Pattern[str] | None, str]]:
    """Each variable of ENVIRONMENT_FOR_Assigned<name>, with the substitution to make in a unit's name."""
    knob = f"ENVIRONMENT_FOR_Assigned{resource}"
    try:
        return _parse_assignments(config.string(knob))
    except re.error as error:
        raise config.mistake(knob, f"{knob} has a bad pattern: {error}.", "Write NAME=/pattern/replacement/.") from None


@lru_cache(maxsize=32)
def _parse_assignments(text: str) -> list[tuple[str, re.Pattern[str] | None, str]]:
    found = _ASSIGNMENT.findall(text)
    return [(name, re.compile(pattern) if pattern else None, replacement) for name, _, pattern, replacement in found]


def _of_resource(resource: str, units: list[str], config: Config) -> Iterator[tuple[str, str]]:
    unassigned = config.string(f"ENVIRONMENT_VALUE_FOR_UnAssigned{resource}")
    if units:
        yield f"_CONDOR_Assigned{resource}", ",".join(units)
    if resource.lower() == "gpus":
        # CUDA hides every device from the first one that it does not know.
        yield "CUDA_VISIBLE_DEVICES", ",".join(unit.removeprefix("CUDA") for unit in units) or unassigned or "-1"
        yield "NVIDIA_VISIBLE_DEVICES", ",".join(unit.removeprefix("CUDA") for unit in units) or "none"
    for name, pattern, replacement in assignments(resource, config):
        if units and (pattern or name != "CUDA_VISIBLE_DEVICES"):
            literal = replacement.replace("\\", r"\\")
            yield name, ",".join(pattern.sub(literal, unit, count=1) if pattern else unit for unit in units)
        elif not units and unassigned:
            yield name, unassigned
