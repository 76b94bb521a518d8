"""The syntax of `queue [count] [variables] [in | from | matching [options] [slice] items]`."""

from __future__ import annotations

import re

from kuntur.config.syntax import MacroError
from kuntur.submit import values

_KEYWORD = re.compile(r"(?<![^\s(])(in|from|matching)(?=[\s(])", re.IGNORECASE)
_OPTION = re.compile(r"\s*(?:(files|dirs|any)(?=[\s(])|(table)(?:\(([^)]*)\)|(?=\s))|(\[[^\]]*\]?))", re.IGNORECASE)
_SLICE = re.compile(r"\[ *([-+]?[0-9]{1,18})?(?:: *([-+]?[0-9]{1,18})?(?:: *\+?([1-9][0-9]{0,17})?)?)?\]")
_VARIABLE = re.compile(r"[\w.]*[A-Za-z_][\w.]*", re.ASCII)
_FORMS = "Write, for example, 'queue 10', 'queue name in (a, b)' or 'queue a, b from list.txt'."


def queue_arguments(line: str) -> str | None:
    """What follows `queue` or `iterate` on a line; None for any other line."""
    word, *rest = line.split(None, 1) or [""]
    is_queue = word.lower() == "queue" or (len(word) >= 4 and "iterate".startswith(word.lower()))
    return "".join(rest) if is_queue else None


class Table:
    """How a row is cut into values."""

    def __init__(self) -> None:
        self.separator = ","
        self.splits_at_blanks = True
        self.trims = True
        self.header: int | None = None
        self.skip = 0

    def choose(self, options: str) -> None:
        """The options of `from table(...)`."""
        self.splits_at_blanks, self.header = False, 0
        for option in values.file_list(options):
            name, _, value = (part.strip() for part in option.partition("="))
            name, number = name.lower(), int(values.constant(value) or 0) if value else 0
            if name in ("csv", "standard"):
                self.splits_at_blanks, self.header = name == "standard", None
            elif name == "header":
                self.header = None if value.lower() == "none" or number < 0 else number
            elif name == "skip":
                self.skip = max(number, 0)
            elif name == "trim":
                self.trims = bool(number)
            elif name in ("sep", "comma_sep"):
                self.separator = value[:1] if name == "sep" else "," if number else ""
            else:
                raise MacroError(f"{values.excerpt(option)!r} is not an option of a table.", "Use header, sep or csv.")

    def pattern(self) -> re.Pattern[str]:
        ends = self.separator + " \t" if self.separator and self.splits_at_blanks else self.separator or ", \t"
        return re.compile(f"[{re.escape(ends)}]" + "[ \t]*" * self.trims)


class QueueStatement:
    """A statement whose macros are expanded. `source` is the text after its options. Raises MacroError."""

    def __init__(self, text: str) -> None:
        self.variables: list[str] = []
        self.mode = ""
        self.kind = ""
        self.slice = slice(None)
        self.table = Table()
        self.source = ""
        if keyword := _KEYWORD.search(text):
            self.mode = keyword[1].lower()
            self.source = self._after_options(text[keyword.end() :]).strip()
            text = self._before_variables(text[: keyword.start()])
        self.count = _count(text.strip())

    def _after_options(self, text: str) -> str:
        at = 0
        while option := _OPTION.match(text, at):
            kind, table, table_options, brackets = option.groups()
            if brackets:
                self.slice = _slice(brackets)
            elif self.mode != ("from" if table else "matching"):
                raise MacroError(f"'{kind or table}' cannot follow '{self.mode}'.", _FORMS)
            elif table:
                self.table.choose(table_options or "")
            else:
                self.kind = kind.lower()
            at = option.end()
        return text[at:]

    def _before_variables(self, text: str) -> str:
        """Take the variables from the end of `text`, and give back the count before them."""
        start = len(text)
        for word in reversed(list(re.finditer(r"[^\s,]+", text))):
            if not _VARIABLE.fullmatch(word[0][:256]):
                break
            start = word.start()
        self.variables = values.words(text[start:])
        return text[:start].rstrip(", \t")


def _count(text: str) -> int:
    count = values.constant(text) if text else 1
    if count is None or count < 0:
        remedy = "Move the comment to a line of its own." if "#" in text else _FORMS
        raise MacroError(f"{values.excerpt(text)!r} is not a number of jobs.", remedy)
    return int(count)


def _slice(text: str) -> slice:
    found = _SLICE.fullmatch(text)
    if not found:
        raise MacroError(f"{values.excerpt(text)} is not a slice.", "Write [start:end:step], with a step above 0.")
    return slice(*(part and int(part) for part in found.groups()))
