"""Asking for a value's type, and converting it."""

from __future__ import annotations

import re

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import PendingList
from kuntur.classad.functions import function
from kuntur.classad.operators import misfit
from kuntur.classad.printer import text_of, time_text
from kuntur.classad.state import State
from kuntur.classad.values import ERROR, INFINITY, UNDEFINED, AbsTime, RelTime, Special, lower, to_bytes, truncate

_LEADING_NUMBER = (
    r"(?ai)\s*+([-+]?(?:(0x(?:[\da-f]++\.?[\da-f]*+|\.[\da-f]++)(?:p[-+]?\d++)?)"
    r"|(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf|nan))"
)
_CHARACTERS_PRINTED_PER_STEP = 2

function("isUndefined", glances=True)(lambda value: value is UNDEFINED)
function("isError", glances=True)(lambda value: value is ERROR)
function("isString", glances=True)(lambda value: isinstance(value, str))
function("isInteger", glances=True)(lambda value: isinstance(value, int) and not isinstance(value, bool))
function("isReal", glances=True)(lambda value: isinstance(value, float))
function("isBoolean", glances=True)(lambda value: isinstance(value, bool))
function("isList", glances=True)(lambda value: isinstance(value, list))
function("isClassAd", glances=True)(lambda value: isinstance(value, ClassAd))
function("isAbsTime", glances=True)(lambda value: isinstance(value, AbsTime))
function("isRelTime", glances=True)(lambda value: isinstance(value, RelTime))


def leading_number(text: str) -> float | None:
    """The number that a string starts with, as C's strtod reads it."""
    match = re.match(_LEADING_NUMBER, text)
    if not match:
        return None
    try:
        return float.fromhex(match[1]) if match[2] else float(match[1])
    except OverflowError:
        return -INFINITY if match[1][0] == "-" else INFINITY


@function("real")
def to_real(value: Value) -> float | Special:
    if isinstance(value, (int, float)):
        return float(value)
    if isinstance(value, str):
        number = leading_number(value)
        return ERROR if number is None else number
    return float(truncate(value.seconds)) if isinstance(value, (AbsTime, RelTime)) else misfit(value)


@function("int")
def to_integer(value: Value) -> int | Special:
    if isinstance(value, int):
        return int(value)
    real = to_real(value)
    return truncate(real) if isinstance(real, float) else real


@function("string")
def to_string(state: State, value: Value) -> str | Special:
    if isinstance(value, (str, Special)):
        return value
    if isinstance(value, (AbsTime, RelTime)):
        return time_text(value if isinstance(value, AbsTime) else RelTime(truncate(value.seconds)))
    text = text_of(value, new_syntax=True)
    state.spend(len(text) // _CHARACTERS_PRINTED_PER_STEP)
    return text


@function("bool")
def _to_boolean(value: Value) -> Value:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(lower(value), UNDEFINED)
    if isinstance(value, RelTime):
        return truncate(value.seconds) != 0
    return value != 0 if isinstance(value, (int, float)) else misfit(value)


@function("size", glances=True)
def _size(state: State, value: Value) -> Value:
    if isinstance(value, str):
        if value.isascii():
            return len(value)
        state.weigh(value)
        return len(to_bytes(value))
    if isinstance(value, ClassAd):
        count = len(value)
        state.spend(count)
        return count
    if isinstance(value, list):
        return len(value.node.items if isinstance(value, PendingList) else value)
    return misfit(value)
