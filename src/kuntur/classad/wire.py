"""Ads as plain data, for messages and the store.

A literal travels as itself. Anything else (an expression, a list, undefined, NaN) is a 1-tuple of its text.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.ad import Value
    from kuntur.classad.expr import Expr

WireValue = bool | int | float | str | tuple[str]
WireAd = dict[str, WireValue]


def to_wire(value: Value | Expr) -> WireValue:
    if isinstance(value, (str, int)) or (isinstance(value, float) and value - value == 0):
        return value
    from kuntur.classad.expr import wire_form

    return wire_form(value)


def from_wire(wire: WireValue) -> Value | Expr:
    """Raises ParseError if the text of an expression does not parse."""
    if isinstance(wire, (str, int, float)):
        return wire
    from kuntur.classad.expr import parse

    return parse(wire[0]).stored()
