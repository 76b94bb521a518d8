"""Searching and summing lists."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.functions import function
from kuntur.classad.operators import BINARY, identical, misfit
from kuntur.classad.values import ERROR, UNDEFINED, Special

_COMPARISONS = {
    **{symbol: BINARY[symbol] for symbol in ("<", "<=", "==", "!=", ">=", ">")},
    "is": BINARY["=?="],
    "isnt": BINARY["=!="],
}


@function("member")
def _member(wanted: Value, items: Value) -> Value:
    if wanted is UNDEFINED or items is UNDEFINED:
        return UNDEFINED
    if wanted is ERROR or isinstance(wanted, (list, ClassAd)) or not isinstance(items, list):
        return ERROR
    equal = BINARY["=="]
    return any(equal(item, wanted) is True for item in items)


@function("identicalMember")
def _identical_member(wanted: Value, items: Value) -> Value:
    if not isinstance(items, list):
        return misfit(items)
    return ERROR if isinstance(wanted, (list, ClassAd)) else any(identical(item, wanted) is True for item in items)


def _numbers(items: Value) -> list[int | float] | Special:
    """A list's numbers, passing over undefined items."""
    if not isinstance(items, list):
        return misfit(items)
    numbers = [item for item in items if isinstance(item, (int, float))]
    return numbers if len(numbers) + items.count(UNDEFINED) == len(items) else ERROR


def _of_one_type(numbers: list[int | float]) -> list[int | float]:
    kind = float if float in map(type, numbers) else int
    return [kind(number) for number in numbers] if len(numbers) > 1 else numbers


@function("sum")
def _sum(items: Value) -> Value:
    numbers = _numbers(items)
    if isinstance(numbers, Special):
        return numbers
    total: Value = numbers[0] if numbers else 0
    for number in numbers[1:]:
        total = BINARY["+"](total, number)
    return total


@function("avg")
def _average(items: Value) -> Value:
    numbers = _numbers(items)
    if isinstance(numbers, Special):
        return numbers
    return BINARY["/"](_sum(items), float(len(numbers))) if numbers else 0


@function("min")
def _least(items: Value) -> Value:
    numbers = _numbers(items)
    return numbers if isinstance(numbers, Special) else min(_of_one_type(numbers), default=UNDEFINED)


@function("max")
def _greatest(items: Value) -> Value:
    numbers = _numbers(items)
    return numbers if isinstance(numbers, Special) else max(_of_one_type(numbers), default=UNDEFINED)


def _compare_until(decisive: bool, symbol: Value, items: Value, other: Value) -> Value:
    if not isinstance(symbol, str) or symbol not in _COMPARISONS:
        return misfit(symbol)
    if not isinstance(items, list):
        return misfit(items)
    for item in items:
        verdict = _COMPARISONS[symbol](item, other)
        if verdict is not (not decisive):
            return False if verdict is UNDEFINED else verdict
    return not decisive


function("anyCompare")(lambda symbol, items, other: _compare_until(True, symbol, items, other))
function("allCompare")(lambda symbol, items, other: _compare_until(False, symbol, items, other))
