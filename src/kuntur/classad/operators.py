"""The operators that evaluate both of their operands, on every type of value."""

from __future__ import annotations

import operator

from kuntur.classad.values import ERROR, INFINITY, INT_MAX, INT_MIN, UNDEFINED, AbsTime, RelTime, lower, truncate, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from kuntur.classad.ad import Value
    from kuntur.classad.values import Special

    Binary = Callable[[Value, Value], Value]

NAN = float("nan")


def misfit(*operands: Value) -> Special:
    """The result for operands that do not suit: error wins over undefined, which wins over a wrong type."""
    return UNDEFINED if UNDEFINED in operands and ERROR not in operands else ERROR


def truth(value: Value) -> bool | Special:
    if isinstance(value, (int, float)):
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


def _comparison(holds: Callable[[Any, Any], bool]) -> Binary:
    def compare(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            return holds(left, right)
        if isinstance(left, str) and isinstance(right, str):
            enough = min(len(left), len(right)) + 1
            return holds(lower(left[:enough]), lower(right[:enough]))
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            return holds(float(left), float(right))
        if isinstance(left, (AbsTime, RelTime)) and type(right) is type(left):
            return holds(left.seconds, right.seconds)
        return misfit(left, right)

    return compare


def _kind(value: Value) -> type:
    """The value's type, whatever subclass it comes in."""
    for kind in (bool, int, float, str, list):
        if isinstance(value, kind):
            return kind
    return type(value)


def identical(left: Value, right: Value) -> Value:
    if type(left) is not type(right) and _kind(left) is not _kind(right):
        return False
    if left is UNDEFINED or left is ERROR or isinstance(left, (int, str, float, AbsTime, RelTime)):
        return left == right
    return ERROR


def different(left: Value, right: Value) -> Value:
    same = identical(left, right)
    return ERROR if same is ERROR else not same


def quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    whole = abs(left) // abs(right)
    return min(whole, INT_MAX) if (left < 0) == (right < 0) else -whole


def _divide_reals(left: float, right: float) -> float:
    if right:
        return left / right
    return left * (-INFINITY if str(right) == "-0.0" else INFINITY)


def _time_arithmetic(symbol: str, left: Value, right: Value) -> Value:
    if symbol in "+-":
        sign = 1 if symbol == "+" else -1
        if isinstance(left, AbsTime) and isinstance(right, RelTime):
            return AbsTime(wrap(left.seconds + sign * truncate(right.seconds)), left.offset)
        if isinstance(left, RelTime) and isinstance(right, RelTime):
            return RelTime(left.seconds + sign * right.seconds)
        if isinstance(left, AbsTime) and isinstance(right, AbsTime) and symbol == "-":
            return RelTime(float(left.seconds - right.seconds))
        if isinstance(left, RelTime) and isinstance(right, AbsTime) and symbol == "+":
            return _time_arithmetic(symbol, right, left)
    elif symbol in "*/":
        if isinstance(left, RelTime) and isinstance(right, (int, float)) and not isinstance(right, bool):
            return RelTime(left.seconds * right if symbol == "*" else _divide_reals(left.seconds, right))
        if isinstance(right, RelTime) and not isinstance(left, RelTime) and symbol == "*":
            return _time_arithmetic(symbol, right, left)
    return misfit(left, right)


def _arithmetic(
    symbol: str, on_integers: Callable[[int, int], int], on_reals: Callable[[float, float], float]
) -> Binary:
    divides = symbol in "/%"

    def calculate(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            if divides and not right:
                return ERROR
            whole = on_integers(left, right)
            return whole if INT_MIN <= whole <= INT_MAX else wrap(whole)
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            real = on_reals(float(left), float(right))
            return ERROR if real == INFINITY else real  # But minus infinity and NaN are values.
        return _time_arithmetic(symbol, left, right)

    return calculate


def _remainder(left: int, right: int) -> int:
    size = abs(left) % abs(right)
    return -size if left < 0 else size


def _bitwise(on_integers: Callable[[int, int], int]) -> Binary:
    def calculate(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int) and bool not in (type(left), type(right)):
            return wrap(on_integers(left, right))
        return misfit(left, right)

    return calculate


def _shift_right(number: int, places: int) -> int:
    return number >> (places & 63 if number >= 0 else max(0, min(places, 64)))


def _shift_right_unsigned(number: int, places: int) -> int:
    return number >> (places & 63) if number >= 0 else (number >> 1 & INT_MAX) >> ((places - 1) & 63)


def _negate(value: Value) -> Value:
    if isinstance(value, float):
        return -value
    if isinstance(value, int) and not isinstance(value, bool):
        return wrap(-value)
    return RelTime(-value.seconds) if isinstance(value, RelTime) else misfit(value)


def _keep_sign(value: Value) -> Value:
    return value if isinstance(value, (int, float, RelTime)) and not isinstance(value, bool) else misfit(value)


def _invert(value: Value) -> Value:
    return ~value if isinstance(value, int) and not isinstance(value, bool) else misfit(value)


def _deny(value: Value) -> Value:
    return value == 0 if isinstance(value, (int, float)) else misfit(value)


UNARY: dict[str, Callable[[Value], Value]] = {"-": _negate, "+": _keep_sign, "~": _invert, "!": _deny}
BINARY: dict[str, Binary] = {
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "=?=": identical,
    "=!=": different,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", quotient, _divide_reals),
    "%": _arithmetic("%", _remainder, lambda left, right: INFINITY),  # Reals have no remainder: it is an error.
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda number, places: number << (places & 63)),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}
