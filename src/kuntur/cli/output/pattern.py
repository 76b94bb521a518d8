"""A printf pattern for one value, with HTCondor's further letters: %v, %V, %r, %T and %Y."""

import re
import time
from functools import lru_cache

from kuntur.cli.output.record import as_number, plain, quoted

_CONVERSION = r"((?:[^%]|%%)*+)%([-+ #0']*)(\d{0,4})(\.\d{0,4})?[hlLqjzt]*([diouxXcfFeEgGsvVrRTY])(.*)"
_ESCAPES = dict(zip("abfnrtv\\'\"?", "\a\b\f\n\r\t\v\\'\"?", strict=True))


def unescape(text: str) -> str:
    """C's backslash escapes, which shells leave alone."""
    if "\\" not in text:
        return text
    return re.sub(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", _escaped_character, text)


def _escaped_character(match: re.Match[str]) -> str:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return _ESCAPES.get(letter, match[0])
    return chr(int(octal, 8) if octal else int(hexadecimal, 16))


def duration(seconds: float) -> str:
    if seconds < 0:
        return "[?????]"
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 1440:3d}+{minutes // 60 % 24:02d}:{minutes % 60:02d}:{second:02d}"


def days_and_minutes(seconds: int) -> str:
    return f"{seconds // 86400}+{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}"


@lru_cache(maxsize=64)
def date(moment: float) -> str:
    if not 0 <= moment < 2**48:
        return "    ???    "
    local = time.localtime(moment)
    return f"{local.tm_mon:2d}/{local.tm_mday:<2d} {local.tm_hour:02d}:{local.tm_min:02d}"


class Pattern:
    """`letter` is empty if the pattern is only text. `width` is negative for a left-aligned field."""

    __slots__ = ("is_numeric", "letter", "template", "width")

    def __init__(self, text: str) -> None:
        match = re.fullmatch(_CONVERSION, text, re.DOTALL)
        if match is None:
            self.letter, self.template, self.width, self.is_numeric = "", text, 0, False
            return
        before, flags, width, precision, letter, after = match.groups("")
        self.letter = letter.replace("R", "r")
        self.is_numeric = self.letter not in "svVr"
        self.width = int(width or 0) * (-1 if "-" in flags else 1)
        conversion = flags.replace("'", "") + width + precision + (letter if self.is_numeric else "s")
        self.template = f"{before}%{conversion}" + after.replace("%%", "%").replace("%", "%%")

    def apply(self, value: object) -> str | None:
        """None if the value does not suit the letter."""
        if self.is_numeric:
            number = as_number(value)
            return None if number is None else self._of_number(number)
        if self.letter == "s" and not isinstance(value, str):
            return None
        return self.template % (quoted(value) if self.letter == "V" else plain(value)) if self.letter else self.template

    def _of_number(self, number: float) -> str:
        if self.letter in "TY":
            return duration(number) if self.letter == "T" else date(number)
        if self.letter == "c":
            return self.template % (int(number) % 256)
        return self.template % (number if self.letter in "fFeEgG" else int(number))
