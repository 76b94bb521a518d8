"""Columns, and the lines that they make."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from kuntur.cli.output.pattern import Pattern
from kuntur.cli.output.record import Record
from kuntur.cli.terminal import harmless

Row = list[str | None]
"""The text of each column; None where the ad has nothing for it."""

_PRINTED_AS_THEY_ARE = frozenset({int, str})
_BLOCK_LINES = 200


class Renderer:
    """A PRINTAS function. It maps a column's value and the ad to what is shown, or None, and `reads` more of the ad."""

    __slots__ = ("function", "pattern", "reads")

    def __init__(self, function: Callable[[object, Record], object], reads: str = "", pattern: str = "%s") -> None:
        self.function = function
        self.reads = reads.split()
        self.pattern = pattern


class Column:
    """With no `width` a column grows to fit. A negative one aligns left, and 0 leaves the text as it comes.

    `missing` is the mark for a value that is not there; a doubled one fills the column.
    """

    def __init__(
        self,
        source: str,
        heading: str = "",
        width: int | None = None,
        show: str | Renderer = "%v",
        missing: str = "",
        *,
        cuts: bool = True,
        has_prefix: bool = True,
        has_suffix: bool = True,
    ) -> None:
        self.source = source
        self.heading = heading
        self.renderer = None if isinstance(show, str) else show
        self.pattern = Pattern(show if isinstance(show, str) else show.pattern)
        self.grows = width is None
        signed_width = -len(heading) if width is None else width or self.pattern.width
        self.width = abs(signed_width)
        self.is_left = signed_width < 0
        self.missing = missing
        self.cuts = cuts
        self.has_prefix = has_prefix
        self.has_suffix = has_suffix

    def cell(self, record: Record, is_guarded: bool) -> str | None:
        value = self._value(record)
        if value is None and self.renderer:
            return None
        if is_guarded and isinstance(value, str):
            value = harmless(value)
        text = self.pattern.apply(value)
        if self.grows and text is not None:
            self.width = max(self.width, len(text) if self.pattern.is_numeric else _room_for(value))
        return text

    def _value(self, record: Record) -> object:
        if self.renderer:
            return self.renderer.function(record.value(self.source), record)
        if self.pattern.letter == "r":
            return record.unevaluated(self.source)
        value = record.value(self.source)
        if self.pattern.letter == "s" and not isinstance(value, str) and record.stored(self.source) is not None:
            return record.unevaluated(self.source)
        return value

    def fitted(self, text: str | None) -> str:
        if text is None:
            text = self._mark()
        elif self.pattern.is_numeric:
            text = text.rjust(self.width)
        if self.grows:
            self.width = max(self.width, len(text))
        elif self.cuts and self.width:
            text = text[: self.width]
        return text.ljust(self.width) if self.is_left else text.rjust(self.width)

    def _mark(self) -> str:
        if len(self.missing) < 2:
            return self.missing.strip()
        return f"[{self.missing[0] * (self.width - 2)}]" if self.width > 2 else self.missing[0] * bool(self.width)


def _room_for(value: object) -> int:
    """HTCondor sizes a column by these alone. Any other value widens it from its own row on."""
    if type(value) is float:
        return len(f"{value:.15E}") if value else 3
    return len(str(value)) if type(value) in _PRINTED_AS_THEY_ARE else 0


def _write_lines(lines: Iterator[str]) -> None:
    """In blocks, as a terminal or PYTHONUNBUFFERED would make a system call of each line."""
    while block := list(itertools.islice(lines, _BLOCK_LINES)):
        sys.stdout.write("".join(block))


class Table:
    def __init__(self, columns: Sequence[Column] = (), *, is_guarded: bool = False) -> None:
        self.columns = list(columns)
        self.is_guarded = is_guarded
        self.row_prefix = ""
        self.field_prefix = " "
        self.field_suffix = ""
        self.row_suffix = "\n"
        self.line_width: int | None = None
        self.trims = False

    def sources(self) -> list[str]:
        further = [name for column in self.columns if column.renderer for name in column.renderer.reads]
        return [column.source for column in self.columns] + further

    def row(self, record: Record) -> Row:
        return [column.cell(record, self.is_guarded) for column in self.columns]

    def heading(self) -> str:
        if not any(column.heading for column in self.columns):
            return ""
        return self._joined([column.heading.ljust(column.width) for column in self.columns]) + self.row_suffix

    def line(self, row: Row) -> str:
        text = self._joined([column.fitted(cell) for column, cell in zip(self.columns, row, strict=True)])
        return (text.rstrip() if self.trims and self.row_suffix == "\n" else text) + self.row_suffix

    def _joined(self, fields: list[str]) -> str:
        parts = [self.row_prefix]
        for index, (column, field) in enumerate(zip(self.columns, fields, strict=True)):
            if index and column.has_prefix:
                parts.append(self.field_prefix)
            parts.append(field)
            if column.has_suffix and index + 1 < len(fields):
                parts.append(self.field_suffix)
        return "".join(parts)[: self.line_width]

    def write_rows(self, rows: Iterable[Row]) -> None:
        _write_lines(map(self.line, rows))

    def write(self, records: Iterable[Record], *, has_heading: bool = True, streams: bool = False) -> None:
        """Columns that grow see every row before the first is written, unless the table `streams`."""
        if streams or not any(column.grows for column in self.columns):
            lines = self._streamed(records)
        else:
            lines = map(self.line, [self.row(record) for record in records])
        sys.stdout.write(self.heading() if has_heading else "")
        _write_lines(lines)

    def _streamed(self, records: Iterable[Record]) -> Iterator[str]:
        template = self._template()
        names = [column.source for column in self.columns]
        for record in records:
            values = tuple(map(record.wire.get, names))
            if template and _PRINTED_AS_THEY_ARE.issuperset(map(type, values)):
                yield template % values
            else:
                yield self.line(self.row(record))

    def _template(self) -> str:
        """One format for a whole line of strings and integers, if the table is as simple as most of -af's."""
        is_simple = all(c.pattern.letter == "v" and not (c.width or c.grows or c.renderer) for c in self.columns)
        separators = self.row_prefix + self.field_prefix + self.field_suffix + self.row_suffix
        if not is_simple or self.is_guarded or self.trims or self.line_width or "%" in separators:
            return ""
        return self._joined([column.pattern.template for column in self.columns]) + self.row_suffix


class Layout:
    """A table with all that a print-format file can say about it."""

    def __init__(self, table: Table, where: str = "", *, has_summary: bool = False) -> None:
        self.table = table
        self.where = where
        self.has_title = True
        self.has_heading = True
        self.has_summary = has_summary
        self.summary: Table | None = None
        self.order: list[tuple[str, bool]] = []
        """Expressions to sort by, each with whether it descends."""
