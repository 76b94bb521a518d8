"""Joining, cutting and comparing strings. Lengths and places count bytes of UTF-8."""

from __future__ import annotations

from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.functions.kinds import to_string
from kuntur.classad.limits import MAX_STRING, STRING_TOO_LONG, LimitError
from kuntur.classad.state import State
from kuntur.classad.values import ERROR, UNDEFINED, Special, from_bytes, lower, to_bytes, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_DIGITS = b"0123456789"


@function("strcat")
def _concatenate(state: State, *values: Value) -> Value:
    pieces = []
    for value in values:
        piece = to_string(state, value)
        if isinstance(piece, Special):
            return piece
        pieces.append(piece)
    return "".join(pieces)


@function("join")
def _join(state: State, *values: Value) -> Value:
    if 1 <= len(values) <= 2 and isinstance(values[-1], list):
        values = (values[0] if len(values) == 2 else "", *values[-1])
    texts = [to_string(state, value) for value in values]
    if ERROR in texts:
        return ERROR
    pieces = [text for text in texts[1:] if isinstance(text, str)]
    if not pieces:
        return UNDEFINED if UNDEFINED in texts else ""
    separator = texts[0] if isinstance(texts[0], str) else ""
    if len(separator) * (len(pieces) - 1) > MAX_STRING:
        raise LimitError(STRING_TOO_LONG)
    first_filled = next((place for place, piece in enumerate(pieces) if piece), len(pieces))
    joined = separator.join(pieces[first_filled:])
    state.weigh(joined)
    return joined


@function("substr")
def _substring(text: Value, offset: Value, length: Value | None = None) -> Value:
    if UNDEFINED in (text, offset, length):
        return UNDEFINED
    if not isinstance(text, str) or type(offset) is not int or not (length is None or type(length) is int):
        return ERROR
    rest = to_bytes(text)[wrap(offset, 32) :]
    return from_bytes(rest[: wrap(length, 32)] if isinstance(length, int) else rest)


@function("toUpper")
def _upper(state: State, value: Value) -> Value:
    text = to_string(state, value)
    return from_bytes(to_bytes(text).upper()) if isinstance(text, str) else text


@function("toLower")
def _lower(state: State, value: Value) -> Value:
    text = to_string(state, value)
    return lower(text) if isinstance(text, str) else text


def _on_two_strings(compare: Callable[[str, str], Value]) -> Callable[[State, Value, Value], Value]:
    def apply(state: State, left: Value, right: Value) -> Value:
        if left is UNDEFINED or right is UNDEFINED:
            return UNDEFINED
        left, right = to_string(state, left), to_string(state, right)
        return compare(left, right) if isinstance(left, str) and isinstance(right, str) else ERROR

    return apply


def _order(left: str, right: str) -> int:
    return (left > right) - (left < right)


def _first_difference(left: bytes, right: bytes) -> int:
    length = min(len(left), len(right))
    differing_bits = int.from_bytes(left[:length]) ^ int.from_bytes(right[:length])
    return length - (differing_bits.bit_length() + 7) // 8


def _number_at(text: bytes, start: int) -> tuple[int, int]:
    """How many zeros pad the digits that start there, and how many digits there are."""
    tail = text[start:]
    digits = len(tail) - len(tail.lstrip(_DIGITS))
    return min(len(tail) - len(tail.lstrip(b"0")), max(digits - 1, 0)), digits


def _version_order(left_text: str, right_text: str) -> int:
    """As strverscmp orders them, and by the same amounts as in HTCondor."""
    if left_text == right_text:
        return 0
    left, right = to_bytes(left_text) + b"\0", to_bytes(right_text) + b"\0"
    place = min(_first_difference(left, right), len(left) - 1, len(right) - 1)
    by_byte = wrap(left[place], 8) - wrap(right[place], 8)
    start = len(left[:place].rstrip(_DIGITS))
    (left_zeros, left_digits), (right_zeros, right_digits) = _number_at(left, start), _number_at(right, start)
    if not left_digits or not right_digits:
        return by_byte
    if left_zeros or right_zeros:
        return right_zeros - left_zeros or by_byte
    return left_digits - right_digits or by_byte


function("strcmp")(_on_two_strings(_order))
function("stricmp")(_on_two_strings(lambda left, right: _order(lower(left), lower(right))))
function("versioncmp")(_on_two_strings(_version_order))
function("versionLT")(_on_two_strings(lambda left, right: _version_order(left, right) < 0))
function("versionLE")(_on_two_strings(lambda left, right: _version_order(left, right) <= 0))
function("versionEQ")(_on_two_strings(lambda left, right: _version_order(left, right) == 0))
function("versionGE")(_on_two_strings(lambda left, right: _version_order(left, right) >= 0))
function("versionGT")(_on_two_strings(lambda left, right: _version_order(left, right) > 0))


@function("version_in_range")
def _version_in_range(state: State, version: Value, least: Value, greatest: Value) -> Value:
    if least is UNDEFINED or greatest is UNDEFINED:
        return UNDEFINED
    middle, low, high = (to_string(state, value) for value in (version, least, greatest))
    if isinstance(middle, str) and isinstance(low, str) and isinstance(high, str):
        return _version_order(low, middle) <= 0 and _version_order(middle, high) <= 0
    return ERROR


@function("split")
def _split(state: State, text: Value, separators: Value = ", \t") -> Value:
    """Separators in a row count as one, except that a visible one which repeats has an empty item between."""
    if not isinstance(text, str) or not isinstance(separators, str):
        return ERROR
    cuts = set(separators)
    state.spend(len(text) // 4)
    items: list[Value] = []
    start, last_visible = 0, ""
    for place in [place for place, character in enumerate(text) if character in cuts]:
        if place > start or text[place] == last_visible:
            items.append(text[start:place])
        if not text[place].isspace():
            last_visible = text[place]
        start = place + 1
    return [*items, text[start:]] if start < len(text) else items


@function("splitUserName")
def _split_user_name(name: Value) -> Value:
    return list(name.partition("@")[::2]) if isinstance(name, str) else ERROR


@function("splitSlotName")
def _split_slot_name(name: Value) -> Value:
    return ["", name] if isinstance(name, str) and "@" not in name else _split_user_name(name)
