"""Installing a new wheel under a running pool."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from harness.machine import Machine
from harness.pool import until

pytestmark = pytest.mark.pool
CHECKOUT = Path(__file__).parents[2]


class Installation:
    """A virtual environment that borrows this one's libraries, and has a Kuntur of its own."""

    def __init__(self, root):
        self.source, self.folder = root / "source", root / "venv"
        shutil.copytree(CHECKOUT / "src", self.source / "src", ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(CHECKOUT / name, self.source)
        venv.create(self.folder, symlinks=True)
        (next(self.folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def edit(self, name, pattern, text):
        path = self.source / "src/kuntur" / name
        path.write_text(re.sub(pattern, text, path.read_text(), count=1))

    def install(self, version):
        self.edit("version.py", r'(?m)^VERSION = ".*"', f'VERSION = "{version}"')
        build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
        subprocess.run(build, cwd=self.source, check=True, capture_output=True)
        (wheel,) = self.source.glob(f"dist/kuntur-{version}-*.whl")
        pip = [self.folder / "bin/python", "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", wheel]
        subprocess.run(pip, check=True, capture_output=True)


def keeper_of(machine):
    return re.findall(r"The keeper is process (\d+)", machine.log("WorkerLog"))[-1]


def test_the_master_passes_over_a_broken_wheel_keeps_jobs_through_a_good_one_and_else_lets_them_retire():
    with Machine() as machine:
        installation = Installation(machine.root)
        installation.install("1.0")
        del machine.env["CONDOR_CONFIG"]
        machine.env |= {
            "PATH": f"{installation.folder}/bin{os.pathsep}{machine.env['PATH']}",
            "_CONDOR_MASTER_CHECK_NEW_EXEC_INTERVAL": "1",
            "_CONDOR_MASTER_NEW_BINARY_DELAY": "1",
            "_CONDOR_MaxJobRetirementTime": "3600",
            "_CONDOR_NUM_CPUS": "2",
        }
        machine.require_no_site_config()
        assert machine.start().facts().version == "1.0"
        script = machine.root / "job.sh"
        script.write_text(f"#!/bin/sh\ncd {machine.root}\necho $$ >> $1\nuntil [ -e gate ]; do sleep 0.2; done\n")
        script.chmod(0o755)
        for name, seconds in (("patient", 3600), ("hasty", 0)):
            commands = f"arguments={name}", f"max_job_retirement_time={seconds}"
            machine.run("condor_submit", "executable=job.sh", "log=log", *commands, "-queue", "1")
            until((machine.root / name).exists, "the job to start")
        worker, keeper = machine.daemons()["worker"].pid, keeper_of(machine)

        installation.edit("worker/__main__.py", r"\nimport ", "\nimport missing_library\nimport ")
        installation.install("1.1")
        assert "missing_library" in until(lambda: machine.facts().trouble, "the trial to fail")
        assert (machine.facts().version, machine.daemons()["worker"].pid) == ("1.0", worker)

        installation.edit("worker/__main__.py", "import missing_library\n", "")
        installation.edit("keeper/main.py", r"\Z", "# Another build.\n")
        installation.install("2.0")
        until(lambda: (facts := machine.facts()) and facts.version == "2.0", "the new version")
        assert machine.facts().pid == machine.master.pid
        until(lambda: "with 2 attempts" in machine.log("WorkerLog"), "the keeper to be carried over")
        assert "Kuntur 2.0: the worker starts" in machine.log("WorkerLog")
        assert "is replacing itself" in machine.log("WorkerLog")
        assert keeper_of(machine) == keeper

        installation.edit("worker/keeper_link.py", r"HANDOVER_FORMAT = \d+", "HANDOVER_FORMAT = 0")
        assert machine.run("condor_q", "-af", "JobStatus", "NumJobStarts").stdout == "2 1\n2 1\n"
        installation.install("3.0")
        until(lambda: "cannot become this version" in machine.log("WorkerLog"), "the retirement to begin")
        until(lambda: machine.run("condor_q", "-af", "JobStatus").stdout == "2\n1\n", "the hasty job's eviction")
        claimed = "condor_status", "-constraint", "DynamicSlot", "-af", "Activity"
        until(lambda: machine.run(*claimed).stdout == "Retiring\n", "the other job to be retiring")
        assert "is being upgraded" in machine.run("condor_status", "-af", "ClosedReason").stdout
        assert keeper_of(machine) == keeper

        (machine.root / "gate").touch()
        machine.run("condor_wait", "-wait", "60", "log")
        history = machine.run("condor_history", "-af", "Args", "ExitCode", "NumJobStarts").stdout
        assert sorted(history.splitlines()) == ["hasty 0 2", "patient 0 1"]
        assert len((machine.root / "patient").read_text().split()) == 1
        assert keeper_of(machine) != keeper
