"""Reads the statements that config files and submit files share."""

import re
from collections.abc import Callable, Iterator

from kuntur.config.conditions import KEYWORDS, Conditions
from kuntur.config.lines import SPACES, Lines
from kuntur.config.macros import Expander
from kuntur.config.syntax import MacroError
from kuntur.errors import Finding, InputError

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 2000

_STATEMENT = re.compile(r"([^\s=:]*+)\s*+([^=:@]*+)(=|:|@=|)\s*+(.*)", re.ASCII | re.DOTALL)
_NAME = re.compile(r"[\w./]+", re.ASCII)


class Definition:
    """`name = value`. In `value`, references to `name` itself are already replaced, and the rest is unexpanded.

    `written` is the value before that. One that a `use` line made has that line's place, and `template` says which,
    as in "ROLE:Submit+0".
    """

    __slots__ = ("file", "line", "name", "template", "value", "written")

    def __init__(self, name: str, value: str, file: str, line: int = 0, template: str = "", written: str = "") -> None:
        self.name = name
        self.written = written or value
        self.value = value
        self.file = file
        self.line = line
        self.template = template


class Statement:
    """A line that the shared language does not know, such as `queue`. Its reader may take more from `lines`."""

    __slots__ = ("file", "line", "lines", "text")

    def __init__(self, text: str, file: str, line: int, lines: Lines) -> None:
        self.text = text
        self.file = file
        self.line = line
        self.lines = lines


class _Source:
    """A file, or a template that stands at the line which used it."""

    def __init__(self, text: str, file: str, template: str = "", used_at: int = 0) -> None:
        self.lines = Lines(text, file)
        self.file = file
        self.template = template
        self._used_at = used_at

    @property
    def line(self) -> int:
        return self._used_at or self.lines.line


def own_keys(name: str, prefixes: tuple[str, ...]) -> tuple[str, ...]:
    """The references by which a definition of `name` means its own earlier value."""
    key = name.lower()
    prefix, _, bare = key.partition(".")
    return (key, bare) if bare and prefix in prefixes else (key,)


def _no_templates(category: str, name: str) -> str | None:
    return None


