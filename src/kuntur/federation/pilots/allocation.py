"""What a batch system or a container has given this process: cores, memory, GPUs and time."""

import logging
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from kuntur.classad import ClassAd, ParseError, parse_ads
from kuntur.config import machine
from kuntur.config.text import read_text
from kuntur.errors import KunturError
from kuntur.federation.batch import Commands, Unreachable
from kuntur.submit import values

UNKNOWN = "Unknown"
_SLURM_GPUS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
_TIME_LEFT = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)")
_log = logging.getLogger(__name__)


@dataclass
class Allocation:
    cpus: int = 0
    memory: int = 0
    """In MiB."""
    disk: int = 0
    """In KiB, or 0 for what is free."""
    gpus: str | None = None
    """As in CUDA_VISIBLE_DEVICES. None is all that can be seen."""
    ends_at: float = math.inf
    site: str = ""
    system: str = UNKNOWN
    queue: str = UNKNOWN
    job: str = UNKNOWN
    slot: str = UNKNOWN
    scratch: str | None = None


def detect(environ: Mapping[str, str], now: float, root: Path = Path("/")) -> Allocation:
    """The least of what the batch system, the affinity mask and the cgroups allow."""
    if os.path.isfile(environ.get("_CONDOR_MACHINE_AD", "")):
        found = _of_htcondor(environ, now)
    elif "SLURM_JOB_ID" in environ:
        found = _of_slurm(environ, now)
    else:
        found = Allocation(gpus=environ.get("CUDA_VISIBLE_DEVICES"))
    cpus, mask = [found.cpus or machine.hardware_threads()], len(os.sched_getaffinity(0))
    memory = [found.memory or machine.memory_mib()]
    # A mask of every core says nothing, and a site may hand out more cores than it has.
    cpus += [mask] * (mask < machine.hardware_threads())
    for folder in _cgroups(root):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        cpus += [max(quota[0] // quota[1], 1)] if len(quota) == 2 else []
        memory += [limit >> 20 for limit in _numbers(folder / "memory.max", folder / "memory.limit_in_bytes")]
    found.cpus, found.memory = min(cpus), min(memory)
    return found


def _of_slurm(environ: Mapping[str, str], now: float) -> Allocation:
    def number(name: str) -> int:
        return int(environ[name]) if environ.get(name, "").isdecimal() else 0

    if number("SLURM_LOCALID"):
        raise KunturError("The first task on this node offers its cores. Start one worker a node: --ntasks-per-node=1")
    cpus, job = number("SLURM_CPUS_ON_NODE"), environ["SLURM_JOB_ID"]
    memory = number("SLURM_MEM_PER_NODE") or cpus * number("SLURM_MEM_PER_CPU")
    has_gpus = any(environ.get(name, "") not in ("", "0" * name.endswith("NODE")) for name in _SLURM_GPUS)
    memory, ends_at = memory or number("SLURM_GPUS_ON_NODE") * number("SLURM_MEM_PER_GPU"), number("SLURM_JOB_END_TIME")
    # No variable has the end before Slurm 23.02, and none has the memory that srun gets by default.
    told = "" if memory and ends_at else _ask_slurm(job)
    return Allocation(
        cpus=cpus,
        memory=memory or _memory_in(told) // max(number("SLURM_JOB_NUM_NODES"), 1),
        gpus=environ.get("CUDA_VISIBLE_DEVICES", environ.get("SLURM_JOB_GPUS")) if has_gpus else "",
        ends_at=ends_at or now + _time_left_in(told),
        site=environ.get("SLURM_CLUSTER_NAME", ""),
        system="SLURM",
        queue=environ.get("SLURM_JOB_PARTITION", UNKNOWN),
        job=job,
        slot=environ.get("SLURMD_NODENAME", UNKNOWN),
    )


def _ask_slurm(job: str) -> str:
    """The job's time left and its resources. In a container there may be no squeue to ask."""
    fields = "--Format=JobID:|,TimeLeft:|,tres-alloc:"
    try:
        listing = Commands(patience=30).output_of("squeue", "--noheader", f"--jobs={job}", fields)
    except Unreachable as error:
        _log.warning("Slurm does not say when this job ends, or how much memory it has: %s", error)
        return ""
    # The id of an array's last task also names the whole array.
    return dict(line.partition("|")[::2] for line in listing.splitlines()).get(job, "")


def _memory_in(told: str) -> int:
    found = re.search(r"\bmem=([^,\s]+)", told)
    return (found and values.size(found[1], values.MB)) or 0


def _time_left_in(told: str) -> float:
    if not (found := _TIME_LEFT.match(told)):
        return math.inf
    return sum(int(count or 0) * unit for count, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))


def _of_htcondor(environ: Mapping[str, str], now: float) -> Allocation:
    slot, job = _ad(environ["_CONDOR_MACHINE_AD"]), _ad(environ.get("_CONDOR_JOB_AD", os.devnull))
    if not (slot.integer("Cpus") and slot.integer("Memory")):
        raise KunturError(f"{environ['_CONDOR_MACHINE_AD']} has no Cpus or no Memory, so this slot's size is unknown.")
    began = job.number("JobCurrentStartDate", now)
    limits = (job.number(name) for name in ("AllowedExecuteDuration", "AllowedJobDuration", "BatchRuntime"))
    return Allocation(
        cpus=slot.integer("Cpus"),
        memory=slot.integer("Memory"),
        disk=slot.integer("Disk"),
        gpus=",".join(unit.strip().removeprefix("CUDA") for unit in slot.string("AssignedGPUs").split(",")),
        ends_at=min([slot.number("GLIDEIN_ToDie", math.inf), *(began + limit for limit in limits if limit > 0)]),
        site=slot.string("GLIDEIN_Site") or slot.string("UidDomain"),
        system="HTCondor",
        queue=job.string("GlobalJobId").partition("#")[0] or UNKNOWN,
        job=f"{job.integer('ClusterId')}.{job.integer('ProcId')}" if "ClusterId" in job else UNKNOWN,
        slot=environ.get("_CONDOR_SLOT") or slot.string("Name").partition("@")[0] or UNKNOWN,
        scratch=environ.get("_CONDOR_SCRATCH_DIR"),
    )


def _ad(path: str) -> ClassAd:
    try:
        return next(parse_ads(read_text(path)), ClassAd())
    except ParseError as error:
        raise KunturError(f"{path} should describe this HTCondor job, and is not a ClassAd: {error}") from None


def _cgroups(root: Path) -> Iterator[Path]:
    """This process's, and all above them. In a container only the top may exist, and is then its own."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text(errors="replace").splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
            below = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / each for each in (below, *below.parents))


def _numbers(*files: Path) -> list[int]:
    """`max` and -1 stand for no limit, and are left out."""
    words = [word for file in files if os.access(file, os.R_OK) for word in file.read_text().split()]
    return [int(word) for word in words if word.isdecimal()]
