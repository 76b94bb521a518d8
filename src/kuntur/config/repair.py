"""Two slips in expressions whose meaning is plain: a trailing comment, and the `()` that an empty macro leaves."""

import re

_STRING = r'"(?:[^"\\\n]|\\.)*+"'


def without_comment(text: str) -> str:
    """Drop each `# ...` that is outside a string, to the end of its line."""
    if "#" not in text:
        return text
    return re.sub(rf"({_STRING})|#.*", lambda found: found[1] or "", text).strip()


def has_comment(text: str) -> bool:
    return "#" in text and without_comment(text) != text.strip()


def without_empty_parentheses(text: str) -> str:
    """Read `()` as `(True)`, unless it ends a call such as `time()`."""
    if "(" not in text:
        return text
    return re.sub(rf"({_STRING}|\w++\s*+\(?)|\(\s*+\)", lambda found: found[1] or "(True)", text)
