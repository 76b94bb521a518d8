"""Between the API's JSON and job ads."""

import os

from msgspec import UNSET

from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.manager.rest.shapes import Ad, Expression, Submission, Variation
from kuntur.protocol.message import Refusal
from kuntur.submit.argv import join_new
from kuntur.submit.context import Context
from kuntur.submit.description import Description
from kuntur.submit.runnable import obstacle_in

_FROM_A_PORTAL = 100
"""HTCondor leaves the values of JobSubmitMethod from here on to others."""


def to_json(wire: WireAd) -> Ad:
    return {name: Expression(expression=v[0]) if isinstance(v, tuple) else v for name, v in wire.items()}


def from_json(ad: Ad) -> WireAd:
    return {name: (v.expression,) if isinstance(v, Expression) else v for name, v in ad.items()}


def shared_ad(submission: Submission, config: Config, owner: str, now: float) -> WireAd:
    """`config` is the access point's. Nothing that the caller wrote is opened, or read as a submit description."""
    ad = _plain_job(submission, config, owner, now)
    folder, executable = submission.folder, submission.executable
    ad["Iwd"] = folder
    ad["Cmd"] = os.path.join(folder, executable) if submission.transfer_executable else executable
    ad["TransferExecutable"] = submission.transfer_executable
    if submission.log is not UNSET:
        ad["UserLog"] = os.path.join(folder, submission.log)
    if submission.requirements:
        usual = ad["Requirements"]
        ad["Requirements"] = (f"({submission.requirements}) && {usual[0] if isinstance(usual, tuple) else usual}",)
    return _overlaid(ad, own_ad(submission))


def own_ad(job: Variation) -> WireAd:
    ad: WireAd = {}
    if job.arguments is not UNSET:
        ad["Arguments"] = join_new(job.arguments)
    if job.environment is not UNSET:
        ad["Environment"] = join_new(f"{name}={value}" for name, value in job.environment.items())
    for stream, name in (("In", job.input), ("Out", job.output), ("Err", job.error)):
        if name is not UNSET:
            ad |= {stream: name, f"Transfer{stream}": name != os.devnull}
    for attribute, names in (("TransferInput", job.input_files), ("TransferOutput", job.output_files)):
        if names is not UNSET:
            ad[attribute] = ",".join(names)
    if obstacle := obstacle_in(attributes := from_json(job.attributes)):
        raise Refusal(f"{obstacle}.")
    return _overlaid(ad, attributes)


def _overlaid(under: WireAd, over: WireAd) -> WireAd:
    """Names ignore case."""
    hidden = {name.lower() for name in over}
    return {name: value for name, value in under.items() if name.lower() not in hidden} | over


def _plain_job(submission: Submission, config: Config, owner: str, now: float) -> WireAd:
    """What condor_submit makes of the submission's numbers, with the site's defaults and additions."""
    jobs = [submission, *(submission.jobs or ())]
    lists_files = any(job.input_files is not UNSET or job.output_files is not UNSET for job in jobs)
    commands = {
        "universe": "vanilla",
        "executable": os.devnull,
        "transfer_executable": "false",
        "should_transfer_files": "YES" if lists_files else UNSET,
        "request_cpus": submission.request_cpus,
        "request_memory": submission.request_memory_mb and f"{submission.request_memory_mb} MB",
        "request_disk": submission.request_disk_mb and f"{submission.request_disk_mb} MB",
        "request_gpus": submission.request_gpus,
        "hold": submission.hold,
    }
    text = "".join(f"{name} = {value}\n" for name, value in commands.items() if value is not UNSET)
    context = Context(config, owner, "/", {}, now, lambda: 1, check_files=False, method=_FROM_A_PORTAL)
    plan = next(Description.from_text(f"{text}queue").clusters(context))
    return plan.ad | next(iter(plan.procs))
