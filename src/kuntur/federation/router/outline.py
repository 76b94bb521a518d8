"""What the text of a route says before any job is at hand: its settings, its tests, and its mistakes."""

import re
from collections.abc import Iterator

from kuntur.classad import ParseError, parse
from kuntur.config import Config
from kuntur.config.macros import Expander
from kuntur.config.syntax import MacroError
from kuntur.config.text import read_text
from kuntur.errors import InputError

_ASSIGNMENT = re.compile(r"([\w.]+)\s*=(?![=?!])\s*(.*)")
_SETTERS = ("set", "default", "evalset")
_WITH_VALUE = (*_SETTERS, "evalmacro")
_TESTS = ("requirements", "universe")
_OTHER_VERBS = ("copy", "rename", "delete", "name", "transform", "use", "error", "warning", "elif", "else")
_VERBS = "SET, DEFAULT, EVALSET, EVALMACRO, COPY, RENAME, DELETE, REQUIREMENTS or UNIVERSE"


class Outline:
    """Raises InputError, with the line of the config that is at fault."""

    def __init__(self, config: Config, knob: str) -> None:
        self.knob = knob
        self.body = config.raw(knob) or ""
        self.file, self.line = config.origin(knob)
        self.settings: dict[str, tuple[str, int]] = {}
        """The unexpanded text and the line of each macro and test outside any `if`, by its name in lower case."""
        self.is_only_in_if: dict[str, int] = {}
        self.macros: list[tuple[str, str, int]] = []
        self.attributes: list[tuple[str, str, int]] = []
        """The name, the unexpanded text and the line of each macro, and of each attribute that is set."""
        self._config = config
        if self.body.lstrip().startswith("["):
            raise self.mistake(self.line, "it is a ClassAd, the form before HTCondor 9", f"Write lines of {_VERBS}.")
        depth = 0
        for number, line in self._lines():
            verb, rest = [*line.split(None, 1), ""][:2]
            if assignment := _ASSIGNMENT.fullmatch(line):
                self._note(assignment[1], assignment[2], number, depth)
                self.macros.append((assignment[1], assignment[2], number))
            elif verb.lower() in ("if", "endif"):
                depth += 1 if verb.lower() == "if" else -1
            else:
                self._check(verb, rest, number)
                if verb.lower() in _TESTS:
                    self._note(verb, rest, number, depth)
                elif verb.lower() in _SETTERS and len(operands := rest.split(None, 1)) == 2:
                    self.attributes.append((operands[0], operands[1], number))
        if depth:
            raise self.mistake(self.line, "its if and endif lines do not pair up", "Close each if with endif.")

    def value(self, name: str) -> str | None:
        if name not in self.settings:
            return None
        text, number = self.settings[name]
        expander = Expander(lambda key: self.settings[key][0] if key in self.settings else self._config.raw(key), {})
        try:
            return expander.expand(text).strip()
        except MacroError as error:
            raise self.mistake(number, str(error), "Correct it.") from None

    def line_of(self, name: str) -> int:
        return self.settings.get(name, ("", self.line))[1]

    def mistake(self, line: int, problem: str, remedy: str) -> InputError:
        return InputError(self.file, line, f"In {self.knob}, {problem.rstrip('.')}.", remedy)

    def _note(self, name: str, text: str, number: int, depth: int) -> None:
        if depth:
            self.is_only_in_if[name.lower()] = number
        else:
            self.settings[name.lower()] = text, number

    def _lines(self) -> Iterator[tuple[int, str]]:
        """The body has lost its comments and blank lines, so each line's number is looked for in the file."""
        try:
            written = [line.strip().removesuffix("\\").rstrip() for line in read_text(self.file).split("\n")]
        except (OSError, InputError):
            written = []
        number, block_end = self.line, ""
        for line in filter(None, map(str.strip, self.body.split("\n"))):
            later = range(number, len(written))
            number = next((at + 1 for at in later if written[at] and line.startswith(written[at])), number)
            if block_end or line.startswith("#"):
                block_end = "" if line == block_end else block_end
            elif block := re.fullmatch(r"[\w.]+\s*@=\s*(\w+)", line):
                block_end = f"@{block[1]}"
            else:
                yield number, line

    def _check(self, verb: str, rest: str, number: int) -> None:
        if "$" in verb or verb.lower() in (*_OTHER_VERBS, "universe"):
            return
        if verb.lower() not in (*_WITH_VALUE, *_TESTS):
            raise self.mistake(number, f"{verb[:40]} is not a command", f"Begin the line with {_VERBS}.")
        # A macro may stand for a job's attribute, which is not known yet.
        if "$" not in rest:
            expression = [*rest.split(None, 1), "", ""][1] if verb.lower() in _WITH_VALUE else rest
            try:
                parse(expression)
            except ParseError as error:
                remedy = "Leave out the = after the attribute's name." if expression.startswith("=") else "Correct it."
                raise self.mistake(
                    number, f"{expression[:60]!r} is not an expression: {str(error).partition('. ')[0]}", remedy
                ) from None
