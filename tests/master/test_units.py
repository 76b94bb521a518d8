import configparser
import os
import shutil
import subprocess
from pathlib import Path

import pytest

UNITS = sorted((Path(__file__).parents[2] / "packaging/systemd").glob("*.service"))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_systemd_finds_no_fault_in_a_unit(unit, tmp_path):
    command = ["systemd-analyze", "--user" if "personal" in unit.name else "--system", "verify", unit]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_a_unit_restarts_a_crashed_master_and_leaves_its_jobs_alone(unit):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(unit)
    assert [parser["Service"][key] for key in ("Restart", "KillMode", "Delegate")] == ["on-failure", "process", "yes"]
    assert parser["Service"]["ExecStart"].endswith("condor_master -guard")
