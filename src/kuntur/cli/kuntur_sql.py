"""kuntur sql"""

from contextlib import closing

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.grids import GRID_OPTIONS, write_grid
from kuntur.config import load_config

COMMAND = Command(
    "kuntur sql",
    "Query the views jobs, history, runs, machines and usage. It is for administrators, and cannot write.",
    "[OPTIONS] QUERY",
    [*GRID_OPTIONS, Option("timeout", "Give up after this long. By default 60", "SECONDS")],
    "kuntur sql 'select owner, count(*) from history group by owner'",
)


def _query(arguments: Arguments) -> int:
    from kuntur.store.location import open_as_administrator

    if len(arguments.words) != 1 or not arguments.words[0].strip():
        raise UsageError("Give one query, in quotes.")
    with closing(open_as_administrator(load_config("NEGOTIATOR"))) as database:
        write_grid(arguments, *database.inquire(arguments.words[0], max(1, arguments.integer("timeout") or 60)))
    return 0


def main() -> int:
    return COMMAND.run(_query)
