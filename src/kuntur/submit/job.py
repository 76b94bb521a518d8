"""One job's ad while it is built, and the commands that it is built from."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd, ParseError, parse
from kuntur.classad.wire import WireAd, WireValue, to_wire
from kuntur.errors import InputError
from kuntur.submit import values
from kuntur.submit.commands import COMMANDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.submit.context import Context
    from kuntur.submit.files import Files
    from kuntur.submit.findings import Findings
    from kuntur.submit.macros import Macros

    Step = Callable[["Job"], None]

NOTE = "#"
"""Starts the name of an attribute that one step leaves for a later step of the same job. It is no part of the ad."""


class Job:
    """Steps read commands and attributes, and set attributes, through this and nothing else.

    `own` is what steps have set for this job, and `shared` is what it inherits; both are keyed in lower case.
    """

    def __init__(self, context: Context, macros: Macros, findings: Findings, files: Files) -> None:
        self.context = context
        self.config = context.config
        self.macros = macros
        self.files = files
        self.universe = ""
        self.container = ""
        self.is_first = True
        self.own: WireAd = {}
        self.shared: WireAd = {}
        self.spelling: dict[str, str] = {}
        self.expected: set[str] = set()
        """Grows when a step sets an attribute that the builder did not expect."""
        self.findings = findings
        self._texts: dict[str, str | Callable[[], str] | None] = {}

    def forget_commands(self) -> None:
        self._texts.clear()

    def text(self, command: str) -> str | None:
        """The command's value for this job; None if it is absent or empty."""
        try:
            found = self._texts[command]
        except KeyError:
            found = self._texts[command] = self.macros.compile(*_spellings(command))
        if found is None or isinstance(found, str):
            return found
        return found() or None

    def varies(self, command: str) -> bool:
        """Whether a command that has been read can differ among the jobs of this queue statement."""
        return callable(self._texts[command])

    def boolean(self, command: str, default: bool = False) -> bool:
        text = self.text(command)
        if text is None:
            return default
        value = values.truth(text)
        if value is None:
            raise self.bad_value(command, "is neither true nor false.", "Write true or false.")
        return value

    def integer(self, command: str) -> int | None:
        text = self.text(command)
        if text is None:
            return None
        value = values.constant(text)
        if value is None or abs(value) >= 2**63:
            raise self.bad_value(command, "is not a whole number.", "Write a number.")
        return int(value)

    def get(self, attribute: str) -> WireValue | None:
        key = attribute.lower()
        value = self.own.get(key)
        return self.shared.get(key) if value is None else value

    def requests(self) -> list[str]:
        """The attributes that ask for a resource."""
        keys = (key for key in self.spelling if key.startswith("request") and len(key) > 8 and key[7] != "_")
        return [self.spelling[key] for key in sorted(keys) if self.has(key)]

    def has(self, attribute: str) -> bool:
        return self.get(attribute) is not None

    def string(self, attribute: str) -> str:
        value = self.get(attribute)
        return value if isinstance(value, str) else ""

    def flag(self, attribute: str, default: bool = False) -> bool:
        value = self.get(attribute)
        return bool(value) if isinstance(value, int) else default

    def set(self, attribute: str, value: WireValue) -> None:
        key = attribute.lower()
        self.own[key] = value
        if key not in self.expected:
            self.expected.add(key)
            self.spelling.setdefault(key, attribute)

    def set_default(self, attribute: str, value: WireValue) -> None:
        if not self.has(attribute):
            self.set(attribute, value)

    def set_expression(self, attribute: str, text: str, command: str) -> None:
        self.set(attribute, self.expression(text, command))

    def copy_expression(self, command: str) -> None:
        """Give the command's attribute its value, if it has one."""
        if text := self.text(command):
            self.set_expression(COMMANDS[command].attribute, text, command)

    def set_from_knob(self, attribute: str, knob: str) -> None:
        if text := self.config.expression_text(knob):
            self.set(attribute, self.knob_expression(text, knob))

    def expression(self, text: str, command: str) -> WireValue:
        try:
            return _wire(text)
        except ParseError as error:
            problem = f"is not a valid expression: {str(error)[:300].rstrip('.')}."
            raise self.bad_value(command, problem, _remedy_for(command, text, error)) from None

    def knob_expression(self, text: str, knob: str) -> WireValue:
        try:
            return _wire(text)
        except ParseError as error:
            problem = f"{knob} is not a valid expression: {str(error)[:300].rstrip('.')}."
            raise self.config.mistake(knob, problem, "Ask the pool's administrator to mend it.") from None

    def path(self, name: str) -> str:
        """`name` from the job's initial folder."""
        return name if name.startswith("/") and "//" not in name else values.absolute(self.string("#Iwd"), name)

    def ad(self) -> ClassAd:
        """The ad so far, for evaluating in. Reading it tells the builder nothing, so `get` what matters as well."""
        return ClassAd.from_wire({key: value for key, value in (self.shared | self.own).items() if key[0] != NOTE})

    def written(self, command: str) -> str:
        """The command's name as the file spells it."""
        return self.macros.written(*_spellings(command)) or command

    def error(self, command: str, problem: str, remedy: str) -> InputError:
        return InputError(*self.macros.place(*_spellings(command)), problem, remedy)

    def bad_value(self, command: str, problem: str, remedy: str) -> InputError:
        text = self.text(command) or ""
        if any(quote in text for quote in values.CURLY_QUOTES):
            remedy = "It has curly quotes, as from a web page: type straight ones."
        elif values.NO_BREAK_SPACE in text:
            remedy = "It has a no-break space, as from a web page: type the line again."
        elif " #" in text or "\t#" in text:
            remedy = "A # after a value starts no comment: move the comment to a line of its own."
        return self.error(command, f"{self.written(command)} = {values.excerpt(text)} {problem}", remedy)

    def advise(self, command: str, problem: str, remedy: str) -> None:
        self.findings.add(*self.macros.place(*_spellings(command)), problem, remedy)

    def refuse(self, command: str, problem: str, remedy: str) -> None:
        """Stop a real submission of what Kuntur cannot run."""
        if not self.context.dry_run:
            raise self.error(command, problem, remedy)
        self.advise(command, problem, remedy)


def _remedy_for(command: str, text: str, error: ParseError) -> str:
    if "the limit of" in str(error):
        return "Make it smaller."
    if command in ("request_memory", "request_disk", "gpus_minimum_memory"):
        return "Write a size with one of KB, MB, GB and TB, as in 2 GB."
    if not command.startswith("my.") and re.search(r"(?i)\b[0-9]++ ?([smhd]|secs?|mins?|hours?|days?)\b", text):
        return "Times are in seconds, with no unit: two hours is 2 * 3600."
    return "Mend it; text needs double quotes around it."


def _spellings(command: str) -> list[str]:
    return COMMANDS[command].spellings if command in COMMANDS else [command.lower()]


def _wire(text: str) -> WireValue:
    """Numbers and strings that differ for each job are common enough to keep from the parser."""
    if text.isascii() and text.isdigit() and len(text) < 19 and text[0] != "0":
        return int(text)
    if text[0] == '"' == text[-1] and text.count('"') == 2 and "\\" not in text and len(text) < 4096:
        return text[1:-1]
    return to_wire(parse(text))
