"""The values in a CEDAR message. Nothing marks their types: both ends know what comes next."""

import math
import re

from kuntur.classad import ClassAd, ParseError, WireAd, WireValue, parse, to_wire, unparse
from kuntur.protocol.message import Refusal

Field = int | str | WireAd

_INTEGER_BYTES = 8
_WHOLE_FRACTION = 2**31 - 1
_BEFORE_A_SECRET = b"ZKM"
_PLAIN = re.compile(r'([1-9][0-9]{0,17}|0)|"([^"\\]*)"')


class Fields:
    """Reads one message. On an encrypted connection strings are `counted`: each has its length before it."""

    def __init__(self, body: bytes, counted: bool = False) -> None:
        self._body = body
        self._counted = counted
        self._at = 0

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._body) - self._at:
            raise Refusal("A message ends before its last value.")
        self._at += size
        return self._body[self._at - size : self._at]

    def byte(self) -> int:
        return self._take(1)[0]

    def integer(self) -> int:
        return int.from_bytes(self._take(_INTEGER_BYTES), signed=True)

    def real(self) -> float:
        """HTCondor's programs send single precision, so further digits would be noise."""
        fraction, exponent = self.integer(), self.integer()
        try:
            return float(f"{math.ldexp(fraction / _WHOLE_FRACTION, exponent):.7g}")
        except OverflowError:
            raise Refusal("A number is out of range.") from None

    def raw_string(self) -> bytes:
        size = self.integer() if self._counted else self._body.find(0, self._at) + 1 - self._at
        string, end, rest = self._take(size).partition(b"\0")
        if rest or not end:
            raise Refusal("A string does not end at its first NUL.")
        return string

    def string(self) -> str:
        return text_of(self.raw_string())

    def rest(self) -> bytes:
        return self._take(len(self._body) - self._at)

    def ad(self) -> ClassAd:
        wire: WireAd = {}
        for _ in range(self.integer()):
            line = self.raw_string()
            name, _, text = text_of(self.raw_string() if line == _BEFORE_A_SECRET else line).partition("=")
            wire[name.strip()] = value_of(name.strip(), text)
        self.raw_string(), self.raw_string()  # The ad's type and its target's, which its attributes repeat.
        return ClassAd.from_wire(wire)


def text_of(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        raise Refusal(f"The text around {raw[max(error.start - 30, 0) : error.end]!r} is not UTF-8.") from None


def value_of(name: str, text: str) -> WireValue:
    if plain := _PLAIN.fullmatch(text):
        return int(plain[1]) if plain[1] else plain[2]
    try:
        return to_wire(parse(text))
    except ParseError as error:
        raise Refusal(f"The value of {name[:80]} is not an expression: {str(error)[:300]}") from None


def encode(field: Field, counted: bool, has_types: bool = True) -> bytes:
    if isinstance(field, int):
        return field.to_bytes(_INTEGER_BYTES, signed=True)
    if isinstance(field, str):
        string = field.encode().replace(b"\0", b"") + b"\0"
        return encode(len(string), counted) + string if counted else string
    lines = [f"{name} = {_source(value)}" for name, value in field.items()]
    return b"".join([encode(len(lines), counted), *(encode(line, counted) for line in lines + ["", ""] * has_types)])


def _source(value: WireValue) -> str:
    # Line breaks and backslashes travel as they are, but a quote at the end of a line would end the string.
    if isinstance(value, str) and '"\n' not in value and '"\r' not in value:
        return '"' + value.replace('"', '\\"') + '"'
    return value[0] if isinstance(value, tuple) else unparse(value)
