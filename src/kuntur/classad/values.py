"""The values that Python has no type for, and C's rules for integers and strings."""

from __future__ import annotations

INT_MAX = (1 << 63) - 1
INT_MIN = -(1 << 63)
INFINITY = float("inf")


class Special:
    """The type of UNDEFINED and ERROR. Test for them with `is`."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> str:
        return self.text.upper()


UNDEFINED = Special("undefined")
ERROR = Special("error")


class AbsTime:
    """An instant in Unix time, with its zone's offset east of UTC in seconds."""

    __slots__ = ("offset", "seconds")

    def __init__(self, seconds: int, offset: int) -> None:
        self.seconds = seconds
        self.offset = offset

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AbsTime) and (self.seconds, self.offset) == (other.seconds, other.offset)

    def __hash__(self) -> int:
        return hash(self.seconds)

    def __repr__(self) -> str:
        return f"AbsTime({self.seconds}, {self.offset})"


class RelTime:
    """A length of time."""

    __slots__ = ("seconds",)

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RelTime) and self.seconds == other.seconds

    def __hash__(self) -> int:
        return hash(self.seconds)

    def __repr__(self) -> str:
        return f"RelTime({self.seconds})"


def is_true(value: object) -> bool:
    """Whether the value is true, or a number other than zero."""
    return value is True or (isinstance(value, (int, float)) and value != 0)


def wrap(number: int, bits: int = 64) -> int:
    """The signed integer of that width which has the same low bits."""
    half = 1 << (bits - 1)
    return ((number + half) & (half + half - 1)) - half


def truncate(number: float) -> int:
    """Drop the fraction. What does not fit in 64 bits becomes the least integer, as on x86-64."""
    return int(number) if INT_MIN <= number <= INT_MAX else INT_MIN


def to_bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def from_bytes(data: bytes) -> str:
    return data.decode(errors="replace")


def lower(text: str) -> str:
    """Only ASCII letters have a case in ClassAds."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
