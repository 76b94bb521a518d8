"""Runs a job under Apptainer, or Singularity: in the image that it names, or in one that the site imposes."""

import logging
import os
import shutil
import stat
import subprocess
from functools import lru_cache

from kuntur.classad import ClassAd, Expr, Value, is_true
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.config.values import as_words
from kuntur.slots import reasons
from kuntur.slots.run import CannotRun
from kuntur.submit.argv import QuotingError, job_environment, split_new
from kuntur.worker import sandbox
from kuntur.worker.launch import Launch
from kuntur.worker.order import Order

INSIDE_PREFIX = "APPTAINERENV_"
"""A variable whose name begins so is set inside the container."""

_REMOTE = ("docker://", "oras://", "library://")
_ISOLATION = ("--containall", "--no-home", "--no-eval")
_OWN_FOLDER = "_condor_container"
_SIGNAL_SCRIPT = os.path.join(os.path.dirname(__file__), "container_started.sh")
_RUNTIME_FAILED = 255 << 8
_log = logging.getLogger(__name__)


class Containers:
    def __init__(self, config: Config) -> None:
        names = [config.string("SINGULARITY")] if config.get("SINGULARITY") else ["apptainer", "singularity"]
        self._program = next(filter(None, map(shutil.which, names)), "")
        self._version = _version(self._program) if self._program else ""
        self._imposed = config.expression("SINGULARITY_JOB")
        self._image = config.expression("SINGULARITY_IMAGE_EXPR")
        self._binds = config.expression("SINGULARITY_BIND_EXPR")
        self._target = config.string("SINGULARITY_TARGET_DIR")
        self._extra = _expression_or_text(config, "SINGULARITY_EXTRA_ARGUMENTS")

    def attributes(self) -> WireAd:
        if not self._version:
            return {}
        abilities = ("Singularity", "Apptainer", "Container", "SIF", "SandboxImage", "DockerURL")
        return {"SingularityVersion": self._version, **{f"Has{name}": True for name in abilities}}

    def enclose(self, launch: Launch, order: Order, job: ClassAd, slot: ClassAd) -> str:
        """Change `launch` to start in the job's container, if it has one, and return the image. Raises CannotRun."""
        image = self._image_of(job, slot, launch["cwd"])
        if not image:
            return ""
        if not self._version:
            raise CannotRun(f"{slot.string('Name')} must run the job in a container, and has no Apptainer that works.")
        scratch = order.scratch
        target = job.string("ContainerTargetDir") or self._target or scratch

        def inside(text: str) -> str:
            return text.replace(scratch, target)

        program = launch["path"] if "/" in job.string("Cmd") or job.boolean("TransferExecutable", True) else ""
        command = [inside(program) or job.string("Cmd"), *map(inside, launch["argv"][1:])]
        _check_bindable(slot, target, *(() if order.uses_transfer else (launch["cwd"], program)))
        flags = [*_ISOLATION, "--workdir", scratch, "--pwd", inside(launch["cwd"]), "--bind", f"{scratch}:{target}"]
        for bind in self._shared_paths(launch, order, job, slot):
            flags += ["--bind", bind]
        flags += ["--bind", f"{_SIGNAL_SCRIPT}:/.singularity.d/env/01-kuntur.sh:ro"]
        if not _may_all_use_fuse():
            flags.append("--unsquash")  # An image file cannot be mounted, so it is unpacked into the sandbox.
        if order.start.claim and order.start.claim.units.get("GPUs"):
            flags.append("--nv")
        verb, command = ("exec", command) if command[0] else ("run", command[1:])
        launch["path"] = self._program
        launch["argv"] = [self._program, "--quiet", verb, *flags, *self._extra_flags(job, slot), "--", image, *command]
        # The job's variables reach only the inside: out here, LD_PRELOAD or APPTAINER_BIND would undo the site's rule.
        hidden = {"HOME"} | {"PATH"} - job_environment(job).keys()
        launch["environment"] = {
            **{
                INSIDE_PREFIX + name: inside(text) for name, text in launch["environment"].items() if name not in hidden
            },
            INSIDE_PREFIX + "_CONDOR_SCRATCH_DIR_OUTSIDE_CONTAINER": scratch,
            "APPTAINER_CACHEDIR": f"{scratch}/{_OWN_FOLDER}",
            "APPTAINER_CONFIGDIR": f"{scratch}/{_OWN_FOLDER}",
            "APPTAINER_TMPDIR": scratch,
            "PATH": f"{os.path.dirname(self._program)}:/usr/sbin:/usr/bin:/sbin:/bin",
        }
        return image

    def _image_of(self, job: ClassAd, slot: ClassAd, cwd: str) -> str:
        if is_true(_value(self._imposed, slot, job)):
            image = _value(self._image, slot, job)
            if not image or not isinstance(image, str):
                reason = "SINGULARITY_JOB is true for the job, and SINGULARITY_IMAGE_EXPR gives no image."
                raise CannotRun(f"Error from {slot.string('Name')}: {reason}", reasons.BAD_IMAGE)
        elif job.boolean("WantContainer"):
            docker = job.string("DockerImage").removeprefix("docker://")
            image = f"docker://{docker}" if docker else job.string("ContainerImage")
            if not os.path.isabs(image) and cwd == job.string("Iwd"):
                image = job.string("ContainerImageFullPath", image)  # It was not transferred.
        else:
            return ""
        return image if image.startswith(_REMOTE) else os.path.join(cwd, image)

    def _shared_paths(self, launch: Launch, order: Order, job: ClassAd, slot: ClassAd) -> list[str]:
        listed = _value(self._binds, slot, job)
        binds = [
            bind for bind in as_words(listed if isinstance(listed, str) else "") if os.path.exists(bind.split(":")[0])
        ]
        if not order.uses_transfer:
            binds.append(launch["cwd"])
            if job.boolean("TransferExecutable", True) and not launch["path"].startswith(launch["cwd"] + "/"):
                binds.append(launch["path"])
        return binds

    def _extra_flags(self, job: ClassAd, slot: ClassAd) -> list[str]:
        text = _value(self._extra, slot, job)
        try:
            return split_new(text) if isinstance(text, str) else []
        except QuotingError as error:
            raise CannotRun(f"SINGULARITY_EXTRA_ARGUMENTS cannot be read: {error}.") from None


