"""kuntur usage"""

from datetime import UTC, date, datetime, timedelta
from typing import cast, get_args

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.grids import GRID_OPTIONS, write_grid
from kuntur.cli.selecting import POOL, open_session
from kuntur.config import load_config
from kuntur.protocol.usage import QueryUsage, UsageKey

COMMAND = Command(
    "kuntur usage",
    "Report core-hours and efficiency by user, group or day.",
    "[OPTIONS]",
    [
        Option("by", "user, group or day, or several with commas. By default user", "KEYS"),
        Option("since", "The first day, in UTC. By default 30 days before the last", "YYYY-MM-DD"),
        Option("until", "The last day, in UTC. By default today", "YYYY-MM-DD"),
        *GRID_OPTIONS,
        POOL,
    ],
    "kuntur usage --by group,day --since 2026-01-01 --csv",
)

_FIGURES = ("runs", "core_hours", "cpu_hours", "efficiency_percent", "gpu_hours", "lost_core_hours")


def _day(arguments: Arguments, flag: str, default: date) -> date:
    text = arguments.value(flag)
    try:
        return default if text is None else date.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--{flag} needs a day as YYYY-MM-DD, not {text!r}.") from None


def _report(arguments: Arguments) -> int:
    keys = list(dict.fromkeys((arguments.value("by") or "user").lower().replace(",", " ").split()))
    if arguments.words or not set(keys) <= set(get_args(UsageKey)):
        raise UsageError("Choose with --by among user, group and day.")
    last = _day(arguments, "until", datetime.now(UTC).date())
    first = _day(arguments, "since", last - min(timedelta(30), last - date.min))
    if first > last:
        raise UsageError(f"The first day, {first}, is after the last, {last}. Check --since and --until.")
    query = QueryUsage(cast(list[UsageKey], keys), first.isoformat(), last.isoformat())
    rows = [
        [
            *key,
            runs,
            round(cores, 3),
            round(cpu, 3),
            round(100 * cpu / cores, 1) if cores else None,
            round(gpus, 3),
            round(lost, 3),
        ]
        for key, runs, cores, cpu, gpus, lost in open_session(load_config(), arguments).call(query).rows
    ]
    write_grid(arguments, [*keys, *_FIGURES], rows)
    return 0


def main() -> int:
    return COMMAND.run(_report)
