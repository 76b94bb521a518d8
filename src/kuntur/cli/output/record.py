"""An ad on its way to the screen. Literals are read straight from the wire, so the language loads only if needed."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from kuntur.classad import ClassAd, Value
    from kuntur.classad.wire import WireAd, WireValue

_NOT_ATTRIBUTES = frozenset({"true", "false", "undefined", "error", "currenttime", "my", "target", "parent"})


class Record:
    """Its readers give None for what is undefined, or of another type."""

    __slots__ = ("_ad", "_folded", "wire")

    def __init__(self, wire: WireAd, ad: ClassAd | None = None) -> None:
        self.wire = wire
        self._ad = ad
        self._folded: WireAd | None = None

    @property
    def ad(self) -> ClassAd:
        if self._ad is None:
            from kuntur.classad import ClassAd

            self._ad = ClassAd.from_wire(self.wire)
        return self._ad

    def stored(self, name: str) -> WireValue | None:
        value = self.wire.get(name)
        if value is not None:
            return value
        if self._folded is None:
            self._folded = {name.lower(): value for name, value in self.wire.items()}
        return self._folded.get(name.lower())

    def value(self, source: str) -> object:
        """The value of an attribute, or of an expression."""
        stored = self.wire.get(source) or self.stored(source)
        if type(stored) is not tuple and (stored is not None or is_name(source)):
            return stored
        from kuntur.classad import UNDEFINED, parse

        value = self.ad.evaluate(source) if stored else parse(source).evaluate(self.ad)
        return None if value is UNDEFINED else value

    def unevaluated(self, source: str) -> str:
        stored = self.stored(source)
        if stored is not None or is_name(source):
            return stored[0] if isinstance(stored, tuple) else quoted(stored)
        from kuntur.classad import parse

        return str(parse(source))

    def string(self, source: str) -> str | None:
        value = self.value(source)
        return value if isinstance(value, str) else None

    def number(self, source: str) -> float | None:
        return as_number(self.value(source))

    def integer(self, source: str) -> int | None:
        value = self.value(source)
        if value is None or type(value) is int:
            return value
        number = as_number(value)
        return None if number is None else int(number)

    def holds(self, source: str) -> bool:
        return bool(as_number(self.value(source)))

    def members(self, source: str) -> list[object]:
        return members(self.value(source)) or []

    @property
    def job_id(self) -> tuple[int, int]:
        return self.integer("ClusterId") or 0, self.integer("ProcId") or 0


@cache
def is_name(source: str) -> bool:
    return source.isidentifier() and source.lower() not in _NOT_ATTRIBUTES


def as_number(value: object) -> float | None:
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else None


def members(value: object) -> list[object] | None:
    """The items of a list, or of a string that commas and spaces divide."""
    if isinstance(value, str):
        return list(value.replace(",", " ").split())
    return list(value) if isinstance(value, list | tuple) else None


def quoted(value: object) -> str:
    """A value as `-long` shows it."""
    if value is None:
        return "undefined"
    if isinstance(value, str):
        return '"' + value.replace('"', '\\"') + '"'
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float) and math.isfinite(value):
        digits = f"{value:.16G}"
        return digits if "." in digits or "E" in digits else digits + ".0"
    from kuntur.classad import unparse

    return unparse(cast("Value", value))


def plain(value: object) -> str:
    """A value as `-af` shows it."""
    return value if isinstance(value, str) else quoted(value)


def projection(sources: Iterable[str]) -> list[str] | None:
    """Every attribute that these names and expressions may read; None if eval() could read any."""
    names: dict[str, str] = {}
    for source in sources:
        for name in [source] if source.isidentifier() else re.findall(r"[A-Za-z_]\w*", source):
            names.setdefault(name.lower(), name)
    return None if "eval" in names or "evalineachcontext" in names else list(names.values())
