"""What the keeper needs to start a job's process, and the limits to confine it by."""

import math
import os
from typing import NotRequired, TypedDict

from kuntur.classad import ClassAd
from kuntur.config.values import as_words
from kuntur.slots.claim import Claim
from kuntur.submit.argv import job_arguments
from kuntur.transfer.plan import Plan
from kuntur.worker.environment import SCRATCH_MARKER, environment
from kuntur.worker.order import Order
from kuntur.worker.settings import Settings


class Launch(TypedDict):
    path: str
    argv: list[str]
    environment: dict[str, str]
    cwd: str
    stdin: NotRequired[str]
    stdout: NotRequired[str]
    stderr: NotRequired[str]
    """Each is /dev/null if it is missing."""
    appends: NotRequired[bool]
    socket: NotRequired[str]
    """A Unix socket to connect to, before the change of account, as standard input and output."""
    uid: NotRequired[int]
    gid: NotRequired[int]
    groups: NotRequired[list[int]]
    umask: NotRequired[int]
    nice: NotRequired[int]
    cpus: NotRequired[list[int]]
    core_bytes: NotRequired[int]
    mounts: NotRequired[list[tuple[str, str, str]]]
    """A folder, a path below it, and where that appears."""
    is_privileged: NotRequired[bool]
    """The account serves only to open the working directory and the streams. The program is Kuntur's own."""
    cleanup: NotRequired["Launch"]
    """The keeper runs it as the job ends, or else the next keeper does. It must bear repeating."""
    lingers: NotRequired[bool]
    """For a further process: the attempt goes on until this has ended too, unless it is stopped."""


def job_launch(order: Order, job: ClassAd, plan: Plan, slot: ClassAd, settings: Settings) -> Launch:
    argv = [plan.executable, *(word.replace(SCRATCH_MARKER, order.scratch) for word in job_arguments(job))]
    variables = environment(order, job, plan, slot, settings)
    launch = Launch(path=argv[0], argv=argv, environment=variables, cwd=plan.cwd)
    if plan.stdin != os.devnull:
        launch["stdin"] = plan.stdin
    if plan.stdout != os.devnull:
        launch["stdout"] = plan.stdout
    if plan.stderr != os.devnull:
        launch["stderr"] = plan.stderr
    if settings.is_shared:
        account = order.account
        launch["uid"], launch["gid"], launch["groups"] = account.uid, account.gid, list(account.groups)
    if order.cores:
        launch["cpus"] = order.cores
    if order.private_folders:
        launch["mounts"] = [(order.scratch, folder, folder) for folder in order.private_folders]
    if "CoreSize" in job:
        launch["core_bytes"] = job.integer("CoreSize")
    if settings.renice and order.start.claim:
        increment = settings.renice.evaluate(slot, job)
        if isinstance(increment, int | float) and increment >= 1:
            launch["nice"] = int(min(increment, 19))
    return launch


def wrap(launch: Launch, *prefix: str) -> None:
    """Have another program start the job's."""
    launch["path"], launch["argv"] = prefix[0], [*prefix, launch["path"], *launch["argv"][1:]]


def limits(claim: Claim | None, settings: Settings) -> dict[str, int]:
    cores = math.ceil(claim.resources.get("Cpus", 1)) if claim else 1
    memory = int(claim.resources.get("Memory", 0) * 2**20) if claim else 0
    return {
        "cores": max(cores, 1),
        "cpu_cap": cores if claim and settings.has_cpu_cap else 0,
        "processes": settings.process_limit,
        "memory": memory if settings.memory_policy == "hard" else 0,
        "soft_memory": memory if settings.memory_policy == "soft" else 0,
        "no_swap": int(settings.has_no_swap),
    }


def private_folders(job: ClassAd, plan: Plan, scratch: str, slot: ClassAd, settings: Settings) -> list[str]:
    """The folders of MOUNT_UNDER_SCRATCH, but for any that would hide the job's own files from it."""
    named = settings.private_folders
    listed = named if named is None or isinstance(named, str) else named.evaluate(slot, job)
    if not isinstance(listed, str):
        return []
    needed = (scratch, plan.cwd, plan.executable, plan.stdin, plan.stdout, plan.stderr, settings.wrapper)
    folders = sorted({os.path.normpath("/" + word.lstrip("/")) for word in as_words(listed) if word.startswith("/")})
    return [
        folder
        for folder in folders
        if os.path.isdir(folder) and not any(f"{path}/".startswith(folder.rstrip("/") + "/") for path in needed)
    ]
