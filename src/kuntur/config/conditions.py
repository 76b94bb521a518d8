"""`if`, `elif`, `else` and `endif`."""

import re
from collections.abc import Callable

from kuntur.config.macros import Expander
from kuntur.config.syntax import MacroError
from kuntur.version import HTCONDOR_VERSION

MAX_IF_DEPTH = 63
KEYWORDS = ("if", "elif", "else", "endif")

_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_NUMBER = r"-?(\d++\.?\d*+|\.\d++)(e[-+]?\d++)?"
_VERSION = r"version\s*(!?)([<=>]?)(=?)\s*v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?"
_FORMS = (
    "Write 'if defined NAME', 'if version >= 25.0' or 'if $(NAME)', each with an optional '!'. "
    "For more, put the expression in a macro and write 'if $INT(NAME)'."
)


class _Block:
    __slots__ = ("has_else", "is_live", "is_settled", "line")

    def __init__(self, line: int, is_settled: bool) -> None:
        self.line = line
        self.is_settled = is_settled
        self.is_live = False
        self.has_else = False


class Conditions:
    """The open `if` blocks of one file."""

    def __init__(self, expander: Expander, has_template: Callable[[str, str], bool]) -> None:
        self._expander = expander
        self._has_template = has_template
        self._blocks: list[_Block] = []

    @property
    def is_live(self) -> bool:
        return not self._blocks or self._blocks[-1].is_live

    @property
    def open_line(self) -> int:
        """The line of the innermost `if` that is still open, or 0."""
        return self._blocks[-1].line if self._blocks else 0

    def follow(self, keyword: str, condition: str, line: int) -> None:
        if keyword == "if":
            if len(self._blocks) == MAX_IF_DEPTH:
                raise MacroError(
                    f"'if' blocks nest deeper than the limit of {MAX_IF_DEPTH}.", "Add the missing 'endif'."
                )
            self._blocks.append(_Block(line, is_settled=not self.is_live))
        elif not self._blocks:
            raise MacroError(f"This '{keyword}' has no 'if' before it.", "Remove it, or add the 'if'.")
        block = self._blocks[-1]
        if keyword == "endif":
            self._blocks.pop()
        elif block.has_else:
            raise MacroError(f"This '{keyword}' follows an 'else'.", "Put 'else' last, just before 'endif'.")
        else:
            block.has_else = keyword == "else"
            block.is_live = not block.is_settled and (block.has_else or self._holds(condition))
            block.is_settled |= block.is_live

    def _holds(self, condition: str) -> bool:
        text = self._expander.expand(condition).strip()
        simple = text.removeprefix("!").strip().lower()
        verdict = False if not simple and "$" in condition else self._verdict(simple)
        if verdict is None:
            raise MacroError(f"'{text[:80]}' is not a condition that 'if' can test.", _FORMS)
        return verdict != text.startswith("!")

    def _verdict(self, text: str) -> bool | None:
        words = text.split()
        if words[:1] == ["defined"]:
            return self._is_defined(words[1:])
        if text.startswith("version"):
            return _compare_version(text)
        return _literal(text)

    def _is_defined(self, words: list[str]) -> bool | None:
        if len(words) == 2 and words[0] == "use":
            category, _, name = words[1].partition(":")
            return self._has_template(category, name)
        if len(words) != 1:
            return None if words else False
        return bool(self._expander.lookup(words[0])) or _literal(words[0]) is not None


def _literal(text: str) -> bool | None:
    if text in _WORDS:
        return _WORDS[text]
    return float(text) != 0 if re.fullmatch(_NUMBER, text, re.ASCII) else None


def _compare_version(text: str) -> bool | None:
    parts = re.fullmatch(_VERSION, text, re.ASCII)
    if not parts:
        return None
    negated, operator, or_equal, *numbers = parts.groups()
    theirs = [int(number) for number in numbers if number is not None]
    ours = [int(number) for number in HTCONDOR_VERSION.split(".")][: len(theirs)]
    order = "<" if ours < theirs else ">" if ours > theirs else "="
    return (order == (operator or "=") or (order == "=" and bool(or_equal))) != bool(negated)
