"""Turns a job into orders for the engine. A user's text reaches it only after `--`, or as one flag's checked value."""

import asyncio
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

from kuntur.classad import ClassAd
from kuntur.slots import reasons
from kuntur.slots.run import CannotRun, Exit
from kuntur.submit.argv import job_environment
from kuntur.worker.docker import attendant
from kuntur.worker.docker.engine import Engine
from kuntur.worker.launch import Launch
from kuntur.worker.order import Order
from kuntur.worker.settings import Settings

_IMAGE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/:@-]{0,499}")
_FOLDER = re.compile(r"(/[A-Za-z0-9_+-][A-Za-z0-9._+-]*)+/?")
_log = logging.getLogger(__name__)


class DockerJobs:
    def __init__(self, settings: Settings) -> None:
        self.engine = Engine(settings)
        self._folders = Path(settings.config.path("SPOOL"), "worker", "docker")
        self._pausing = asyncio.Lock()

    def engine_for(self, job: ClassAd, slot: ClassAd) -> str:
        """The kind that runs the job; empty if it is no Docker job. Raises CannotRun."""
        if job.boolean("WantDocker"):
            if not self.engine.kind:
                raise CannotRun(f"{slot.string('Name')} has no Docker that works.")
            return self.engine.kind
        may_use = job.boolean("WantDockerImage") and job.boolean("WantContainer")
        return self.engine.kind if may_use and not (slot.integer("GPUs") and slot.boolean("HasApptainer")) else ""

    def enclose(self, launch: Launch, order: Order, job: ClassAd, slot: ClassAd, limits: dict[str, int]) -> None:
        """Change `launch` to start the attendant of the job's container. Raises CannotRun."""
        image, scratch, program = _image(job, slot), order.scratch, self.engine.program
        if not program:
            raise CannotRun(f"{slot.string('Name')} no longer has Docker.")
        if order.start.claim and order.start.claim.units.get("GPUs"):
            raise _refusal(slot, "A Docker job cannot be given GPUs. Use container_image, which Apptainer runs.")
        target = job.string("ContainerTargetDir")
        if target and not _FOLDER.fullmatch(target):
            raise _refusal(slot, f"container_target_dir is {target!r}. Give a plain full path, such as /srv.")
        target = target.rstrip("/") or scratch

        def inside(text: str) -> str:
            return text.replace(scratch, target)

        is_in_image = not job.boolean("TransferExecutable", True)
        command = [job.string("Cmd") if is_in_image else inside(launch["path"]), *map(inside, launch["argv"][1:])]
        flags = [f"--volume={scratch}:{target}", f"--workdir={inside(launch['cwd'])}", *_limits(limits, order)]
        flags += [*self._volumes(launch, order, job, slot), *self._network(job, slot)]
        if not command[0]:
            del command[0]
        elif job.boolean("DockerOverrideEntrypoint"):
            flags.append(f"--entrypoint={command.pop(0)}")
        try:
            self._folder(order).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CannotRun(f"{slot.string('Name')} cannot make {error.filename}: {error.strerror}.") from None
        plan = {
            "engine": program,
            "name": _name(order),
            "image": image,
            "source": _source(image, order.engine),
            "pulls": job.string("DockerPullPolicy").lower() == "always",
            "flags": flags + self.engine.flags(order.engine, order.account),
            "folder": str(self._folder(order)),
        }
        hidden = {"PATH"} - job_environment(job).keys()
        variables = launch["environment"] | {"HOME": job_environment(job).get("HOME", scratch)}
        own = dict(os.environ)
        launch["environment"] = own | {attendant.PREFIX + n: inside(v) for n, v in variables.items() if n not in hidden}
        launch["path"] = sys.executable
        launch["argv"] = [sys.executable, "-I", "-S", attendant.__file__, json.dumps(plan), *command]
        launch["is_privileged"] = True
        removal = [program, "rm", "--force", "--volumes", _name(order)]
        launch["cleanup"] = Launch(path=program, argv=removal, environment=own, cwd="/")

    def explain(self, end: Exit, order: Order, job: ClassAd) -> None:
        """Add to `end` what the attendant found out."""
        try:
            step, words = json.loads((self._folder(order) / attendant.REPORT).read_bytes())
        except (FileNotFoundError, ValueError):  # It had nothing to say, or was killed as it spoke.
            return
        if step != "memory":
            end.failure = f"docker {step}", 0, f"{_named_image(job)!r}: {words.removeprefix('Error: ').rstrip('.')}"
        elif order.start.claim:
            end.usage.oom, end.usage.peak = 1, int(order.start.claim.resources.get("Memory", 0) * 2**20)

    def forget(self, order: Order) -> None:
        shutil.rmtree(self._folder(order), ignore_errors=True)

    async def pause(self, order: Order, is_paused: bool) -> None:
        argv = [self.engine.program, "pause" if is_paused else "unpause", _name(order)]
        async with self._pausing:  # In the order of asking.
            try:
                await asyncio.to_thread(subprocess.run, argv, capture_output=True, timeout=60, check=True)
            except (OSError, subprocess.SubprocessError) as error:
                _log.info("The container may not have started yet, or may have ended: %s", error)

    def _folder(self, order: Order) -> Path:
        """The attendant's working directory, which the job cannot reach."""
        return self._folders / str(order.start.attempt)

    def _volumes(self, launch: Launch, order: Order, job: ClassAd, slot: ClassAd) -> list[str]:
        """The engine mounts as root, so never a path that a user chose."""
        volumes = self.engine.volumes(job, slot)
        targets = (volume.split(":")[1].rstrip("/") + "/" for volume in volumes)
        if not order.uses_transfer and not f"{launch['cwd']}/".startswith(tuple(targets)):
            problem = f"A container here cannot see {launch['cwd']}. Write: should_transfer_files = YES"
            raise _refusal(slot, problem, reasons.BAD_WORKING_FOLDER)
        return [f"--volume={volume}" for volume in volumes]

    def _network(self, job: ClassAd, slot: ClassAd) -> list[str]:
        network, offered = job.string("DockerNetworkType"), ["nat", "host", "none", *self.engine.networks]
        if network and network not in offered:
            raise _refusal(slot, f"docker_network_type is {network!r}. The machine has: {', '.join(offered)}.")
        return [] if network in ("", "nat") else [f"--network={network}"]


