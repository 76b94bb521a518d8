"""The flags with which condor_q, condor_status and condor_history choose their output."""

import os
from collections.abc import Mapping

from kuntur.cli.options import Arguments, Given, Option, UsageError
from kuntur.cli.output.pattern import unescape
from kuntur.cli.output.table import Column, Layout, Renderer, Table
from kuntur.cli.selecting import checked

OUTPUT_OPTIONS = (
    Option("af autof|ormat", "Print these values; after a colon, any of jlhVr,tng", "EXPR...", modifiers=True),
    Option("f|ormat", "Print a value through a printf pattern", "PATTERN EXPR"),
    Option("pr|int-format", "Lay the table out as this file says", "FILE"),
    Option("l|ong", "Print whole ads; after a colon, json, jsonl, xml or new", modifiers=True),
    Option("js|on", "Print whole ads as JSON"),
    Option("x|ml", "Print whole ads as XML"),
    Option("at|tributes", "Keep whole ads to these attributes", "A,B,C"),
    Option("w|ide", "Do not cut lines to the terminal; or cut them at :WIDTH", modifiers=True),
)
_AUTOFORMAT_LETTERS = "jlhVro,tng"
_FORMS = ("long", "json", "jsonl", "xml", "new")


def whole_ad_form(arguments: Arguments) -> str | None:
    forms = set()
    for given in arguments.every(*_FORMS):
        forms |= {given.name, *given.modifiers.split(",")} - {"", "nosort", "auto"}
    if unknown := forms.difference(_FORMS):
        raise UsageError(f"-long:{min(unknown)} is not a form. Use one of {', '.join(_FORMS)}.")
    if len(forms - {"long"}) > 1:
        raise UsageError(f"Ads cannot be printed as both {' and '.join(sorted(forms - {'long'}))}. Choose one.")
    return min(forms - {"long"}, default="long") if forms else None


def chosen_attributes(arguments: Arguments) -> list[str] | None:
    lists = arguments.values("attributes")
    return " ".join(lists).replace(",", " ").split() or None


def forced_width(arguments: Arguments) -> int | None:
    text = "".join(given.modifiers for given in arguments.every("wide")[-1:])
    if text and not text.isdecimal():
        raise UsageError(f"-wide:{text} needs a number of columns after the colon.")
    return int(text or 0) or None


def screen_width(arguments: Arguments) -> int | None:
    """The width that tables must fit; None for a pipe, or after a bare -wide."""
    if "wide" in arguments:
        return forced_width(arguments)
    return (os.get_terminal_size(1).columns or None) if os.isatty(1) else None


def custom_layout(arguments: Arguments, renderers: Mapping[str, Renderer], *, widths_cut: bool = True) -> Layout | None:
    """The layout that -af, -format and -print-format give, if any does."""
    uses = arguments.every("af", "format")
    path = arguments.value("print-format")
    if path is not None and path != "!":
        from kuntur.cli.output.layout_file import read_layout

        layout = read_layout(path, renderers, widths_cut=widths_cut)
        width = screen_width(arguments)
        layout.table.line_width = width and width - 1
    elif uses:
        layout = Layout(Table())
        layout.table.field_prefix = layout.table.row_suffix = ""
        layout.has_title = False
    else:
        return None
    for given in uses:
        if given.name == "af":
            _add_autoformat(layout.table, given)
        else:
            pattern, source = given.values
            layout.table.columns.append(Column(checked(source), "", 0, unescape(pattern), cuts=False))
    return layout


def _add_autoformat(table: Table, given: Given) -> None:
    letters = given.modifiers
    if unknown := set(letters).difference(_AUTOFORMAT_LETTERS):
        raise UsageError(f"-af has no modifier {min(unknown)!r}. Use any of {_AUTOFORMAT_LETTERS}")
    if not given.values and "j" not in letters:
        raise UsageError("-af needs at least one attribute or expression after it.")
    table.row_prefix, table.row_suffix = "\n" * ("g" in letters), "\n"
    table.field_prefix = _last_of(letters, {"t": "\t", "g": ""}, " ")
    table.field_suffix = _last_of(letters, {",": ",", "n": "\n"}, "")
    has_headings = "h" in letters or any(column.heading for column in table.columns)
    if "j" in letters:
        table.columns += _id_columns("ID = " * ("l" in letters), has_headings)
    conversion = "%r" if "r" in letters or "o" in letters else "%V" if "V" in letters else "%v"
    for source in map(checked, given.values):
        if has_headings:
            table.columns.append(Column(source, source if "h" in letters else "(expr)", None, conversion))
        else:
            label = source.replace("%", "%%") + " = " if "l" in letters else ""
            table.columns.append(Column(source, "", 0, label + conversion))


def _last_of(letters: str, meanings: Mapping[str, str], default: str) -> str:
    return next((meanings[letter] for letter in reversed(letters) if letter in meanings), default)


def _id_columns(label: str, has_headings: bool) -> list[Column]:
    if has_headings:
        return [
            Column("ClusterId", " ID  ", None, label + "%4d.", has_suffix=False),
            Column("ProcId", "   ", None, "%-3d", has_prefix=False),
        ]
    return [Column("ClusterId", "", 0, label + "%v.", has_suffix=False), Column("ProcId", "", 0, has_prefix=False)]
