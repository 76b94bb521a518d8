"""The maps that userMap() reads. A daemon registers them when it reads its config."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from kuntur.classad.limits import MAX_STEPS, LimitError, ParseError
from kuntur.classad.state import State
from kuntur.classad.values import from_bytes, to_bytes

_QUOTED = r'"((?>(?:\\.|[^"\\])*))"'
_LINE = re.compile(rf"(\S++)\s++(?:/((?>(?:\\.|[^/\\])*))/([iU]*+)|{_QUOTED}|(?![/\"])(\S++))\s++(?:{_QUOTED}|(\S++))")


class _Names:
    """A run of lines that each give a plain name, or the start of one."""

    def __init__(self, are_prefixes: bool) -> None:
        self.results: dict[str, str] = {}
        self._are_prefixes = are_prefixes

    def look_up(self, state: State, name: str) -> str | None:
        if not self._are_prefixes:
            return self.results.get(name)
        state.spend(len(self.results) // 4)
        longest = max(filter(name.startswith, self.results), key=len, default=None)
        return None if longest is None else self.results[longest]


class _Pattern:
    def __init__(self, pattern: str, flags: str, result: str) -> None:
        from kuntur.classad import regex

        self._pattern = to_bytes(("(?U)" if "U" in flags else "") + pattern)
        self._options = "i" if "i" in flags else ""
        self._result = to_bytes(result)
        try:
            regex.check(self._pattern, self._options)
        except regex.PatternError as error:
            raise ParseError(f"/{pattern}/ is not a regular expression: {error}.") from None

    def look_up(self, state: State, name: str) -> str | None:
        from kuntur.classad import regex

        try:
            matches = regex.search(state, self._pattern, self._options, to_bytes(name))
        except regex.PatternError:
            return None
        if not matches:
            return None
        groups = {b"\\%d" % number: group for number, group in enumerate(regex.groups_of(matches[0]))}
        return from_bytes(re.sub(rb"\\\d", lambda escape: groups.get(escape[0], escape[0]), self._result))


_RULES: dict[tuple[str, str], list[_Names | _Pattern]] = {}
_MAPS: set[str] = set()


def _unescaped(text: str, mark: str) -> str:
    return re.sub(rf"\\([\\{mark}])", r"\1", text)


class MapLine:
    """`name` is empty if the line has a pattern. `rest` follows the result, and is not read."""

    def __init__(self, method: str, name: str, result: str, rest: str) -> None:
        self.method, self.name, self.result, self.rest = method, name, result, rest


def _add_line(rules: dict[tuple[str, str], list[_Names | _Pattern]], name: str, line: str, prefixes: bool) -> MapLine:
    fields = _LINE.match(line)
    if not fields:
        raise ParseError("Write three fields: *, a name or /pattern/, and the result.")
    method, pattern, flags, quoted_key, key, quoted_result, result = fields.groups()
    result = result or _unescaped(quoted_result, '"')
    run = rules.setdefault((name.lower(), method.lower()), [])
    entry = MapLine(method, key or _unescaped(quoted_key or "", '"'), result, line[fields.end() :].strip())
    if pattern is not None:
        run.append(_Pattern(_unescaped(pattern, "/"), flags, result))
        return entry
    names = run[-1] if run else None
    if not isinstance(names, _Names):
        run.append(names := _Names(prefixes))
    names.results.setdefault(entry.name, result)
    return entry


def set_user_maps(texts: Mapping[str, str], prefix_maps: Collection[str] = ()) -> None:
    """Replace every map with those given, by name and the text of a map file.

    In the `prefix_maps`, a plain key stands for every name that starts with it. A ParseError changes nothing.
    """
    rules: dict[tuple[str, str], list[_Names | _Pattern]] = {}
    for name, text in texts.items():
        for number, line in enumerate(map(str.strip, text.removeprefix("\ufeff").split("\n")), 1):
            if line and not line.startswith("#"):
                try:
                    _add_line(rules, name, line, name in prefix_maps)
                except ParseError as error:
                    raise ParseError(f"User map {name}, line {number}: {error}") from None
    _RULES.clear()
    _RULES.update(rules)
    _MAPS.clear()
    _MAPS.update(map(str.lower, texts))


class NameMap:
    """A map of its own, which userMap() cannot read."""

    def __init__(self) -> None:
        self._rules: dict[tuple[str, str], list[_Names | _Pattern]] = {}

    def add(self, line: str) -> MapLine:
        """Raises ParseError."""
        return _add_line(self._rules, "", line, prefixes=False)

    def look_up(self, method: str, name: str) -> str | None:
        state = State()
        state.steps, state.now = MAX_STEPS, None
        try:
            results = (rule.look_up(state, name) for rule in self._rules.get(("", method.lower()), ()))
            return next((result for result in results if result is not None), None)
        except LimitError:
            return None


def has_map(name: str) -> bool:
    return name.lower() in _MAPS


def look_up(state: State, map_name: str, name: str) -> str | None:
    """`map_name` may end in `.method`, to read the lines that start with that word instead of `*`."""
    table, _, method = map_name.lower().partition(".")
    results = (rule.look_up(state, name) for rule in _RULES.get((table, method or "*"), ()))
    return next((result for result in results if result is not None), None)
