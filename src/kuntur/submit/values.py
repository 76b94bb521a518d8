"""The small syntaxes inside a command's value."""

from __future__ import annotations

import math
import re

from kuntur.classad import ParseError, parse

KB = 1024
MB = 1024 * KB
CURLY_QUOTES = "\u201c\u201d\u2018\u2019"
"""The last is also an apostrophe."""
NO_BREAK_SPACE = "\u00a0"

_SIZE = re.compile(r"\s*+([-+]?[0-9]{1,18}(?:\.[0-9]*+)?|\.[0-9]++)\s*+(?:([kmgt])b?)?\s*+", re.IGNORECASE | re.ASCII)
_UNITS = {"k": KB, "m": MB, "g": 1024 * MB, "t": MB * MB}
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*(?=://.)")


def size(text: str, unit: int) -> int | None:
    """`text` in `unit`s, rounded up. A bare number is in that unit already. Only three decimals count."""
    found = _SIZE.fullmatch(text)
    if not found:
        return None
    whole, _, decimals = found[1].partition(".")
    amount = float(f"{whole or 0}.{decimals[:3]}") * (_UNITS[found[2].lower()] if found[2] else unit)
    return int((amount + unit - 1) // unit if amount >= 0 else (amount + unit - 1) / unit)


def has_unit(text: str) -> bool:
    return text.rstrip()[-1:].isalpha()


def constant(text: str) -> bool | int | float | None:
    """The number or truth value that an expression without attributes stands for."""
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    try:
        value = parse(text).evaluate()
    except ParseError:
        return None
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def truth(text: str) -> bool | None:
    lower = text.lower()
    if lower in ("true", "false"):
        return lower == "true"
    value = constant(text)
    return None if value is None else bool(value)


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if text.startswith('"') and text.endswith('"') else text


def words(text: str) -> list[str]:
    """A list that commas or blanks part."""
    return text.replace(",", " ").split()


def file_list(text: str) -> list[str]:
    """A list that only commas part, so that names may hold blanks."""
    return [name for name in map(str.strip, text.split(",")) if name]


def url_scheme(name: str) -> str:
    """The last part of a URL's scheme, which picks its plugin; "" if `name` is no URL."""
    found = _URL.match(name) if "://" in name else None
    return re.split("[+.-]", found[0])[-1] if found else ""


def absolute(folder: str, name: str) -> str:
    """Unlike os.path.abspath this keeps `.` and `..`, whose meaning symbolic links can change."""
    path = name if name.startswith("/") else f"{folder}/{name}"
    return re.sub("//+", "/", path) if "//" in path else path


def excerpt(text: str) -> str:
    """As much of a user's text as a message has room for."""
    return text if len(text) <= 80 else f"{text[:77]}..."


def outline(expression: str) -> str:
    """The operators that a valid expression has outside its strings and brackets, but for `=?=`."""
    kept, depth = [], 0
    for character in re.sub(r'"(?:[^"\\]|\\.)*"|=\?=', "", expression):
        depth += (character in "([{") - (character in ")]}")
        if depth == 0:
            kept.append(character)
    return "".join(kept)
