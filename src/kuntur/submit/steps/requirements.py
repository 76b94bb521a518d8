"""The job's Requirements: its owner's, the site's, and a clause for each thing that it needs of a slot."""

from __future__ import annotations

import re

from kuntur.classad import UNDEFINED, ClassAd, reads
from kuntur.submit.job import Job
from kuntur.submit.steps.policy import is_deferred, site_expression
from kuntur.submit.steps.program import grid_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_OPSYS = ("opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy")
_SAME_FILES = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_ENCRYPTED = ("EncryptInputFiles", "EncryptOutputFiles", "DontEncryptInputFiles", "DontEncryptOutputFiles")
_IN_WINDOW = (
    "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime)) && (time() < (DeferralTime + DeferralWindow)))"
)


def requirements(job: Job) -> None:
    own = job.text("requirements")
    if job.text("my.requirements"):
        if own:
            job.advise("requirements", "+Requirements overrides this line.", "Keep one of the two.")
        return
    knobs = ["APPEND_REQ_VANILLA"] if job.universe == "vanilla" else []
    of_site = site_expression(job, *knobs, "APPEND_REQUIREMENTS")
    clauses = [f"({text})" for text in (own, of_site) if text]
    if job.universe != "grid" or grid_type(job) == "condor":
        tested = slot_attributes(job, " && ".join(clauses)) if clauses else frozenset()
        if "requirements" in tested:
            raise job.bad_value("requirements", "refers to itself.", "To extend an earlier line, use $(requirements).")
        for part in (_platform, _resources, _own_resources, _features):
            clauses += part(job, tested)
    job.set_expression("Requirements", " && ".join(clauses) or "true", "requirements")


def slot_attributes(job: Job, text: str) -> frozenset[str]:
    """What the job's own requirements, with any additions, may read of a slot."""
    ad = ClassAd.from_wire({"#": job.expression(text, "requirements")})
    return reads(ad, ["#"]).target


def _platform(job: Job, tested: frozenset[str]) -> Iterator[str]:
    if job.universe == "java":
        yield "TARGET.HasJava"
        return
    if "arch" not in tested:
        yield f'(TARGET.Arch == "{job.config.string("ARCH")}")'
    if job.universe == "vm" or job.container:
        from kuntur.submit.steps.foreign import platform_clauses

        yield from platform_clauses(job, tested)
    elif tested.isdisjoint(_OPSYS):
        yield f'(TARGET.OpSys == "{job.config.string("OPSYS")}")'


def _may_exceed(job: Job, attribute: str, least: int) -> bool:
    amount = job.get(attribute)
    return amount > least if isinstance(amount, int | float) else amount is not None


def _resources(job: Job, tested: frozenset[str]) -> Iterator[str]:
    if job.has("RequestDisk"):
        if job.universe != "vm" if "disk" in tested else _may_exceed(job, "RequestDisk", 0):
            yield "(TARGET.Disk >= RequestDisk)"
    elif "disk" not in tested:
        yield f"(TARGET.{'TotalDisk' if job.universe == 'vm' else 'Disk'} >= DiskUsage)"
    if job.universe == "vm":
        from kuntur.submit.steps.foreign import guest_clauses

        yield from guest_clauses(job, tested)
    elif _may_exceed(job, "RequestMemory", 1):
        yield "(TARGET.Memory >= RequestMemory)"
    if job.universe != "grid" and "cpus" not in tested and _may_exceed(job, "RequestCpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"


def _own_resources(job: Job, tested: frozenset[str]) -> Iterator[str]:
    for request in job.requests():
        resource = request[len("Request") :]
        if resource.lower() in ("cpus", "disk", "memory") or resource.lower() in tested:
            continue
        amount = _evaluated(job, request)
        if isinstance(amount, str):
            if amount:
                yield f"regexp({request},TARGET.{resource})"
        elif amount is UNDEFINED or (isinstance(amount, int | float) and amount is not True and amount > 0):
            if job.has(f"Require{resource}"):
                yield f"(countMatches(MY.Require{resource},TARGET.Available{resource}) >= {request})"
            else:
                yield f"(TARGET.{resource} >= {request})"


def _evaluated(job: Job, attribute: str) -> object:
    value = job.get(attribute)
    if not isinstance(value, tuple):
        return value
    ad = job.ad()
    for name in reads(ad, [attribute]).own:
        job.get(name)
    return ad.evaluate(attribute)


def _features(job: Job, tested: frozenset[str]) -> Iterator[str]:
    if job.has("ToolDaemonCmd") and "hastdp" not in tested:
        yield "TARGET.HasTDP"
    if job.flag("EncryptExecuteDirectory"):
        yield "TARGET.HasEncryptExecuteDirectory"
    if job.universe in ("vanilla", "parallel", "mpi", "java", "vm"):
        yield from _files(job, tested)
    if is_deferred(job):
        yield _IN_WINDOW if job.universe == "local" else f"TARGET.HasJobDeferral && {_IN_WINDOW}"
    if job.flag("WantFTOnCheckpoint") and "hasselfcheckpointtransfers" not in tested:
        yield "TARGET.HasSelfCheckpointTransfers"
    if version := job.string("CUDAVersion"):
        job.set("CUDAVersion", _cuda_number(job, version))
        yield "CUDAVersion <= TARGET.CUDAMaxSupportedVersion"


def _cuda_number(job: Job, version: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?", version)
    if not found:
        raise job.bad_value("cuda_version", "is not a version.", "Write it like 12 or 12.4.")
    major = int(found[1])
    return major if found[2] is None and major >= 1000 else major * 1000 + int(found[2] or 0) % 100


def _files(job: Job, tested: frozenset[str]) -> Iterator[str]:
    whether = job.string("ShouldTransferFiles").upper()
    may_share = whether != "YES" and "filesystemdomain" not in tested
    if whether == "NO":
        if may_share:
            yield _SAME_FILES
    elif tested.isdisjoint(("hasfiletransfer", "hasjobtransferplugins")):
        transfer = f"({' && '.join(_transfer(job, tested))})"
        yield f"({_SAME_FILES} || {transfer})" if may_share else transfer


def _transfer(job: Job, tested: frozenset[str]) -> Iterator[str]:
    yield "TARGET.HasJobTransferPlugins" if job.string("TransferPlugins") else "TARGET.HasFileTransfer"
    if "hasperfileencryption" not in tested and any(map(job.has, _ENCRYPTED)):
        yield "TARGET.HasPerFileEncryption"
    on_success = job.string("WhenToTransferOutput") == "ON_SUCCESS"
    if on_success or job.has("TransferCheckpoint") or job.flag("PreserveRelativePaths"):
        yield 'versioncmp(split(TARGET.CondorVersion)[1],"8.9.7") >= 0'
    schemes = job.string("#Schemes")
    if not schemes:
        return
    job.set("WantTransferPluginMethods", schemes)
    if "hasfiletransferpluginmethods" in tested:
        return
    for scheme in schemes.split(","):
        if scheme.lower() in ("s3", "gs") and not (job.has("EC2AccessKeyId") and job.has("EC2SecretAccessKey")):
            remedy = "Set aws_access_key_id_file and aws_secret_access_key_file."
            raise job.error("transfer_input_files", f"{scheme}:// URLs need a key.", remedy)
        yield f'stringListIMember("{scheme}",TARGET.HasFileTransferPluginMethods)'