class Reader:
    """Follows `if`, `include`, `use`, `error` and `warning`, and hands each definition to `define` in turn.

    `define` must make it visible to `expander`. `template(category, name)` gets both in lower case and gives the text
    or None; an empty name asks whether the category exists. `prefixes` are the subsystem and local name.
    """

    def __init__(
        self,
        expander: Expander,
        define: Callable[[Definition], None],
        *,
        is_submit: bool = False,
        run_commands: bool = True,
        template: Callable[[str, str], str | None] = _no_templates,
        prefixes: tuple[str, ...] = (),
    ) -> None:
        self.warnings: list[Finding] = []
        self.included: list[str] = []
        self.skipped_commands: list[str] = []
        self._expander = expander
        self._define = define
        self._is_submit = is_submit
        self._run_commands = run_commands
        self._template = template
        self._prefixes = prefixes
        self._open: list[str] = []
        self._entered = 0

    def read(self, text: str, file: str) -> Iterator[Statement]:
        """Lazy: nothing after a statement is read until the next one is asked for. Raises InputError."""
        return self._read(_Source(text, file))

    def assign(self, name: str, value: str, file: str, line: int = 0, template: str = "") -> None:
        """Define one macro as a line of a file would. Raises MacroError."""
        name = self._expander.expand(name)
        if self._is_submit and name[:1] in ("+", "-"):
            self._define(Definition(f"MY.{name[1:]}", value if name[0] == "+" else "", file, line, template))
            return
        if not _NAME.fullmatch(name):
            if "\u00a0" in name:
                problem = f"{name[:80]!a} has a no-break space, as text pasted from a web page does."
                raise MacroError(problem, "Type the line again.")
            raise MacroError(
                f"{name[:80]!a} cannot be a name.", "Use only the letters A to Z, digits, '_' and '.' before the '='."
            )
        resolved = self._expander.resolve_self(value, *own_keys(name, self._prefixes))
        self._define(Definition(name, resolved, file, line, template, value))

    def _read(self, source: _Source) -> Iterator[Statement]:
        self._open.append(source.template or source.file)
        conditions = Conditions(self._expander, lambda category, name: self._template(category, name) is not None)
        try:
            while (text := source.lines.logical()) is not None:
                if text[0] == ":" and (conditions.open_line or text.startswith(":if ")):
                    text = text[1:]
                first, *rest = text.split(None, 1) or [""]
                if first.lower() in KEYWORDS:
                    conditions.follow(first.lower(), "".join(rest), source.line)
                else:
                    yield from self._statement(text, source, conditions.is_live)
        except MacroError as error:
            raise error.at(source.file, source.line) from None
        finally:
            self._open.pop()
        if conditions.open_line:
            raise InputError(source.file, conditions.open_line, "This 'if' is never closed.", "Add an 'endif'.")

    def _statement(self, text: str, source: _Source, is_live: bool) -> Iterator[Statement]:
        parts = _STATEMENT.match(text)
        assert parts
        name, between, operator, value = parts.groups()
        line = source.line
        keyword = name.lower().removeprefix("@")
        if not is_live:
            return
        if operator == ":" and keyword in ("include", "use", "error", "warning"):
            yield from self._directive(keyword, between.split(), value, source)
        elif not operator or (self._is_submit and (between or operator == ":" or keyword == "queue")):
            yield Statement(text, source.file, line, source.lines)
        else:
            self._note_odd_form(name, between, operator, source)
            template = source.template and f"{source.template}+{source.lines.line - 1}"
            if operator == "@=":
                value = _block(value, source)
            self.assign(name, value, source.file, line, template)

    def _note_odd_form(self, name: str, between: str, operator: str, source: _Source) -> None:
        if between:
            problem = f"This line sets {name}: the words '{between.strip()[:80]}' before its '{operator}' are dropped."
            self.warnings.append(Finding(source.file, source.line, problem, "Write one name, with no space in it."))
        elif operator == ":" and name.lower() != "runbenchmarks":
            problem = f"{name} is set with ':', which is obsolete."
            self.warnings.append(Finding(source.file, source.line, problem, f"Write '{name} = ...'."))

    def _directive(self, keyword: str, options: list[str], value: str, source: _Source) -> Iterator[Statement]:
        if keyword == "include":
            yield from self._include(options, value, source)
        elif keyword == "use":
            yield from self._use(self._expander.expand(" ".join(options)), value, source)
        elif keyword == "error":
            remedy = "Correct its arguments." if source.template else "(From an 'error' line.)"
            raise MacroError(self._expander.expand(value), remedy)
        else:
            remedy = "Remove it from this line." if source.template else "(From a 'warning' line.)"
            self.warnings.append(Finding(source.file, source.line, self._expander.expand(value), remedy))

    def _include(self, options: list[str], target: str, source: _Source) -> Iterator[Statement]:
        from kuntur.config.includes import Include

        include = Include(options, target, self._expander)
        if include.runs_command and not self._run_commands:
            self.skipped_commands.append(include.target)
        elif fetched := include.fetch():
            text, file = fetched
            self.included.append(file)
            if include.trouble:
                self.warnings.append(Finding(source.file, source.line, include.trouble, "Mend that command."))
            yield from self._enter(_Source(text, file))

    def _use(self, category: str, choices: str, source: _Source) -> Iterator[Statement]:
        from kuntur.config.use import chosen_templates

        for name, text in chosen_templates(category, choices, self._template):
            template = source.template if name.startswith("_") else f"{category.upper()}:{name}"
            yield from self._enter(_Source(text, source.file, template, source.line))

    def _enter(self, source: _Source) -> Iterator[Statement]:
        self._entered += 1
        if self._entered > MAX_INCLUDES:
            raise MacroError(
                f"More files and templates are included than the limit of {MAX_INCLUDES:,}.",
                "Look for files that each include the next one twice.",
            )
        if len(self._open) >= MAX_INCLUDE_DEPTH:
            name = source.template or source.file
            loop = (
                [*self._open[len(self._open) - self._open[::-1].index(name) - 1 :], name] if name in self._open else []
            )
            raise MacroError(
                f"Includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}.",
                f"Break the loop {' -> '.join(loop)}." if loop else "Include the files from one place.",
            )
        return self._read(source)


def _block(tag: str, source: _Source) -> str:
    """The lines of `NAME @=tag`, up to `@tag`."""
    first = source.line
    lines = []
    end = f"@{tag.strip(SPACES)}"
    while (text := source.lines.logical()) != end:
        if text is None:
            raise InputError(source.file, first, "This '@=' value never ends.", f"End it with a line '{end[:80]}'.")
        lines.append(text)
    return "\n".join(lines)
