"""This machine's Docker or Podman: the site's settings for it, and the trial that shows whether it works."""

import asyncio
import logging
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

from kuntur.classad import ClassAd, is_true
from kuntur.classad.wire import WireAd
from kuntur.errors import KunturError
from kuntur.transfer.account import Account
from kuntur.worker.settings import Settings, arguments_knob

_TRIAL_IMAGE = "localhost/kuntur-trial:1"
_EMPTY_ARCHIVE = bytes(1024)
_NOBODY = Account(65534, 65534, (), "nobody")
_PATIENCE = 120.0
_log = logging.getLogger(__name__)


class Engine:
    def __init__(self, settings: Settings) -> None:
        config = self._config = settings.config
        self._is_shared = settings.is_shared
        self.program = shutil.which(config.string("DOCKER")) or ""
        self.kind = ""
        """Once it is known to work, docker or podman."""
        self.networks = config.words("DOCKER_NETWORKS")
        self.attributes: WireAd = {}
        self._extra = arguments_knob(config, "DOCKER_EXTRA_ARGUMENTS")
        self._has_init = config.boolean("DOCKER_RUN_UNDER_INIT")
        self._volumes = {name: self._volume(name) for name in config.words("DOCKER_VOLUMES")}
        self._conditions = {name: config.expression(f"DOCKER_VOLUME_DIR_{name}_MOUNT_IF") for name in self._volumes}

    def flags(self, kind: str, account: Account) -> list[str]:
        """Those of every container. The account comes last, so that nothing replaces it."""
        flags = ["--pull=never", "--cap-drop=all", "--security-opt=no-new-privileges", "--log-driver=none"]
        flags += ["--stop-timeout=0", *["--init"] * self._has_init]
        if kind == "podman":
            flags += ["--cgroups=no-conmon", *_own_limits(), *["--userns=keep-id"] * (os.getuid() != 0)]
        if kind == "docker" or os.getuid() == 0:
            flags += [f"--group-add={group}" for group in account.groups]
        return [*flags, *self._extra, f"--user={account.uid}:{account.gid}"]

    def volumes(self, job: ClassAd, slot: ClassAd) -> list[str]:
        """Each as SOURCE:TARGET, perhaps with options."""
        mounted = {name.lower() for name in self._config.words("DOCKER_MOUNT_VOLUMES")}
        return [
            self._volumes[name]
            for name, condition in self._conditions.items()
            if name.lower() in mounted and (condition is None or is_true(condition.evaluate(job, slot)))
        ]

    async def try_out(self) -> None:
        try:
            version = await self._call("--version")
            kind = "podman" if "podman" in version.lower() else "docker"
            await self._run_a_container(kind)
        except (KunturError, OSError) as error:
            _log.warning("This machine runs no Docker jobs: %s", error)
            self.kind, self.attributes = "", {"DockerOfflineReason": str(error)}
            return
        abilities = ("Docker", "Container", "DockerURL", *(f"DockerVolume{name}" for name in self._volumes))
        self.kind = kind
        self.attributes = {"DockerVersion": version, "DockerNetworks": ",".join(self.networks)}
        self.attributes |= {f"Has{name}": True for name in abilities}

    async def _run_a_container(self, kind: str) -> None:
        """The image is empty and borrows this machine's shell, so no registry is needed."""
        account = _NOBODY if self._is_shared else Account(os.getuid(), os.getgid(), (), "")
        if account.uid == 0:
            raise KunturError("The jobs of root's personal pool run as root, and a container never does.")
        if not await self._call("images", "--quiet", _TRIAL_IMAGE):
            with tempfile.NamedTemporaryFile(buffering=0, suffix=".tar") as archive:
                archive.write(_EMPTY_ARCHIVE)
                await self._call("import", archive.name, _TRIAL_IMAGE)
        borrowed = [f"--volume={path}:{path}:ro" for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)]
        with tempfile.TemporaryDirectory(prefix="trial", dir=self._config.path("EXECUTE")) as folder:
            os.chown(folder, account.uid, account.gid)
            flags = [*borrowed, f"--volume={folder}:/trial", "--memory=64m", "--cpu-shares=100"]
            flags += self.flags(kind, account)
            await self._call("run", "--rm", *flags, "--", _TRIAL_IMAGE, "/bin/sh", "-c", ": > /trial/mark")
            if os.lstat(f"{folder}/mark").st_uid != account.uid:
                raise KunturError("A container's files do not belong to the account that it runs as.")

    async def _call(self, *words: str) -> str:
        pipe, what = subprocess.PIPE, f"{self.program or self._config.string('DOCKER')} {words[0]}"
        if not self.program:
            raise KunturError(f"DOCKER names {self._config.string('DOCKER')}, which cannot be run.")
        process = await asyncio.create_subprocess_exec(
            self.program, *words, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        try:
            said, complaint = await asyncio.wait_for(process.communicate(), _PATIENCE)
        except TimeoutError:
            raise KunturError(f"{what} did not end within {_PATIENCE:.0f} seconds.") from None
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise KunturError(f"{what} failed: {' '.join(complaint.decode(errors='replace').split())[-400:]}")
        return said.decode(errors="replace").strip()

    def _volume(self, name: str) -> str:
        knob = f"DOCKER_VOLUME_DIR_{name}"
        text = self._config.string(knob)
        if not text.startswith("/"):
            remedy = f"Set {knob} to /folder, or to /folder:/inside:ro."
            raise self._config.mistake("DOCKER_VOLUMES", f"The Docker volume {name} has no folder.", remedy)
        return text if ":" in text else f"{text}:{text}"


def _own_limits() -> list[str]:
    """Podman's defaults are higher than a confined root may set. It lowers its own processes to pid_max."""
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    pid_max = int(Path("/proc/sys/kernel/pid_max").read_text())
    processes = min(limit for limit in (resource.getrlimit(resource.RLIMIT_NPROC)[1], pid_max) if limit >= 0)
    return [f"--ulimit=nofile={min(files, 2**20)}:{min(most_files, 2**20)}", f"--ulimit=nproc={processes}"]
