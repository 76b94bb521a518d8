"""A job as a submit file for another pool. The copy moves files between the job's sandbox here and its own there."""

import os
import re

from kuntur.classad import ClassAd, unparse
from kuntur.config.attributes import job_attributes
from kuntur.federation.batch import Refused, Work
from kuntur.federation.batch.htcondor import GATE, TAG, submit_line
from kuntur.federation.router.errand import Errand
from kuntur.queue.attributes import FIXED
from kuntur.submit.argv import job_arguments, job_environment
from kuntur.submit.commands import COMMANDS
from kuntur.transfer.plan import Plan

_TRAVELLING = re.compile(
    r"rank|jobprio|jobbatchname|jobdescription|projectname|acctgroup(user)?|accountinggroup|niceuser|batch.*"
    r"|requiregpus|gpus(min|max).*|.*killsig|jobmaxvacatetime|deferral(time|window)|jobsuccessexitcode|coresize"
    r"|successcheckpoint.*|transfercheckpoint|docker(?!image).*|containertargetdir"
)
"""The attributes of HTCondor's that a copy keeps. It also keeps the user's own, and those that the route has set."""
_WRITTEN_OR_KEPT_HOME = re.compile(
    r"cmd|args|arguments|env|environment|in|out|err|iwd|userlog|requirements|request.*|leavejobinqueue|gridresource"
    r"|transfer(?!checkpoint).*|shouldtransferfiles|whentotransferoutput|periodic.*|onexit.*|remote_.*|submit_.*"
    r"|stagein.*|routedtojobid|match_.*|machineattr.*|transform.*|kunturtimeline|x509userproxy.*|scitokensfile"
    r"|jobmaterialize.*"
    rf"|.*provisioned|bytes(sent|recvd)|lastjobstatus|jobcoredumped|joblaststartdate|shadowbday|{TAG}|{GATE}".lower()
)
_OF_SUBMIT = frozenset(command.attribute.lower() for command in COMMANDS.values())
_REMOTE = "remote_"


def pool_work(errand: Errand, plan: Plan, arrived: list[str]) -> Work:
    """`arrived` is what the sandbox holds. Raises KunturError if no submit file can say what the job needs."""
    ad = errand.ad
    ad.pop("GridResource")
    ad["JobUniverse"] = 5
    stripped = _take_remote_attributes(ad)
    named = {plan.executable, plan.stdin, plan.environment.get("X509_USER_PROXY")}
    inputs = [name for name in arrived if f"{plan.scratch}/{name}" not in named]
    for name in inputs:
        if "," in name or name != name.strip():
            raise Refused(f"The input {name!r} has a comma or an outer blank in its name. Send its folder instead.")
    commands = _of_universe(ad, plan, arrived) | _of_transfer(ad, plan) | _of_resources(ad)
    return Work(
        tag=errand.tag,
        folder=plan.cwd,
        executable=plan.executable,
        arguments=job_arguments(ad),
        environment=job_environment(ad) | _of_token(plan),
        input=plan.stdin,
        output=plan.stdout,
        error=plan.stderr,
        files=inputs,
        extra=[submit_line(*command) for command in (commands | _attributes(ad, {*errand.changed, *stripped})).items()],
        is_gated=True,
        stays=True,
    )


def _take_remote_attributes(ad: ClassAd) -> list[str]:
    """Remote_X here is X there. Returns those names."""
    moved = {name[len(_REMOTE) :]: ad[name] for name in list(ad) if name.lower().startswith(_REMOTE)}
    for name in moved:
        del ad[_REMOTE + name]
    ad.update(moved)
    return [_REMOTE + name.lower() for name in moved] + [name.lower() for name in moved]


def _of_token(plan: Plan) -> dict[str, str]:
    token = plan.environment.get("BEARER_TOKEN_FILE")
    return {"BEARER_TOKEN_FILE": os.path.basename(token) if plan.uses_transfer else token} if token else {}


def _of_universe(ad: ClassAd, plan: Plan, arrived: list[str]) -> dict[str, object]:
    universe = ad.integer("JobUniverse")
    if universe == 9:
        return {"universe": "grid", "grid_resource": ad.string("GridResource")}
    if universe != 5:
        raise Refused("remote_universe must be vanilla or grid.")
    if image := ad.string("DockerImage"):
        return {"universe": "docker" if ad.boolean("WantDocker") else "container", "docker_image": image}
    if image := ad.string("ContainerImage"):
        return {"universe": "container", "container_image": f"{plan.scratch}/{image}" if image in arrived else image}
    return {"universe": "vanilla"}


def _of_transfer(ad: ClassAd, plan: Plan) -> dict[str, object]:
    commands: dict[str, object] = {"transfer_executable": bool(plan.files.executable)}
    if not ad.string("Cmd"):
        commands["executable"] = ""
    if proxy := plan.environment.get("X509_USER_PROXY"):
        commands["x509userproxy"] = proxy
    if not plan.uses_transfer:
        return commands | {"should_transfer_files": "NO"}
    commands["when_to_transfer_output"] = ad.string("WhenToTransferOutput", "ON_EXIT")
    if (outputs := plan.files.outputs) is not None:
        # Each comes back to the place that it had, where the transfer to the job's own folder looks for it.
        listed = ",".join(os.path.normpath(os.fsdecode(entry)) for entry in outputs)
        commands |= {"transfer_output_files": listed or '""', "preserve_relative_paths": True}
    return commands


def _of_resources(ad: ClassAd) -> dict[str, object]:
    """An amount is evaluated here, as it may read what only the original has measured."""
    commands: dict[str, object] = {"requirements": unparse(ad["Requirements"]) if "Requirements" in ad else "true"}
    for name in ad:
        is_amount = name.lower().startswith("request") and name.lower() != "requestedchroot"
        if is_amount and isinstance(amount := ad.evaluate(name), int | float):
            commands[f"request_{name[len('request') :]}"] = amount
    return commands


def _attributes(ad: ClassAd, changed: set[str]) -> dict[str, object]:
    """Policy stays at home, where it is applied to the original. That which a route sets, the router applies."""
    travelling: dict[str, object] = {}
    for name, value in ad.items():
        key = name.lower()
        is_stock = key in job_attributes() or key in _OF_SUBMIT
        is_for_there = _REMOTE + key in changed and key.startswith(("periodic", "onexit", _REMOTE))
        if is_for_there or (
            key not in FIXED
            and not _WRITTEN_OR_KEPT_HOME.fullmatch(key)
            and (key in changed or not is_stock or _TRAVELLING.fullmatch(key))
        ):
            travelling[f"MY.{name}"] = unparse(value)
    return travelling
