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


def test_the_master_passes_over_a_broken_wheel_and_restarts_onto_a_good_one_with_jobs_untouched():
    with Machine() as machine:
        installation = Installation(machine.root)
        installation.install("1.0")
        del machine.env["CONDOR_CONFIG"]
        machine.env |= {
            "PATH": f"{installation.folder}/bin{os.pathsep}{machine.env['PATH']}",
            "_CONDOR_MASTER_CHECK_NEW_EXEC_INTERVAL": "1",
            "_CONDOR_MASTER_NEW_BINARY_DELAY": "1",
        }
        machine.require_no_site_config()
        assert machine.start().facts().version == "1.0"
        script = machine.root / "job.sh"
        script.write_text(f"#!/bin/sh\ncd {machine.root}\necho $$ >> starts\nuntil [ -e gate ]; do sleep 0.2; done\n")
        script.chmod(0o755)
        machine.run("condor_submit", "-terse", "executable=job.sh", "log=log", "-queue", "1")
        until((machine.root / "starts").exists, "the job to start")
        worker = machine.daemons()["worker"].pid

        installation.edit("worker/__main__.py", r"\nimport ", "\nimport missing_library\nimport ")
        installation.install("1.1")
        assert "missing_library" in until(lambda: machine.facts().trouble, "the trial to fail")
        assert (machine.facts().version, machine.daemons()["worker"].pid) == ("1.0", worker)

        installation.edit("worker/__main__.py", "import missing_library\n", "")
        installation.install("2.0")
        until(lambda: (facts := machine.facts()) and facts.version == "2.0", "the new version")
        assert machine.facts().pid == machine.master.pid
        assert "Kuntur 2.0: the worker starts" in machine.log("WorkerLog")

        (machine.root / "gate").touch()
        machine.run("condor_wait", "-wait", "60", "log")
        assert machine.run("condor_history", "-af", "ExitCode", "NumJobStarts").stdout == "0 1\n"
        assert len((machine.root / "starts").read_text().split()) == 1
