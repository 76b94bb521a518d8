"""Expands the macros of config files and submit files."""

import os
import re
from collections.abc import Callable, Mapping

from kuntur.config.syntax import Macro, MacroError, Template, is_file_function, join_within_limit, template_of

MAX_MACRO_DEPTH = 100
MAX_SUBSTITUTIONS = 100_000
MAX_CHARACTERS_WRITTEN = 64 * 2**20

_DOLLAR = re.compile(r"\$(\$)|\$\(DOLLAR\)(\$?)", re.IGNORECASE)

Lookup = Callable[[str], str | None]


class Expander:
    """Expands texts against one table. `lookup` gets a name in lower case, and gives its unexpanded value or None.

    Nothing is remembered from one call of `expand` to the next, so the table may change between them.
    """

    def __init__(self, lookup: Lookup, environ: Mapping[str, str] | None = None, cwd: str = "") -> None:
        self.lookup = lookup
        self.environ = os.environ if environ is None else environ
        self.cwd = cwd
        self.draws = 0
        """How many random values have been drawn: a text is constant only if expanding it leaves this as it was."""

    def expand(self, text: str) -> str:
        """Raises MacroError."""
        return Expansion(self).whole(text) if "$" in text else text

    def resolve_self(self, text: str, *keys: str) -> str:
        """Replace only the references to `keys`, by their present unexpanded values: what `A = $(A) more` needs."""
        if "$" not in text:
            return text
        lowered = text.lower()
        if not any(key in lowered for key in keys):
            return text
        pieces = []
        for part in template_of(text).parts:
            if isinstance(part, str):
                pieces.append(part)
            elif part.key in keys and not part.function:
                pieces.append(self.lookup(part.key) or self.resolve_self(part.default or "", *keys))
            elif part.key in keys and is_file_function(part.function):
                pieces.append(self.expand(part.text))
            else:
                pieces.append(part.text)
        return join_within_limit(pieces)


class Expansion:
    """One call of `Expander.expand`, with its limits."""

    __slots__ = ("_active", "_arguments", "_known", "_substitutions", "_written", "expander")

    def __init__(self, expander: Expander) -> None:
        self.expander = expander
        self._active: list[str] = []
        self._known: dict[str, str] = {}
        self._arguments: dict[str, str] = {}
        self._substitutions = 0
        self._written = 0

    def whole(self, text: str) -> str:
        text = self._pass(template_of(text))
        if "$" not in text:
            return text
        # Pieces that were plain text apart may spell a macro together.
        text = self._settle(text)
        return _DOLLAR.sub(r"$\1\2", text)

    def argument(self, word: str) -> str | None:
        """The expanded value of the macro that a function's argument names, if there is one."""
        raw = self.expander.lookup(word.lower())
        if raw is None or "$" not in raw:
            return raw
        value = self._arguments.get(word)
        if value is None:
            draws = self.expander.draws
            # A call counts as two levels, as it takes twice as much of Python's stack.
            self._enter("")
            self._enter(word)
            value = self.whole(raw)
            del self._active[-2:]
            if draws == self.expander.draws:
                self._arguments[word] = value
        return value

    def _settle(self, text: str) -> str:
        for _ in range(MAX_MACRO_DEPTH):
            if "$" not in text or not (template := Template(text)).has_macros:
                return text
            text = self._pass(template)
        raise self._too_deep()

    def _nested(self, name: str, text: str) -> str:
        template = template_of(text)
        if not template.has_macros:
            return text
        self._enter(name)
        text = self._pass(template)
        if template.is_open:
            text = self._settle(text)
        self._active.pop()
        return text

    def _pass(self, template: Template) -> str:
        self._substitutions += len(template.parts)
        if self._substitutions > 2 * MAX_SUBSTITUTIONS or self._written > MAX_CHARACTERS_WRITTEN:
            raise MacroError(
                f"Expanding this value passes the limit of {MAX_SUBSTITUTIONS:,} substitutions, or of "
                f"{MAX_CHARACTERS_WRITTEN >> 20} MB of work.",
                "Look for macros that each repeat the one before.",
            )
        text = join_within_limit([part if isinstance(part, str) else self._value(part) for part in template.parts])
        self._written += len(text)
        return text

    def _value(self, macro: Macro) -> str:
        if macro.function:
            return self._call(macro)
        raw = self.expander.lookup(macro.key)
        if not raw:
            default = macro.default or ""
            return self._nested("", default) if "$" in default else default
        if "$" not in raw:
            return raw
        value = self._known.get(macro.key)
        if value is None:
            draws = self.expander.draws
            value = self._nested(macro.name, raw)
            if draws == self.expander.draws:
                self._known[macro.key] = value
        return value

    def _call(self, macro: Macro) -> str:
        if macro.function == "ENV":
            value = self.expander.environ.get(macro.name, "UNDEFINED" if macro.default is None else macro.default)
        else:
            from kuntur.config.functions import call

            value = call(self, macro.function, macro.name)
            self._written += len(value)
        return self._nested("", value) if "$" in value else value

    def _enter(self, name: str) -> None:
        """Only a loop reaches the depth limit in practice, so loops are looked for only there."""
        self._active.append(name)
        if len(self._active) > MAX_MACRO_DEPTH:
            raise self._too_deep()

    def _too_deep(self) -> MacroError:
        names = [name for name in self._active if name]
        keys = [name.lower() for name in names]
        for end, key in enumerate(keys):
            if key in keys[:end]:
                loop = " -> ".join(names[keys.index(key) : end + 1])
                return MacroError(f"Macros refer to each other in a loop: {loop}.", "Give one of them a plain value.")
        return MacroError(f"Macros nest deeper than the limit of {MAX_MACRO_DEPTH}.", "Shorten the chain.")
