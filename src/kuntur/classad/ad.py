"""The ClassAd: named values and expressions, with a parent to fall back on."""

from __future__ import annotations

from kuntur.classad.expr import Expr, parse, unparse, wire_form
from kuntur.classad.nodes import Literal, Record
from kuntur.classad.printer import name_text
from kuntur.classad.values import UNDEFINED, AbsTime, RelTime, Special

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any

    from kuntur.classad.scope import Scope
    from kuntur.classad.wire import WireAd, WireValue

# Nearly every ad spells a name the same way. The first spelling seen is kept here, once, and an ad records only
# where it departs from that.
_KEY_OF_USUAL_SPELLING: dict[str, str] = {}
_USUAL_SPELLING: dict[str, str] = {}
_MOST_USUAL_SPELLINGS = 20_000
_LONGEST_USUAL_SPELLING = 100
_TRAVEL_AS_THEY_ARE = frozenset({int, str, bool})


class ClassAd:
    """Names ignore case and keep their spelling. A Python str is a string, never an expression."""

    __slots__ = ("_spellings", "own", "parent", "scope")
    scope: Scope  # Only on an ad that an evaluation found inside another: where its names are looked up.

    def __init__(self, attributes: Mapping[str, Value | Expr] | None = None, parent: ClassAd | None = None) -> None:
        self.own: dict[str, Value | Expr] = {}  # By lower-case name, without the parent's. Read it; never write it.
        self._spellings: dict[str, str] | None = None
        self.parent = parent
        if attributes:
            self.update(attributes)

    def _key_for(self, name: str) -> str:
        """The key of a name that is about to be set, and is not a usual spelling."""
        key = name.lower()
        has_room = len(_USUAL_SPELLING) < _MOST_USUAL_SPELLINGS and len(key) <= _LONGEST_USUAL_SPELLING
        if has_room and key not in _USUAL_SPELLING:
            _USUAL_SPELLING[key] = name
            _KEY_OF_USUAL_SPELLING[name] = key
            return key
        if key not in self.own:
            if self._spellings is None:
                self._spellings = {}
            self._spellings[key] = name
        return key

    def __setitem__(self, name: str, value: Value | Expr) -> None:
        key = _KEY_OF_USUAL_SPELLING.get(name) or self._key_for(name)
        self.own[key] = value.stored() if type(value) is Expr else value

    def update(self, attributes: Mapping[str, Value | Expr] | ClassAd) -> None:
        own = self.own
        for name, value in attributes.items():
            key = _KEY_OF_USUAL_SPELLING.get(name) or self._key_for(name)
            own[key] = value.stored() if type(value) is Expr else value

    def get(self, name: str) -> Value | Expr | None:
        """The attribute as it is stored, unevaluated."""
        key = _KEY_OF_USUAL_SPELLING.get(name) or name.lower()
        ad = self
        while key not in ad.own:
            if ad.parent is None:
                return None
            ad = ad.parent
        return ad.own[key]

    def __getitem__(self, name: str) -> Value | Expr:
        value = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def pop(self, name: str) -> Value | Expr | None:
        """Remove the ad's own attribute. The parent's, if there is one, shows through."""
        key = _KEY_OF_USUAL_SPELLING.get(name) or name.lower()
        if self._spellings:
            self._spellings.pop(key, None)
        return self.own.pop(key, None)

    def __delitem__(self, name: str) -> None:
        if self.pop(name) is None:
            raise KeyError(name)

    def items(self, inherited: bool = True) -> list[tuple[str, Value | Expr]]:
        if self._spellings:
            spellings = self._spellings
            own = [(spellings.get(key) or _USUAL_SPELLING[key], value) for key, value in self.own.items()]
        else:
            own = [(_USUAL_SPELLING[key], value) for key, value in self.own.items()]
        if self.parent is None or not inherited:
            return own
        return [item for item in self.parent.items() if item[0].lower() not in self.own] + own

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self.items())

    def __len__(self) -> int:
        return len(self.own if self.parent is None else self.items())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return unparse(self)

    def __reduce__(self) -> tuple[type[ClassAd], tuple[dict[str, Value | Expr], ClassAd | None]]:
        return ClassAd, (dict(self.items(inherited=False)), self.parent)

    def copy(self) -> ClassAd:
        """The same attributes and the same parent."""
        twin = ClassAd(None, self.parent)
        twin.own = self.own.copy()
        twin._spellings = (self._spellings and self._spellings.copy()) or None
        return twin

    def evaluate(self, name: str, target: ClassAd | None = None, now: float | None = None) -> Value:
        value = self.get(name)
        if isinstance(value, Expr):
            return value.evaluate(self, target, now)
        return UNDEFINED if value is None else value

    def limit_passed(self, name: str, target: ClassAd | None = None, now: float | None = None) -> str | None:
        """A sentence that names the limit which makes the attribute ERROR, or None if no limit does."""
        value = self.get(name)
        return value.limit_passed(self, target, now) if isinstance(value, Expr) else None

    def integer(self, name: str, default: int = 0, target: ClassAd | None = None, now: float | None = None) -> int:
        """A real counts, without its fraction, if it fits in 64 bits."""
        value = self.get(name)
        if type(value) is int:
            return value
        if value is None:
            return default
        if type(value) is Expr:
            value = value.evaluate(self, target, now)
        if isinstance(value, (int, float)) and not isinstance(value, bool) and -(2**63) <= value < 2**63:
            return int(value)
        return default

    def number(self, name: str, default: float = 0.0, target: ClassAd | None = None, now: float | None = None) -> float:
        value = self.get(name)
        if type(value) is float or type(value) is int:
            return float(value)
        if value is None:
            return default
        if type(value) is Expr:
            value = value.evaluate(self, target, now)
        return float(value) if isinstance(value, (int, float)) and not isinstance(value, bool) else default

    def string(self, name: str, default: str = "", target: ClassAd | None = None, now: float | None = None) -> str:
        value = self.get(name)
        if type(value) is Expr:
            value = value.evaluate(self, target, now)
        return value if isinstance(value, str) else default

    def boolean(
        self, name: str, default: bool = False, target: ClassAd | None = None, now: float | None = None
    ) -> bool:
        """A number counts: it is true unless it is zero."""
        value = self.get(name)
        if value is None:
            return default
        if type(value) is Expr:
            value = value.evaluate(self, target, now)
        return value != 0 if isinstance(value, (int, float)) else default

    def to_text(self, inherited: bool = True) -> str:
        """`Name = value` lines, in the order of their names."""
        items = sorted(self.items(inherited), key=lambda item: item[0].lower())
        return "".join([f"{name_text(name)} = {unparse(value)}\n" for name, value in items])

    def to_record(self) -> Record:
        return Record([(name, v.node if isinstance(v, Expr) else Literal(v)) for name, v in self.items()])

    def to_wire(self, inherited: bool = True) -> WireAd:
        if inherited and self.parent is not None:
            own = self.own
            wire = {name: value for name, value in self.parent.to_wire().items() if name.lower() not in own}
            return wire | self._wire_of(own.items())
        return self._wire_of(self.own.items())

    def own_to_wire(self, keys: Iterable[str]) -> WireAd:
        """Those of its own attributes that have these lower-case names."""
        own = self.own
        return self._wire_of([(key, own[key]) for key in keys if key in own])

    def _wire_of(self, items: Iterable[tuple[str, Any]]) -> WireAd:
        names = _USUAL_SPELLING
        if self._spellings:
            names = {key: self._spellings.get(key) or names[key] for key in self.own}
        return {
            names[key]: value
            if type(value) in _TRAVEL_AS_THEY_ARE or (type(value) is float and value - value == 0.0)
            else wire_form(value)
            for key, value in items
        }

    @classmethod
    def from_wire(cls, wire: Mapping[str, WireValue], parent: ClassAd | None = None) -> ClassAd:
        """Raises ParseError if the text of an expression does not parse."""
        ad = cls(None, parent)
        ad.update_wire(wire)
        return ad

    def update_wire(self, wire: Mapping[str, WireValue]) -> None:
        own = self.own
        value: Any
        for name, value in wire.items():
            plain = parse(value[0]).stored() if type(value) is tuple or type(value) is list else value
            own[_KEY_OF_USUAL_SPELLING.get(name) or self._key_for(name)] = plain


Value = bool | int | float | str | Special | AbsTime | RelTime | ClassAd | list["Value"]


def ad_of(record: Record) -> ClassAd:
    return ClassAd({name: Expr(node) for name, node in record.fields})
