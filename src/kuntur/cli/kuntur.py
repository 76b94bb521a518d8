"""`kuntur NAME` runs the module `kuntur_NAME` of this package."""

import importlib
import os
import sys

from kuntur.version import VERSION

_PREFIX = "kuntur_"


def subcommands() -> list[str]:
    files = os.listdir(os.path.dirname(__file__))
    return sorted(file.removeprefix(_PREFIX).removesuffix(".py") for file in files if file.startswith(_PREFIX))


def _overview() -> str:
    summaries = {name: importlib.import_module(f"kuntur.cli.{_PREFIX}{name}").COMMAND.summary for name in subcommands()}
    rows = "".join(f"  {name:<12} {summary}\n" for name, summary in summaries.items())
    return f"Usage: kuntur COMMAND [OPTIONS]\n\n{rows}\nRun 'kuntur COMMAND --help' for its options and an example."


def main() -> int:
    name = sys.argv[1] if len(sys.argv) > 1 else "help"
    if name.lstrip("-") in ("h", "help"):
        print(_overview())
        return 0
    if name.lstrip("-") == "version":
        print(f"kuntur {VERSION}")
        return 0
    if name not in subcommands():
        print(f"ERROR: kuntur has no command {name!r}.\n\n{_overview()}", file=sys.stderr)
        return 1
    del sys.argv[1]
    status: int = importlib.import_module(f"kuntur.cli.{_PREFIX}{name}").main()
    return status