def never_started(scratch: str, status: int) -> bool:
    """Whether the runtime failed. Its exit code alone does not tell, as the job may have the same."""
    return status == _RUNTIME_FAILED and not sandbox.has_file(scratch, "tmp", ".container_started")


def _check_bindable(slot: ClassAd, *paths: str) -> None:
    """Apptainer splits --bind at commas and colons, so such a path would mount what the site did not choose."""
    for path in paths:
        if "," in path or ":" in path:
            reason = f"{path!r} cannot be used in a container, as it has a comma or a colon."
            raise CannotRun(f"Error from {slot.string('Name')}: {reason}", reasons.CONTAINER_FAILED)


def _may_all_use_fuse() -> bool:
    return os.path.exists("/dev/fuse") and bool(os.stat("/dev/fuse").st_mode & stat.S_IWOTH)


def _value(expression: Expr | str | None, slot: ClassAd, job: ClassAd) -> Value:
    return expression.evaluate(slot, job) if isinstance(expression, Expr) else expression or False


def _expression_or_text(config: Config, name: str) -> Expr | str | None:
    return config.string(name) if config.string(name).startswith("-") else config.expression(name)


@lru_cache(maxsize=4)
def _version(program: str) -> str:
    try:
        return subprocess.check_output([program, "--version"], text=True, errors="replace", timeout=30).strip()
    except (OSError, subprocess.SubprocessError) as error:
        _log.warning("This machine offers no containers: %s", error)
        return ""
