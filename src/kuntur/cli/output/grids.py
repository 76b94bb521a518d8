"""Rows of plain values as a table, JSON or CSV."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence

from kuntur.cli.options import Arguments, Option, UsageError
from kuntur.cli.terminal import harmless

GRID_OPTIONS = (Option("json", "Print JSON"), Option("csv", "Print CSV that is safe to open in a spreadsheet"))

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_grid(arguments: Arguments, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if "json" in arguments and "csv" in arguments:
        raise UsageError("Choose one of --json and --csv.")
    if "json" in arguments:
        if twins := [name for name in headings if headings.count(name) > 1]:
            raise UsageError(f"Two columns are named {twins[0]!r}, and JSON would lose one. Rename one with AS.")
        print(json.dumps([dict(zip(headings, map(_finite, row), strict=True)) for row in rows], indent=2, default=str))
    elif "csv" in arguments:
        writer = csv.writer(sys.stdout)
        writer.writerow(map(_inert, headings))
        writer.writerows(map(_inert, row) for row in rows)
    else:
        _write_table(headings, list(rows))


def _finite(value: object) -> object:
    """JSON has no number for infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _inert(value: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _write_table(headings: Sequence[str], rows: list[Sequence[object]]) -> None:
    lines = [[harmless("" if value is None else str(value)) for value in row] for row in (headings, *rows)]
    columns = range(len(headings))
    widths = [max(len(line[column]) for line in lines) for column in columns]
    is_text = [any(isinstance(row[column], str) for row in rows) for column in columns]
    for line in lines:
        cells = (
            cell.ljust(width) if left else cell.rjust(width)
            for cell, width, left in zip(line, widths, is_text, strict=True)
        )
        print("  ".join(cells).rstrip())
