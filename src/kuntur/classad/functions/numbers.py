"""Rounding, powers and chance."""

from __future__ import annotations

import math

from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.functions.kinds import to_real
from kuntur.classad.operators import NAN, quotient
from kuntur.classad.values import ERROR, INFINITY, INT_MIN, truncate, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_NEARLY_ZERO = 1e-8


def _rounding(rounded: Callable[[float], int]) -> Callable[[Value], Value]:
    def apply(value: Value) -> Value:
        if type(value) is int:
            return value
        real = to_real(value)
        if not isinstance(real, float):
            return ERROR
        return truncate(rounded(real)) if math.isfinite(real) else INT_MIN

    return apply


function("floor")(_rounding(math.floor))
function("ceil", "ceiling")(_rounding(math.ceil))
function("round")(_rounding(round))


def _real_power(base: float, exponent: float) -> float:
    """C's pow, which answers where Python's raises."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return NAN
        return math.copysign(INFINITY, base) if exponent % 2 == 1 else INFINITY


@function("pow")
def _power(base: Value, exponent: Value) -> Value:
    real_base, real_exponent = to_real(base), to_real(exponent)
    if not isinstance(real_base, float) or not isinstance(real_exponent, float):
        return ERROR
    power = _real_power(real_base, real_exponent)
    return truncate(power + 0.5) if type(base) is int and type(exponent) is int and exponent >= 0 else power


@function("quantize")
def _quantize(value: Value, step: Value) -> Value:
    real = to_real(value)
    if not isinstance(real, float):
        return ERROR
    if isinstance(step, list):
        for size in step:
            real_size = to_real(size)
            if not isinstance(real_size, float):
                return ERROR
            if real_size >= real:
                return size
        step = step[-1] if step else 0
    real_step = to_real(step)
    if not isinstance(real_step, float):
        return ERROR
    if abs(real_step) <= _NEARLY_ZERO:
        return value
    if type(value) is int and type(step) is int:
        return wrap(quotient(wrap(value + step - 1), step) * step)
    count = real / real_step
    return (math.copysign(math.ceil(count), count) if math.isfinite(count) else count) * real_step


@function("random")
def _random(bound: Value = 1.0) -> Value:
    import random

    if type(bound) is int and bound > 0:
        return random.randrange(bound)
    return random.random() * bound if isinstance(bound, float) and bound > 0 else ERROR
