"""Which lines of a config are knobs, and which macros those read."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from kuntur.config.catalog import Entry, catalog, split_prefix
from kuntur.config.defaults import default_of, knobs
from kuntur.config.macros import Expander
from kuntur.config.old_names import modern_name
from kuntur.config.reader import Definition
from kuntur.config.settings import DETECTED_SOURCE, Config
from kuntur.config.syntax import Macro, MacroError, template_of
from kuntur.config.values import as_words
from kuntur.errors import Finding, InputError

# Enough to see what is wrong, and few enough that a config of nothing but bombs is answered at once.
_MAX_FAILURES = 5
_MAX_SUBSYSTEMS = 100
_MAX_EXPANDED_CHARACTERS = 64 * 2**20

EVALUATED_TYPES = ("expression", "integer", "number", "boolean")


class Line:
    """A definition that is in force. `key` is its name in lower case, without a subsystem prefix."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.prefix, self.name = split_prefix(definition.name)
        self.key = self.name.lower()
        self.entry: Entry | None = catalog().find(self.name)
        self.slot_entry = self.entry or (
            catalog().find(bare) if (bare := slot_variant_of(self.key)) != self.key else None
        )
        """As `entry`, but SLOT2_START also counts as START."""
        self.is_written = not definition.template and definition.file != DETECTED_SOURCE
        self.is_supported = self.entry is not None and self.entry.support != "no effect"
        self.expands = False
        self.references: set[str] = set()

    def finding(self, problem: str, remedy: str) -> Finding:
        return Finding(self.definition.file, self.definition.line, problem, remedy)


def macros_in(text: str) -> Iterator[Macro]:
    """The macros of a text, with those in their defaults."""
    for part in template_of(text).parts if "$" in text else ():
        if isinstance(part, Macro):
            yield part
            if part.default and "$" in part.default:
                yield from (each for each in template_of(part.default).parts if isinstance(each, Macro))


def _named_in(text: str) -> set[str]:
    macros = (macro for macro in macros_in(text) if macro.function != "ENV")
    return {word.strip() for macro in macros for word in macro.key.split(",")}


class Survey:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.lines = [Line(definition) for definition in config.definitions.values()]
        self.failures: list[Finding] = []
        self.by_key: dict[str, list[Line]] = {}
        self._lists: dict[str, set[str]] = {}
        self._views: dict[str, Config] = {"": config}
        for line in self.lines:
            self.by_key.setdefault(line.key, []).append(line)
            line.references = _named_in(line.definition.value)
        self._expand_all()

    def view(self, line: Line) -> Config:
        """The config as the subsystem that `line` is meant for sees it."""
        prefix = line.prefix.upper()
        if prefix not in self._views:
            if len(self._views) > _MAX_SUBSYSTEMS:
                return self.config
            self._views[prefix] = self.config.for_subsystem(prefix)
        return self._views[prefix]

    def type_of(self, line: Line) -> str:
        """How Kuntur reads the line's value, if it reads it by name. Otherwise "string"."""
        entry = line.slot_entry
        # A site's own macro may end as a family of knobs does, as in MEMORY_LIMIT.
        is_lookalike = entry is not None and entry.name.startswith("<") and line.key in self.referred_to
        if entry is not None and entry.support != "no effect" and entry.type in EVALUATED_TYPES and not is_lookalike:
            return entry.type
        return "expression" if line.key in self.advertised else "string"

    def expression_text(self, line: Line) -> str:
        """Empty if it cannot be expanded, which is among the failures, or if a line with a prefix overrides it."""
        config = self.view(line)
        if not line.expands or config.definition(line.name) is not line.definition:
            return ""
        try:
            return config.expression_text(line.name) or ""
        except InputError as error:
            self.failures.append(error.finding)
            return ""

    def listed(self, pattern: str) -> set[str]:
        """The items, in lower case, of every list knob whose name fits."""
        if pattern not in self._lists:
            lines = (line for line in self.lines if line.expands and re.fullmatch(pattern, modern_name(line.key)))
            words = (word for line in lines for word in as_words(self._expand(line)))
            self._lists[pattern] = {word.lstrip("+").lower() for word in words}
        return self._lists[pattern]

    @cached_property
    def advertised(self) -> set[str]:
        """The macros that become attributes of an ad, with their variants for one slot or one type of slot."""
        names = self.listed(r"(\w+_)?(startd|submit|schedd|master|collector|negotiator)_attrs|startd_latch_exprs")
        names = names | set(as_words((default_of("startd_attrs") or "").lower()))
        return names | {key for key in self.by_key if slot_variant_of(key) in names}

    @cached_property
    def read(self) -> set[str]:
        """Every name whose value reaches something that Kuntur does."""
        supported = (line.key for line in self.lines if line.slot_entry and line.slot_entry.support != "no effect")
        defaulted = (key for key in knobs() if key not in self.by_key)
        return self.reached([*supported, *defaulted, *self.advertised, *self.config.consulted])

    @cached_property
    def evaluated(self) -> set[str]:
        """The names whose values are read as an expression, a number or a boolean."""
        typed = (line.key for line in self.lines if self.type_of(line) in EVALUATED_TYPES)
        return self.reached(typed)

    @cached_property
    def referred_to(self) -> set[str]:
        """The names that any line refers to, whether or not that has an effect."""
        return {key for line in self.lines for key in line.references}

    def reached(self, keys: Iterable[str]) -> set[str]:
        found: set[str] = set()
        waiting = list(keys)
        while waiting:
            key = waiting.pop()
            if key not in found:
                found.add(key)
                lines = self.by_key.get(key)
                waiting += (
                    [name for line in lines for name in line.references] if lines else _named_in(default_of(key) or "")
                )
                waiting += [key.partition(".")[2]] if "." in key else []
        return found

    def _expand_all(self) -> None:
        size = 0
        for line in self.lines:
            if len(self.failures) == _MAX_FAILURES:
                return
            if size > _MAX_EXPANDED_CHARACTERS:
                problem = f"The values up to here pass the limit of {_MAX_EXPANDED_CHARACTERS >> 20} MB in all."
                self.failures.append(line.finding(problem, "Look for macros that each repeat the one before."))
                return
            try:
                size += len(self._expand(line))
                line.expands = True
            except MacroError as error:
                self.failures.append(line.finding(error.problem, error.remedy))
            except InputError as error:
                self.failures.append(error.finding)

    def _expand(self, line: Line) -> str:
        config = self.view(line)
        is_open = template_of(line.definition.value).is_open

        def lookup(key: str) -> str | None:
            # Only expansion tells which macro `$(A_$(B))` reads.
            if is_open:
                line.references.add(key)
            return config.raw(key)

        if is_rule_set(line.key):
            return ""
        return Expander(lookup, config.environ).expand(line.definition.value)


def slot_variant_of(key: str) -> str:
    """`slot2_start` and `slot_type_1_start` give `start`. Any other name gives itself."""
    return re.sub(r"^slot(_type_)?\d+(_\d+)?_", "", key)


def is_rule_set(key: str) -> bool:
    """Whether the value is in a language with macros of its own, which are expanded for each job."""
    prefixes = ("job_transform_", "job_router_route_", "job_router_transform_", "submit_template_")
    return key.startswith(prefixes) and not key.endswith("_names")