def _name(order: Order) -> str:
    """Pools that share an engine differ in their EXECUTE."""
    return f"kuntur-{zlib.crc32(os.fsencode(os.path.dirname(order.scratch))):08x}-{order.start.attempt}"


def _named_image(job: ClassAd) -> str:
    return (job.string("DockerImage") or job.string("ContainerImage")).removeprefix("docker://")


def _image(job: ClassAd, slot: ClassAd) -> str:
    if not _IMAGE.fullmatch(image := _named_image(job)):
        raise _refusal(slot, f"{image[:200]!r} is not the name of an image, such as debian:12.", reasons.BAD_IMAGE)
    return image


def _source(image: str, kind: str) -> str:
    """Podman is told to use a registry, and the one that Docker would."""
    if kind != "podman":
        return image
    host, slash, _ = image.partition("/")
    has_registry = slash and (host == "localhost" or "." in host or ":" in host)
    return f"docker://{image}" if has_registry else f"docker://docker.io/{image}"


def _limits(limits: dict[str, int], order: Order) -> list[str]:
    values = {
        "cpu-shares": 100 * limits["cores"],
        "cpus": limits["cpu_cap"],
        "cpuset-cpus": ",".join(map(str, order.cores)),
        "pids-limit": limits["processes"],
        "memory": limits["memory"],
        "memory-swap": limits["memory"] * limits["no_swap"],
        "memory-reservation": limits["soft_memory"],
        "shm-size": limits["memory"] or limits["soft_memory"],
    }
    return [f"--{name}={value}" for name, value in values.items() if value]


def _refusal(slot: ClassAd, problem: str, code: int = reasons.CONTAINER_FAILED) -> CannotRun:
    return CannotRun(f"Error from {slot.string('Name')}: {problem}", code)
