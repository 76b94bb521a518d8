"""A trial start of the installed version: it reads the config and imports every daemon, and starts nothing."""

import importlib
import sys

from kuntur.config.overrides import RuntimeSettings
from kuntur.daemon.imports import import_packages
from kuntur.errors import KunturError
from kuntur.master.configs import Configs

_PACKAGES = ("daemon", "security", "master", "manager", "access", "worker", "keeper", "transfer")


def main() -> int:
    try:
        Configs(RuntimeSettings())
    except KunturError as error:
        print(error, file=sys.stderr)
        return 1
    importlib.import_module("kuntur.cli.condor_master")
    import_packages(*(f"kuntur.{package}" for package in _PACKAGES))
    return 0


if __name__ == "__main__":
    sys.exit(main())
