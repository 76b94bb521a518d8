"""The usual cases of each operator, as Python source. Any other case goes to the operator's own function."""

from __future__ import annotations

from kuntur.classad.ad import Value
from kuntur.classad.limits import SHORT_STRING
from kuntur.classad.values import INT_MAX, INT_MIN, Special

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_EXACT_IN_A_REAL = 1 << 53


class Operand:
    """A variable of the generated code.

    One that is `unresolved` holds an attribute as it is stored, which may be None or an expression; those lines turn
    it into a value. A shortcut's test fails on both, so the lines are needed only once the shortcuts have failed.
    """

    __slots__ = ("constant", "name", "unresolved")

    def __init__(self, name: str, constant: Value | None = None, unresolved: tuple[str, ...] = ()) -> None:
        self.name = name
        self.constant = constant
        self.unresolved = unresolved


def shortcuts(symbol: str, left: Operand, right: Operand) -> list[tuple[str, str]]:
    """Pairs of a test and of the result where that test holds."""
    if symbol in ("=?=", "=!="):
        return _identity("==" if symbol == "=?=" else "!=", left, right)
    if symbol in _COMPARISONS:
        return _comparison(symbol, left, right)
    a, b = left.name, right.name
    whole = " and ".join([f"isinstance({x.name}, int)" for x in (left, right) if type(x.constant) is not int])
    if whole and symbol in ("+", "-", "*"):
        return [(f"{whole} and {INT_MIN} <= (n := {a} {symbol} {b}) <= {INT_MAX}", "n")]
    if whole and symbol in ("/", "%"):
        return [(f"{whole} and {a} >= 0 < {b}", f"{a} {'//' if symbol == '/' else '%'} {b}")]
    return []


def is_singleton(operand: Operand) -> bool:
    return isinstance(operand.constant, (bool, Special))


def _identity(symbol: str, left: Operand, right: Operand) -> list[tuple[str, str]]:
    variable, known = (left, right) if left.constant is None else (right, left)
    result = f"{left.name} {symbol} {right.name}"
    if type(known.constant) is int or (isinstance(known.constant, str) and len(known.constant) < SHORT_STRING):
        kind = "int" if type(known.constant) is int else "str"
        return [(f"type({variable.name}) is {kind}", result), (f"{variable.name} is UNDEFINED", str(symbol == "!="))]
    return [(f"type({left.name}) is int and type({right.name}) is int", result)]


def _comparison(symbol: str, left: Operand, right: Operand) -> list[tuple[str, str]]:
    variable, known = (left, right) if left.constant is None else (right, left)
    x, k, constant = variable.name, known.name, known.constant
    plainly = f"{left.name} {symbol} {right.name}"
    undefined = (f"{x} is UNDEFINED", "UNDEFINED")
    if isinstance(constant, bool):
        return [(f"type({x}) is bool", plainly), undefined]
    if isinstance(constant, (int, float)) and abs(constant) < _EXACT_IN_A_REAL:
        return [(f"type({x}) is int or type({x}) is float", plainly), undefined]
    cases = [] if constant is not None else [(f"type({x}) is int and type({k}) is int", plainly)]
    if symbol not in ("==", "!="):
        return cases
    if constant is None:
        return [*cases, (f"type({x}) is str and len({x}) < {SHORT_STRING} and {x} == {k}", str(symbol == "=="))]
    if isinstance(constant, str) and constant.isascii() and len(constant) < SHORT_STRING:
        equal = f"({x} == {k} or len({x}) == {len(constant)} and {x}.isascii() and {x}.lower() == {k}.lower())"
        return [(f"type({x}) is str", equal if symbol == "==" else f"not {equal}"), undefined]
    return cases
