"""Reads a text as a number, a boolean or a list. ClassAds are imported only for a text that is not a plain literal."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kuntur.classad import Value

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def evaluate_constant(text: str) -> Value | None:
    """The value of an expression that stands in no ad, or None if it does not parse."""
    from kuntur.classad import ParseError, parse

    try:
        return parse(text).evaluate()
    except ParseError:
        return None


def _is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 19


def _finite(text: str) -> float | None:
    value = evaluate_constant(text)
    return value if isinstance(value, int | float) and abs(value) < float("inf") else None


def as_integer(text: str) -> int | None:
    text = text.strip()
    if _is_digits(text.removeprefix("-")):
        return int(text)
    value = _finite(text)
    return None if value is None else int(value)


def as_number(text: str) -> float | None:
    text = text.strip()
    value = float(text) if _is_digits(text.removeprefix("-").replace(".", "", 1)) else _finite(text)
    return None if value is None else float(value)


def as_boolean(text: str) -> bool | None:
    plain = _BOOLEANS.get(text.strip().lower())
    if plain is not None:
        return plain
    value = _finite(text)
    return None if value is None else bool(value)


def as_words(text: str) -> list[str]:
    return text.replace(",", " ").split()
