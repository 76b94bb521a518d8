"""The attributes that no command asked for."""

from __future__ import annotations

from kuntur.submit.job import Job
from kuntur.version import CONDOR_PLATFORM, CONDOR_VERSION

_ZERO_SECONDS = "RemoteWallClockTime RemoteUserCpu RemoteSysCpu CumulativeRemoteUserCpu CumulativeRemoteSysCpu"
_ZERO_COUNTS = """ExitStatus NumCkpts NumJobStarts NumJobCompletions NumRestarts NumSystemHolds CommittedTime
    CommittedSlotTime CumulativeSlotTime TotalSuspensions LastSuspensionTime CumulativeSuspensionTime
    CommittedSuspensionTime CurrentHosts"""
_LEASED_UNIVERSES = ("vanilla", "java", "parallel", "vm")
_SHORTEST_LEASE = 20


def site_attributes(job: Job) -> list[str]:
    return job.config.words("SUBMIT_ATTRS") + job.config.words("SYSTEM_SUBMIT_ATTRS")


def fresh_ad(job: Job) -> None:
    if job.shared:
        return
    job.set("MyType", "Job")
    job.set("TargetType", "Machine")
    job.set("Owner", job.context.owner)
    job.set("QDate", job.context.now)
    job.set("JobSubmitMethod", job.context.method)
    job.set("ExitBySignal", False)
    for attribute in _ZERO_SECONDS.split():
        job.set(attribute, 0.0)
    for attribute in _ZERO_COUNTS.split():
        job.set(attribute, 0)
    for name in site_attributes(job):
        if name.isidentifier():
            job.set_from_knob(name, name)
    job.set("CondorVersion", CONDOR_VERSION)
    job.set("CondorPlatform", CONDOR_PLATFORM)
    if submit_file := job.text("submit_file"):
        job.set("JobSubmitFile", submit_file)


def remaining(job: Job) -> None:
    job.set_default("MinHosts", 1)
    job.set_default("MaxHosts", 1)
    job.set_default("JobPrio", 0)
    job.set_default("LeaveJobInQueue", False)
    if job.universe != "vanilla" and not job.text("kill_sig"):
        job.set("KillSig", "SIGTERM")
    if job.has("SuccessCheckpointExitCode"):
        job.set("WantFTOnCheckpoint", True)
    if job.has("JobStarterLog"):
        job.set_default("JobStarterDebug", True)
    if job.has("OutputDestination") and job.has("OutputDirectory"):
        raise job.error("output_directory", "output_directory and output_destination are both set.", "Keep one.")
    _lease(job)


def _lease(job: Job) -> None:
    if job.universe in _LEASED_UNIVERSES and not job.has("JobLeaseDuration"):
        job.set_from_knob("JobLeaseDuration", "JOB_DEFAULT_LEASE_DURATION")
    lease = job.get("JobLeaseDuration")
    if isinstance(lease, int | float) and 0 < lease < _SHORTEST_LEASE:
        job.set("JobLeaseDuration", _SHORTEST_LEASE)
        if job.text("job_lease_duration"):
            problem = f"A lease of {lease} seconds is too short, so the job gets {_SHORTEST_LEASE}."
            job.advise("job_lease_duration", problem, f"Write {_SHORTEST_LEASE} or more.")
