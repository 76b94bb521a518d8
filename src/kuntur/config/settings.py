"""A loaded config, as one subsystem sees it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from kuntur.config.defaults import default_of, knobs, usual_spelling
from kuntur.config.detected import CPU_LIMIT_VARIABLES, DETECTED
from kuntur.config.macros import Expander, Lookup
from kuntur.config.old_names import ALIASES, old_list_name
from kuntur.config.reader import Definition, Reader, own_keys
from kuntur.config.repair import has_comment, without_comment, without_empty_parentheses
from kuntur.config.syntax import MacroError
from kuntur.config.values import as_boolean, as_integer, as_number, as_words
from kuntur.errors import Finding, InputError, KunturError

if TYPE_CHECKING:
    from kuntur.classad import Expr

DEFAULT = "<Default>"
DETECTED_SOURCE = "<Detected>"
_WIRE_VERSION = 1

_T = TypeVar("_T")


class Config:
    """Names ignore case. A value is expanded when it is first read, and a bad one raises InputError there."""

    def __init__(self, subsystem: str = "TOOL", environ: Mapping[str, str] | None = None, local_name: str = "") -> None:
        self.subsystem: str = subsystem.upper()
        self.local_name: str = local_name
        self.environ = os.environ if environ is None else environ
        self.is_personal = False
        self.sources: list[str] = []
        self.warnings: list[Finding] = []
        self.definitions: dict[str, Definition] = {}
        """The last definition of each name that the site set, by name in lower case."""
        self.slips: list[Definition] = []
        """Earlier lines that a later one added to, and whose own text may hold a comment or leave an empty `()`."""
        self.consulted: set[str] = set()
        """The names, in lower case, that were looked up while the files were read."""
        self.prefixes = tuple(prefix.lower() for prefix in (local_name, subsystem) if prefix)
        self._scopes = [f"{subsystem}.{local_name}.".lower()] * bool(local_name)
        self._scopes += [*(f"{prefix}." for prefix in self.prefixes), ""]
        self._values: dict[str, str | None] = {}
        self._plain: dict[str, str] = {}
        self._detecting: set[str] = set()

    @classmethod
    def from_text(cls, text: str, subsystem: str = "TOOL") -> Config:
        from kuntur.config.loader import Loader

        loader = Loader(cls(subsystem))
        loader.read(text, "<text>")
        loader.finish()
        return loader.config

    def get(self, name: str) -> str | None:
        """The expanded value, or None if it is unset or empty."""
        key = name.lower()
        if key not in self._values:
            self._values[key] = self._expand(key, self._meant(key, self.raw), self._raw_or_default).strip() or None
        return self._values[key]

    def string(self, name: str) -> str:
        return self.get(name) or ""

    def path(self, name: str) -> str:
        value = self.get(name)
        if value is None and (default := default_of(name.lower())):
            value = self.expand(default)
        return os.path.abspath(value) if value else ""

    def words(self, name: str) -> list[str]:
        return as_words(self.string(name))

    def integer(self, name: str, default: int | None = None) -> int:
        return self._typed(name, as_integer, default, "a whole number")

    def number(self, name: str, default: float | None = None) -> float:
        return self._typed(name, as_number, default, "a number")

    def boolean(self, name: str, default: bool | None = None) -> bool:
        return self._typed(name, as_boolean, default, "True or False")

    def expression(self, name: str) -> Expr | None:
        text = self.expression_text(name)
        if text is None:
            return None
        from kuntur.classad import ParseError, parse

        try:
            return parse(text)
        except ParseError as error:
            raise self.mistake(name, f"{name} is not a valid expression: {error}", "Correct it.") from None

    def expression_text(self, name: str) -> str | None:
        """The value, without the trailing comments of the macros in it, and with each empty `()` filled in."""
        text = self.get(name)
        if text and has_comment(text):
            key = name.lower()
            text = self._expand(key, self._meant(key, self._uncommented), self._uncommented).strip()
        if text and not text.strip("() \t") and text.count("(") == text.count(")"):
            # As True, an empty `PREEMPT = ($(UNSET))` would evict every job.
            text = self.expand(default_of(name.lower()) or "")
        return without_empty_parentheses(text) if text else None

    def names(self) -> list[str]:
        """The names that the site set, as this subsystem reads them, and those of Kuntur's knobs with a default."""
        found = {key: knob.name for key, knob in knobs().items() if knob.default is not None and "<" not in key}
        for key, definition in self.definitions.items():
            scope = next(scope for scope in self._scopes if key.startswith(scope))
            found[key[len(scope) :]] = definition.name[len(scope) :]
        return [found[key] for key in sorted(found)]

    def is_set(self, name: str) -> bool:
        """Whether the site set it, under any of its names."""
        return self._site_definition(name.lower()) is not None

    def origin(self, name: str) -> tuple[str, int]:
        definition = self._site_definition(name.lower())
        if definition is None:
            return DETECTED_SOURCE if name.lower() in DETECTED else DEFAULT, 0
        return definition.file, definition.line

    def mistake(self, name: str, problem: str, remedy: str) -> InputError:
        """An error at the line that set `name`."""
        return InputError(*self.origin(name), problem, remedy)

    def definition(self, name: str) -> Definition | None:
        """The line that gives this subsystem its value of `name`."""
        key = name.lower()
        for scope in self._scopes:
            if found := self.definitions.get(scope + key):
                return found
        return self.definition(ALIASES[key]) if key in ALIASES else None

    def raw(self, name: str) -> str | None:
        """The unexpanded text that `$(name)` stands for."""
        if definition := self.definition(name):
            return definition.value
        key = name.lower()
        return self._detect(key) if key in DETECTED else default_of(key)

    def expand(self, text: str) -> str:
        """Expand any text against this config. Raises MacroError."""
        return Expander(self.raw, self.environ).expand(text)

    def define(self, definition: Definition) -> None:
        """For loading only: those who hold a config rely on it not to change."""
        key = definition.name.lower()
        if "#" in definition.value:
            # `A = $(A) && B` must keep its B, though the earlier A ended in a comment.
            own = own_keys(key, self.prefixes)
            self._plain[key] = Expander(self._uncommented).resolve_self(without_comment(definition.written), *own)
        earlier = self.definitions.pop(key, None)
        if earlier is None:
            definition.value = usual_spelling(key, definition.value)
        elif definition.written != definition.value and _may_hold_slip(earlier):
            self.slips.append(earlier)
        self.definitions[key] = definition
        self._values.clear()

    def forget(self, name: str) -> None:
        """For loading only, as `define` is."""
        self.definitions.pop(name.lower(), None)
        self._values.clear()

    def for_subsystem(self, name: str) -> Config:
        """The same lines with another subsystem's prefixes. `if` lines are not tested again."""
        other = Config(name, self.environ)
        other.is_personal, other.sources, other.warnings = self.is_personal, self.sources, self.warnings
        other.definitions, other._plain = dict(self.definitions), dict(self._plain)
        other.slips, other.consulted = list(self.slips), self.consulted
        return other

    def with_values(self, values: Mapping[str, str], source: str = "<Override>") -> Config:
        other = self.for_subsystem(self.subsystem)
        reader = Reader(Expander(other.raw, other.environ), other.define, prefixes=other.prefixes)
        for name, text in values.items():
            reader.assign(name, text, source)
        return other

    def to_wire(self) -> dict[str, Any]:
        """Plain data. Of the environment it holds only the variables that the config names."""
        definitions = self.definitions.values()
        mentions = " ".join([*(each.value for each in definitions if "$ENV" in each.value), *CPU_LIMIT_VARIABLES])
        return {
            "version": _WIRE_VERSION,
            "is_personal": self.is_personal,
            "sources": self.sources,
            "environ": {name: value for name, value in self.environ.items() if name in mentions},
            "definitions": [_to_row(each) for each in definitions],
            "plain": self._plain,
            "slips": [_to_row(each) for each in self.slips],
            "consulted": sorted(self.consulted),
            "warnings": [[each.file, each.line, each.problem, each.remedy] for each in self.warnings],
        }

    @classmethod
    def from_wire(cls, wire: Mapping[str, Any], subsystem: str) -> Config:
        if wire["version"] != _WIRE_VERSION:
            raise KunturError("The master runs another version of Kuntur than this daemon. Restart the master.")
        config = cls(subsystem, {**os.environ, **wire["environ"]})
        config.is_personal = wire["is_personal"]
        config.sources = list(wire["sources"])
        config.warnings = [Finding(*row) for row in wire["warnings"]]
        config.definitions = {row[0].lower(): Definition(*row) for row in wire["definitions"]}
        config._plain = dict(wire["plain"])
        config.slips = [Definition(*row) for row in wire["slips"]]
        config.consulted = set(wire["consulted"])
        return config

    def _site_definition(self, key: str) -> Definition | None:
        names = (key, old_list_name(key))
        found = (self.definition(name) for name in names if name)
        return next((each for each in found if each and not each.value.startswith("#")), None)

    def _meant(self, key: str, lookup: Lookup) -> str:
        """The text of a knob, with the items that the site lists under its old name."""
        definition = self.definition(key)
        is_comment = definition is not None and definition.value.startswith("#")
        text = (self._raw_or_default(key) if is_comment else lookup(key)) or ""
        old = old_list_name(key)
        if old is None or (old_definition := self.definition(old)) is None or not old_definition.value:
            return text
        # A default such as `*` must not widen what the site allowed under the old name.
        return f"{text}, $({old})" if text and definition and not is_comment else f"$({old})"

    def _raw_or_default(self, key: str) -> str | None:
        """A knob whose value is only a comment has its default. In a site's own macro, `#` may be meant."""
        raw = self.raw(key)
        if raw and raw[0] == "#" and (key in knobs() or raw[1:2] in " \t"):
            return default_of(key)
        return raw

    def _uncommented(self, key: str) -> str | None:
        raw = self._raw_or_default(key)
        definition = self.definition(key)
        if raw and "#" in raw and definition and raw is definition.value:
            return self._plain[definition.name.lower()]
        return raw

    def _expand(self, key: str, text: str, lookup: Lookup) -> str:
        try:
            return Expander(lookup, self.environ).expand(text)
        except MacroError as error:
            raise error.at(*self.origin(key)) from None

    def _detect(self, key: str) -> str:
        name, fact = DETECTED[key]
        if key in self._detecting:
            raise MacroError(f"{name} is needed to work out {name} itself.", "Give a plain value here.")
        self._detecting.add(key)
        try:
            return str(fact(self))
        finally:
            self._detecting.remove(key)

    def _typed(self, name: str, convert: Callable[[str], _T | None], default: _T | None, wanted: str) -> _T:
        text = self.get(name)
        if text is not None and ("#" in text or "(" in text):
            text = self.expression_text(name)
        if text is None:
            if default is not None:
                return default
            text = self.expand(default_of(name.lower()) or "")
        value = convert(text) if text else None
        if value is None:
            problem = f"{name} must be {wanted}, and '{text[:80]}' is not." if text else f"{name} is not set."
            raise self.mistake(name, problem, f"Set it to {wanted}, or to an expression of constants that gives that.")
        return value


def _may_hold_slip(definition: Definition) -> bool:
    return "#" in definition.written or (len(definition.value) < len(definition.written) and "(" in definition.value)


def _to_row(each: Definition) -> list[str | int]:
    return [each.name, each.value, each.file, each.line, each.template, each.written * (each.written != each.value)]
