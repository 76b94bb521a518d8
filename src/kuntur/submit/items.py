"""The items of a queue statement: from its own lines, a file, a command or patterns."""

from __future__ import annotations

import os
import re

from kuntur.config.lines import SPACES, Lines
from kuntur.config.syntax import MacroError
from kuntur.config.text import read_input, read_text
from kuntur.submit import values
from kuntur.submit.job import Job
from kuntur.submit.statement import QueueStatement

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_UNIT_SEPARATOR = "\x1f"
_MOST_COLUMNS = 1000
_ROWS_REVIEWED = 1000


def load_items(statement: QueueStatement, following: Lines | None, job: Job) -> list[str] | None:
    """All the items, before any slice; None if they come from outside, and only the file is being judged."""
    source = statement.source
    if source.startswith("("):
        rows = [source[1:-1]] if source.endswith(")") else [source[1:], *_inline(following)]
        rows = [row for row in (row.strip(SPACES) for row in rows) if row]
    elif statement.mode != "from":
        rows = [source]
    elif not job.context.only_judges or _is_file(source, job):
        rows = list(_rows(_outside_text(source, job)))
    else:
        return None
    if statement.mode == "from":
        rows = _below_header(statement, rows)
        _advise_on_rows(statement, rows[:_ROWS_REVIEWED], job)
        return rows
    words = [word for row in rows for word in values.words(row)]
    if statement.mode == "in":
        return words
    return None if job.context.only_judges else _matches(words, statement.kind, job)


def _inline(lines: Lines | None) -> Iterator[str]:
    while lines and (row := lines.logical()) is not None:
        if row.startswith(")"):
            return
        yield row
    raise MacroError("This list of items is never closed.", "End it with a line that starts with ')'.")


def _is_file(source: str, job: Job) -> bool:
    return source != "-" and not source.endswith("|") and os.path.isfile(os.path.join(job.context.cwd, source))


def _outside_text(source: str, job: Job) -> str:
    try:
        if source == "-":
            return read_input(source)
        if source.endswith("|"):
            from kuntur.config.includes import run_for_text

            return run_for_text(source[:-1], job.macros.for_reader)
        return read_text(os.path.join(job.context.cwd, source))
    except OSError as error:
        problem = f"Can't get items from {values.excerpt(source)!r}: {error.strerror or error}."
        raise MacroError(problem, "Name a file, or a command and then |.") from None


def _rows(text: str) -> Iterator[str]:
    """In a list of its own a row may start with #. A final backslash joins it to the next."""
    rows = (row.strip(SPACES) for row in text.split("\n"))
    if "\\" in text:
        rows = (row.rstrip(SPACES) for row in "\n".join(rows).replace("\\\n", "").split("\n"))
    return filter(None, rows)


def _below_header(statement: QueueStatement, rows: list[str]) -> list[str]:
    table = statement.table
    if table.header is None or not rows:
        return rows[table.skip :]
    names = table.pattern().split(rows[table.header], _MOST_COLUMNS) if table.header < len(rows) else [""]
    statement.variables = [name.strip() for name in names]
    if not all(re.fullmatch(r"[\w.]+", name, re.ASCII) for name in statement.variables):
        raise MacroError("The table's header is not a row of names.", "Mend it, or write table(header=none).")
    return rows[table.header + 1 + table.skip :]


def row_splitter(statement: QueueStatement, columns: int) -> Callable[[str], list[str]]:
    """Cuts a row into just `columns` values, of which the last takes all that remains."""
    if columns == 1:
        return lambda row: [row]
    cut, trims = statement.table.pattern().split, statement.table.trims

    def split(row: str) -> list[str]:
        parts = row.split(_UNIT_SEPARATOR, columns - 1) if _UNIT_SEPARATOR in row else cut(row, columns - 1)
        if trims:
            parts = [part.strip(" \t") for part in parts]
        return parts + [""] * (columns - len(parts))

    return split


def _advise_on_rows(statement: QueueStatement, rows: list[str], job: Job) -> None:
    """Rows as a spreadsheet saves them are not cut as a spreadsheet would cut them."""
    if len(statement.variables) < 2:
        return
    split = row_splitter(statement, len(statement.variables))
    for row in rows:
        first, second, *_ = split(row)
        if ";" in first and not second:
            problem, remedy = "is not cut at its semicolons", "Use commas, or write: from table(csv,sep=;)"
        elif first.startswith('"') and (first.count('"') % 2 or '","' in row):
            problem, remedy = "keeps its quotes, which group nothing", "Remove them; with table(csv) only commas cut."
        elif statement.table.splits_at_blanks and row[len(first) :].lstrip(" \t")[:1] == "," != row[len(first)]:
            problem, remedy = "is cut at both the blank and the comma after it", "Remove the blank before the comma."
        else:
            continue
        job.advise("queue", f"The row {values.excerpt(row)!r} {problem}.", remedy)


def _matches(patterns: list[str], kind: str, job: Job) -> list[str]:
    folders = (job.text("submit_match_directories") or "yes").lower()
    kind = kind or {"only": "dirs", "no": "files", "never": "files", "false": "files"}.get(folders, "any")
    found: list[str] = []
    for pattern in patterns:
        names = _glob(pattern, kind, job.context.cwd)
        problem, remedy = f"Nothing matches {values.excerpt(pattern)}.", "Mend the pattern, or create the files."
        if not names and job.boolean("submit_fail_empty_matches"):
            raise MacroError(problem, remedy)
        if not names and job.boolean("submit_warn_empty_matches", True):
            job.advise("queue", problem, remedy)
        found += names
    unique = list(dict.fromkeys(found))
    if job.boolean("submit_allow_duplicate_matches"):
        return found
    if len(unique) < len(found) and job.boolean("submit_warn_duplicate_matches", True):
        job.advise("queue", "Some names match more than one pattern, and count once.", "Make the patterns distinct.")
    return unique


def _glob(pattern: str, kind: str, folder: str) -> list[str]:
    """In order of name, each folder with a final slash."""
    from glob import glob

    names = glob(pattern.replace("[^", "[!"), root_dir=folder)
    marked = (name.rstrip("/") + "/" if os.path.isdir(os.path.join(folder, name)) else name for name in names)
    return sorted(name for name in marked if kind == "any" or name.endswith("/") == (kind == "dirs"))
