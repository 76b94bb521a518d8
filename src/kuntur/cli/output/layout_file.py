"""The reader of `-print-format` files."""

import re
from collections.abc import Mapping

from kuntur.classad import ParseError, parse
from kuntur.cli.output.job_renderers import JOB_RENDERERS
from kuntur.cli.output.pattern import unescape
from kuntur.cli.output.slot_renderers import SLOT_RENDERERS
from kuntur.cli.output.table import Column, Layout, Renderer, Table
from kuntur.config.text import read_input
from kuntur.errors import InputError

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
_SEPARATORS = {
    "RECORDPREFIX": "row_prefix",
    "RECORDSUFFIX": "row_suffix",
    "FIELDPREFIX": "field_prefix",
    "FIELDSUFFIX": "field_suffix",
}
_COLUMN_SETTINGS = ("AS", "PRINTF", "PRINTAS", "RENDERAS", "WIDTH", "OR")
_COLUMN_SWITCHES = ("NOPREFIX", "NOSUFFIX", "TRUNCATE", "FIT", "LEFT", "RIGHT", "ALWAYS")
_MAX_WIDTH = 9999


def read_layout(path: str, renderers: Mapping[str, Renderer], *, widths_cut: bool = True) -> Layout:
    """`renderers` replace the usual PRINTAS functions of their names."""
    reader = _Reader(path, {**JOB_RENDERERS, **SLOT_RENDERERS, **renderers}, widths_cut)
    continued = ""
    for reader.line_number, line in enumerate([*read_input(path).split("\n"), ""], 1):
        text = continued + line.strip()
        continued = text[:-1] if text.endswith("\\") and not text.startswith("#") else ""
        if text and not continued and not text.startswith("#"):
            reader.take(text)
    if not (reader.layout.table.columns or reader.layout.has_summary):
        raise InputError(path, 0, "It defines no column.", "Put a line that says SELECT, and then one for each column.")
    return reader.layout


class _Reader:
    def __init__(self, path: str, renderers: Mapping[str, Renderer], widths_cut: bool) -> None:
        self.layout = Layout(Table())
        self.line_number = 0
        self._path = path
        self._renderers = renderers
        self._widths_cut = widths_cut
        self._label_separator: str | None = None
        self._section = ""

    def _mistake(self, problem: str, remedy: str) -> InputError:
        return InputError(self._path, self.line_number, problem, remedy)

    def take(self, text: str) -> None:
        keyword, rest = [*text.split(None, 1), ""][:2]
        if keyword in ("SELECT", "SUMMARY", "WHERE", "AND", "GROUP"):
            self._section, text = keyword, rest.removeprefix("BY") if keyword == "GROUP" else rest
        if keyword == "SELECT":
            self._select(rest)
        elif keyword == "SUMMARY":
            self._summary(rest)
        elif text:
            self._continue_section(text.strip())

    def _continue_section(self, text: str) -> None:
        layout = self.layout
        if self._section == "SELECT":
            layout.table.columns.append(self._column(text))
        elif self._section == "SUMMARY":
            layout.summary = layout.summary or Table()
            layout.summary.columns.append(self._column(text))
        elif self._section == "GROUP":
            source, settings = self._expression_and_settings(text, ("AS",), ("ASCENDING", "DESCENDING"))
            layout.order.append((source, "DESCENDING" in settings))
        elif self._section:
            clause = self._checked(text)
            layout.where = f"({layout.where}) && ({clause})" if layout.where else clause
        else:
            raise self._mistake(
                "This comes before SELECT.", "Begin the file with a line that says SELECT, in capitals."
            )

    def _select(self, text: str) -> None:
        switches = ("BARE", "NOTITLE", "NOHEADER", "NOSUMMARY", "LABEL")
        settings = self._settings(text, ("FROM", "SEPARATOR", *_SEPARATORS), switches)
        if settings.get("FROM") == "AUTOCLUSTER":
            raise self._mistake("Kuntur has no autoclusters.", "Remove FROM AUTOCLUSTER.")
        self.layout.has_title = not settings.keys() & {"BARE", "NOTITLE"}
        self.layout.has_heading = not settings.keys() & {"BARE", "NOHEADER"}
        if "LABEL" in settings:
            self._label_separator = unescape(settings.get("SEPARATOR", " = "))
        for keyword in settings.keys() & _SEPARATORS:
            setattr(self.layout.table, _SEPARATORS[keyword], unescape(settings[keyword]))

    def _summary(self, text: str) -> None:
        self.layout.has_summary = "NONE" not in self._settings(text, (), ("STANDARD", "NONE"))

    def _settings(self, text: str, with_values: tuple[str, ...], switches: tuple[str, ...]) -> dict[str, str]:
        words = ("".join(found.groups("")) for found in _WORD.finditer(text))
        settings = {}
        for word in words:
            if word.startswith("#"):
                break
            if word not in with_values + switches:
                raise self._mistake(f"{word} cannot stand here.", f"Use one of {', '.join(with_values + switches)}.")
            value = next(words, None) if word in with_values else ""
            if value is None:
                raise self._mistake(f"{word} ends the line.", "Put its value after it.")
            settings[word] = value
        return settings

    def _expression_and_settings(
        self, text: str, with_values: tuple[str, ...], switches: tuple[str, ...]
    ) -> tuple[str, dict[str, str]]:
        starts = (found.start() for found in _WORD.finditer(text) if found[3] in with_values + switches)
        end = next((start for start in starts if start), len(text))
        return self._checked(text[:end].strip()), self._settings(text[end:], with_values, switches)

    def _checked(self, source: str) -> str:
        try:
            parse(source)
        except ParseError as error:
            raise self._mistake(str(error), "Mend the expression; keywords such as AS are in capitals.") from None
        return source

    def _column(self, text: str) -> Column:
        source, settings = self._expression_and_settings(text, _COLUMN_SETTINGS, _COLUMN_SWITCHES)
        heading, width = unescape(settings.get("AS") or source), self._width(settings.get("WIDTH", "AUTO"))
        renderer = self._renderer(settings.get("PRINTAS") or settings.get("RENDERAS"))
        pattern = renderer.pattern if renderer else "%v"
        if "PRINTF" in settings and "PRINTAS" not in settings:
            pattern = unescape(settings["PRINTF"])
        if self._label_separator is not None:
            label = (heading + self._label_separator).replace("%", "%%")
            heading, width, pattern = "", 0, label + (f"%{width}v" if width and pattern == "%v" else pattern)
        column = Column(
            source,
            heading,
            width,
            Renderer(renderer.function, " ".join(renderer.reads), pattern) if renderer else pattern,
            settings.get("OR", "")[:2],
            cuts="TRUNCATE" in settings or (self._widths_cut and bool(width) and "FIT" not in settings),
            has_prefix="NOPREFIX" not in settings,
            has_suffix="NOSUFFIX" not in settings,
        )
        column.grows = settings.get("WIDTH", "AUTO") == "AUTO"
        column.is_left |= "LEFT" in settings
        return column

    def _width(self, text: str) -> int | None:
        if text != "AUTO" and not re.fullmatch(r"[-+]?[0-9]{1,4}", text):
            raise self._mistake(
                f"{text} is not a width.", f"Write AUTO, or a number from -{_MAX_WIDTH} to {_MAX_WIDTH}."
            )
        return None if text == "AUTO" else int(text)

    def _renderer(self, name: str | None) -> Renderer | None:
        if name is not None and name.upper() not in self._renderers:
            raise self._mistake(f"No function is named {name}.", f"Use one of {', '.join(sorted(self._renderers))}.")
        return None if name is None else self._renderers[name.upper()]
