"""Lengths of time as people write them: 90, 10m, 12h, 30d."""

import re

from kuntur.errors import KunturError

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


def seconds_of(text: str, what: str = "a length of time") -> int:
    found = re.fullmatch(r"(\d{1,12}) ?([smhdwy]?)", text.strip().lower(), re.ASCII)
    if not found:
        raise KunturError(f"{text[:80]!r} is not {what}. Write a number and one of s, m, h, d, w and y, as in 30d.")
    return int(found[1]) * _UNITS[found[2]]
