import importlib
import shlex
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def offline(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, with no pool, among copies of the sample files."""
    shutil.copytree(Path(__file__).parent / "samples", tmp_path, dirs_exist_ok=True)

    def run(line):
        argv = shlex.split(line)
        patch.setattr("sys.argv", argv)
        status = importlib.import_module(f"kuntur.cli.{argv[0]}").main()
        return Outcome(status, *capsys.readouterr())

    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv("CONDOR_CONFIG", "/dev/null")
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield run
    time.tzset()
