"""HTCondor's own clients, installed once outside this environment, in a cache that the test accounts can read."""

import fcntl
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("KUNTUR_TEST_CACHE", "/var/cache/kuntur-tests"))
_CONDA_PACKAGES = ("python=3.11", "htcondor=25.7.2")
_PYPI_PACKAGES = ("htcondor==24.12.*", "snakemake==9.*", "snakemake-executor-plugin-htcondor==0.3.0")


@cache
def commands() -> Path:
    """The folder of conda-forge's condor_q and the rest."""
    folder = CACHE / "htcondor-25"
    if not (shutil.which("micromamba") or _is_installed(folder, _CONDA_PACKAGES)):
        pytest.skip("micromamba, which installs HTCondor's commands, is not on PATH")
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder, "-c", "conda-forge", *_CONDA_PACKAGES]
    return _install(folder, _CONDA_PACKAGES, create)


@cache
def version_24() -> Path:
    """The folder of a `python` that has version 24 of the bindings, and of `snakemake`."""
    folder = CACHE / "htcondor-24"
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", *_PYPI_PACKAGES]
    return _install(folder, _PYPI_PACKAGES, [sys.executable, "-m", "venv", folder], install)


def _is_installed(folder, packages):
    receipt = folder / "receipt"
    return receipt.exists() and receipt.read_text().split() == list(packages)


def _install(folder, packages, *steps):
    CACHE.mkdir(parents=True, exist_ok=True)
    CACHE.chmod(0o755)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_installed(folder, packages):
            shutil.rmtree(folder, ignore_errors=True)
            for step in steps:
                done = subprocess.run(step, capture_output=True, text=True, umask=0o022)
                assert done.returncode == 0, f"{step}: {done.stdout}{done.stderr}"
            (folder / "receipt").write_text("\n".join(packages))
    return folder / "bin"
