"""The docker universe on a real Podman, with a store of its own and an image that is made on the spot."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness.keeper import cgroups_with
from harness.pool import HELD, USER_A, Pool, account, until
from harness.steps import add_config, slots, slots_show, written

pytestmark = [
    pytest.mark.pool,
    pytest.mark.root,
    pytest.mark.skipif(
        not all(map(shutil.which, ("podman", "runc", "catatonit"))), reason="podman, runc or catatonit is missing"
    ),
    pytest.mark.skipif(
        not Path("/sys/fs/cgroup/memory").is_dir(), reason="only on cgroup v1 can containers go beneath the tests' own"
    ),
]
IMAGE = "localhost/tools:1"


class Site(Pool):
    def __init__(self):
        super().__init__()
        account(USER_A)
        self.podman = self.root / "podman"
        store = f"--root {self.root}/images --runroot {self.root}/state --tmpdir {self.root}/tmp --storage-driver vfs"
        self.podman.write_text(f'#!/bin/sh\nexec podman {store} --runtime runc --cgroup-manager cgroupfs "$@"\n')
        self.podman.chmod(0o755)
        own = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())[1]
        self.cgroup = Path(own, f"containers-{self.root.name}")
        paths = [self.cgroup, *self.cgroup.parents]
        folders = [top / path.relative_to("/") for top in Path("/sys/fs/cgroup").iterdir() for path in paths]
        self.new_cgroups = [folder for folder in folders if not folder.exists()]

    def engine(self, *words):
        return subprocess.run([self.podman, *words], check=True, capture_output=True, text=True).stdout

    def import_image(self):
        programs = ["/bin/sh", "/bin/cat", "/bin/sleep", "/bin/tail"]
        libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
        with tarfile.open(self.root / "image.tar", "w", dereference=True) as archive:
            for file in {*programs, *libraries}:
                archive.add(file)
        self.engine("import", self.root / "image.tar", IMAGE)

    def shell(self, script, *commands):
        lines = ["universe = docker", f"docker_image = {IMAGE}", "executable = sh", "transfer_executable = false"]
        return self.submit("\n".join([*lines, f"arguments = \"-c '{script}'\"", *commands, "queue"]))

    def containers(self):
        return self.engine("ps", "--all", "--format={{.Names}}").split()

    def close(self):
        self.stop()
        self.engine("rm", "--all", "--force")
        for folder in self.new_cgroups:
            with contextlib.suppress(OSError):  # It was never made, or another test uses it too.
                folder.rmdir()
        super().close()
        assert not cgroups_with(self.cgroup.name)


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Site()) as site:
        site.import_image()
        site.start(f"""
            DOCKER = {site.podman}
            DOCKER_EXTRA_ARGUMENTS = --network=none --cgroup-parent={site.cgroup}
            DOCKER_VOLUMES = WORK
            DOCKER_VOLUME_DIR_WORK = $(WORK):/work
            DOCKER_MOUNT_VOLUMES = WORK
        """)
        until(lambda: slots(site, "HasDocker ?: DockerOfflineReason") != ["undefined"], "the engine's trial")
        assert slots(site, "DockerOfflineReason ?: HasDocker") == ["true"]
        yield site


def test_a_job_runs_as_its_owner_with_its_files_variables_and_limits(site):
    site.write(
        "job.sh",
        """
        #!/bin/sh
        cat - /sys/fs/cgroup/memory/memory.limit_in_bytes /sys/fs/cgroup/cpu*/cpu.shares
        echo "$GREETING|$1|$PWD|$_CONDOR_SCRATCH_DIR|$CONTAINER_HOST"
        cat /proc/self/status > status
        echo complaint >&2
        exit 125
    """,
    )
    site.write("words", "from the user\n")
    job = site.submit(f"""
        executable = job.sh
        arguments = --privileged
        environment = "GREETING='$HOME `id`' CONTAINER_HOST=unix://{site.root}/absent"
        container_image = docker://{IMAGE}
        container_target_dir = /srv
        request_cpus = 2
        request_memory = 256
        input = words
        output = out
        error = err
        queue
    """)
    assert site.finished(job, "ExitCode") == ["125"], site.read("err")
    *lines, variables = site.read("out").splitlines()
    assert lines[:3] == ["from the user", str(256 * 2**20), "200"]
    assert variables == f"$HOME `id`|--privileged|/srv|/srv|unix://{site.root}/absent"
    assert site.read("err") == "complaint\n"
    status = dict(re.findall(r"(\w+):\s+(\w+)", site.read("status")))
    assert (int(status["Uid"]), int(status["CapBnd"], 16)) == (pwd.getpwnam(USER_A).pw_uid, 0)
    assert (site.work / "status").owner() == USER_A
    assert (status["NoNewPrivs"], site.containers()) == ("1", [])


def test_a_job_may_use_or_replace_the_images_entry_point(site):
    site.engine("import", '--change=ENTRYPOINT ["/bin/sh", "-c"]', site.root / "image.tar", "localhost/entered")
    common = "universe = docker\ndocker_image = localhost/entered\ntransfer_executable = false\n"
    using = site.submit(common + "arguments = \"'exit 3'\"\nqueue")
    replacing = site.submit(common + "executable = cat\narguments = /absent\ndocker_override_entrypoint = true\nqueue")
    assert (site.finished(using, "ExitCode"), site.finished(replacing, "ExitCode")) == (["3"], ["1"])


def test_a_hold_names_its_cause(site):
    with socket.socket() as registry:
        registry.bind(("127.0.0.1", 0))  # It refuses every connection.
        absent = f"127.0.0.1:{registry.getsockname()[1]}/absent"
        cases = [
            ("true", f"docker_image = {absent}", "35", f"Cannot find or pull the image '{absent}'"),
            ("true", "docker_image = --privileged", "35", "is not the name of an image"),
            ("true", "container_target_dir = /srv:suid", "45", "container_target_dir"),
            ("true", '+DockerNetworkType = strcat("container:", "x")', "45", "docker_network_type"),
            ("true", "should_transfer_files = NO", "14", "should_transfer_files = YES"),
            ("tail /dev/zero", "request_memory = 128", "34", "request_memory = 256"),
        ]
        jobs = [site.shell(script, commands) for script, commands, _, _ in cases]
        for job, (_, _, code, words) in zip(jobs, cases, strict=True):
            site.reaches(job, HELD)
            (said,) = site.queued(job, "HoldReasonCode", "HoldReason")
            assert said.startswith(code), said
            assert words in said
    assert site.containers() == []


def test_a_container_is_suspended_hears_its_signal_and_goes_with_its_job(site):
    script = 'trap ""echo heard > /work/signal; exit"" USR1; echo > /work/up; while :; do sleep 0.1; done'
    job = site.shell(script, "kill_sig = SIGUSR1")
    written(site, "up")
    site.run("condor_suspend", job)
    until(lambda: site.engine("ps", "--all", "--quiet", "--filter=status=paused"), "the container to pause")
    site.run("condor_rm", job)
    assert written(site, "signal") == "heard"
    until(lambda: not site.queued(job, "ProcId"), "the job to go")
    assert site.containers() == []


@pytest.mark.parametrize("end", ["eviction", "keeper", "lease"])
def test_no_container_outlives_its_attempt(site, end):
    job = site.shell(f"echo > /work/{end}; sleep 600", "+JobLeaseDuration = 4", "requirements = NumJobStarts < 1")
    written(site, end)
    (name,) = site.containers()
    pid = site.engine("inspect", "--format={{.State.Pid}}", name).strip()
    keeper = int(re.findall(r"keeper is process (\d+)", (site.root / "local/log/WorkerLog").read_text())[-1])
    if end == "eviction":
        site.run("condor_vacate_job", "-fast", job)
    elif end == "keeper":
        os.kill(keeper, signal.SIGKILL)
    else:
        (worker,) = (p for p in site.processes() if command_of(p).endswith(b"kuntur.worker\0"))
        os.kill(worker, signal.SIGSTOP)
    try:
        until(lambda: not site.containers(), "the container to go")
    finally:
        if end == "lease":
            os.kill(worker, signal.SIGCONT)
    assert command_of(pid) == b""
    site.run("condor_rm", job)


def command_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def test_an_engine_that_cannot_run_a_container_is_not_advertised(site):
    add_config(site, "DOCKER_EXTRA_ARGUMENTS = --no-such-flag")
    slots_show(site, ["undefined"], "HasDocker", where="PartitionableSlot")
    assert "no-such-flag" in slots(site, "DockerOfflineReason", where="PartitionableSlot")[0]
