"""A trial start of the installed version: it reads the config and imports every daemon, and starts nothing."""

import importlib
import pkgutil
import sys

from kuntur.config.overrides import RuntimeSettings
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
    for name in (f"kuntur.{package}" for package in _PACKAGES):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)
    return 0


if __name__ == "__main__":
    sys.exit(main())
