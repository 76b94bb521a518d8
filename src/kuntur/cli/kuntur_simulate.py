"""Try a policy on a virtual clock."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from kuntur.cli.options import Arguments, Command, Option, UsageError

if TYPE_CHECKING:
    from kuntur.config import Config
    from kuntur.simulator.results import Results
    from kuntur.simulator.workload import Workload

COMMAND = Command(
    "kuntur simulate",
    "Run a scenario, a trace or the pool's history under one config or two, on a virtual clock.",
    "[OPTIONS] SCENARIO.toml | TRACE.swf | --history",
    [
        Option("c|onfig", "A config file, or 'current' for this machine's. Give two to compare them", "FILE"),
        Option("hi|story", "Replay this pool's completed jobs on its present machines"),
        Option("since", "With --history, how far back to go; 7d by default", "TIME"),
        Option("machines", "For a trace, the pool: 20x32 is 20 machines of 32 cores", "COUNTxCORES"),
        Option("until", "Stop after this much virtual time, as in 12h or 30d", "TIME"),
        Option("pl|ot", "Draw shares, utilisation, waits and lost work in this SVG file", "FILE"),
        Option("j|son", "Print the figures as JSON"),
        Option("po|ol", "With --history, ask the pool whose manager is at this address", "HOST[:PORT]"),
    ],
    "kuntur simulate --config current --config new.conf --plot report.svg --history",
)
_USERS_SHOWN = 20


def _seconds(arguments: Arguments, name: str, default: float | None) -> float | None:
    from kuntur.simulator.scenario import seconds_in

    text = arguments.value(name)
    try:
        return default if text is None else seconds_in(text)
    except ValueError as error:
        raise UsageError(f"--{name}: {error}.") from None


def _workload(arguments: Arguments) -> Workload:
    from kuntur.cli.selecting import open_session
    from kuntur.config import load_config
    from kuntur.simulator import history, scenario, trace

    if len(arguments.words) + ("history" in arguments) != 1:
        raise UsageError("Name one scenario file or trace, or give --history.")
    path = "".join(arguments.words)
    if path.lower().endswith(".gz"):
        raise UsageError(f"{path} is compressed. Unpack it with gunzip first.")
    kind = "history" if "history" in arguments else "trace" if path.lower().endswith(".swf") else "scenario"
    for name, suits in (("since", "history"), ("pool", "history"), ("machines", "trace")):
        if name in arguments and kind != suits:
            raise UsageError(f"--{name} is for a {suits}, not a {kind}.")
    if kind == "history":
        since = time.time() - (_seconds(arguments, "since", None) or 7 * 86400)
        return history.read_history(open_session(load_config(), arguments), since)
    if kind == "scenario":
        return scenario.read_scenario(path)
    size = re.fullmatch(r"([1-9]\d{0,8})[xX]([1-9]\d{0,8})", arguments.value("machines") or "")
    if "machines" in arguments and not size:
        raise UsageError("--machines needs a number of machines and of cores in each, as in 20x32.")
    return trace.read_trace(path, (int(size[1]), int(size[2])) if size else None)


def _configs(arguments: Arguments) -> dict[str, Config]:
    from kuntur.config import load_config
    from kuntur.config.check import check_config

    names = arguments.values("config") or ["current"]
    configs = {
        name: load_config("NEGOTIATOR", None if name == "current" else {**os.environ, "CONDOR_CONFIG": name})
        for name in names
    }
    # A misspelt knob would make a new policy look just like the old one.
    for name in filter("current".__ne__, configs):
        sys.stderr.writelines(f"WARNING: {finding}\n" for finding in check_config(configs[name]))
    return configs


def _plot_path(arguments: Arguments) -> str | None:
    """Checked first, as a simulation may take long."""
    path = arguments.value("plot")
    if path and path.lower().endswith((".png", ".pdf", ".jpg", ".jpeg")):
        raise UsageError(f"--plot draws in SVG. Name the file {os.path.splitext(path)[0]}.svg.")
    if path and not os.path.isdir(os.path.dirname(path) or "."):
        raise UsageError(f"--plot: there is no folder {os.path.dirname(path)}.")
    return path


def _wait(seconds: float) -> str:
    unit, length = next(((u, n) for u, n in (("d", 86400), ("h", 3600), ("m", 60)) if seconds >= 2 * n), ("s", 1))
    return f"{seconds / length:.1f} {unit}"


_ROWS: dict[str, tuple[str, Callable[[float], str]]] = {
    "share": ("share", "{:.1%}".format),
    "completed": ("jobs completed", "{:,}".format),
    "never_started": ("jobs never started", "{:,}".format),
    "mean_wait_seconds": ("mean wait", _wait),
    "p95_wait_seconds": ("95% started within", _wait),
    "evictions": ("evictions", "{:,}".format),
    "lost_core_hours": ("core-hours lost", "{:,.1f}".format),
}


def _print_table(runs: dict[str, Results]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    figures = [results.figures() for results in runs.values()]
    table = Table("", "", *(Column(label, justify="right") for label in runs), box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_row("The pool", "time simulated", *(_wait(results.length) for results in runs.values()))
    table.add_row("", "utilisation", *(f"{results.utilisation():.1%}" for results in runs.values()))
    lost = [sum(user["lost_core_hours"] or 0 for user in each.values()) for each in figures]
    table.add_row("", "core-hours lost", *(f"{hours:,.1f}" for hours in lost), end_section=True)
    users = list(dict.fromkeys(name for each in figures for name in each))
    for user in users[:_USERS_SHOWN]:
        for index, (key, (heading, show)) in enumerate(_ROWS.items()):
            values = [each.get(user, {}).get(key) for each in figures]
            cells = ["-" if value is None else show(value) for value in values]
            table.add_row("" if index else user.removesuffix("@simulated"), heading, *cells)
        table.add_section()
    Console(markup=False, emoji=False, highlight=False).print(table)
    if len(users) > _USERS_SHOWN:
        print(f"{len(users) - _USERS_SHOWN} lighter users are left out; --json has them all.", file=sys.stderr)


def _simulate(arguments: Arguments) -> int:
    import json

    from kuntur.simulator.engine import simulate

    path, configs, workload = _plot_path(arguments), _configs(arguments), _workload(arguments)
    workload.until = _seconds(arguments, "until", None) or workload.until
    runs = {label: simulate(workload, config) for label, config in configs.items()}
    notes = [*workload.notes, *(f"{label}: {note}" for label, results in runs.items() for note in results.notes)]
    sys.stderr.writelines(f"{note}\n" for note in notes)
    if "json" in arguments:
        whole = {
            label: {"seconds": results.length, "utilisation": results.utilisation(), "users": results.figures()}
            for label, results in runs.items()
        }
        print(json.dumps(whole, indent=2))
    else:
        _print_table(runs)
    if path:
        from kuntur.simulator.plots import plot

        with open(path, "wb") as file:
            file.write(plot(runs))
    return 0


def main() -> int:
    return COMMAND.run(_simulate)
