"""Two slips in expressions whose meaning is plain: a trailing comment, and the `()` that an empty macro leaves."""

import re

# A string that is never closed runs to the end of its line, so that no quote is scanned twice.
_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"?'


def without_strings(text: str) -> str:
    return re.sub(_STRING, "", text)


def without_comment(text: str) -> str:
    """Drop each `# ...` that is outside a string, to the end of its line."""
    if "#" not in text:
        return text
    return re.sub(rf"({_STRING})|#.*", lambda found: found[1] or "", text).strip()


def has_comment(text: str) -> bool:
    return "#" in text and without_comment(text) != text.strip()


def without_empty_parentheses(text: str) -> str:
    """Read `()` as the clause that changes nothing: False if it is an alternative of `||`, and otherwise True."""
    if not re.search(r"\(\s*+\)", text):
        return text
    tokens = re.findall(rf"{_STRING}|\s++|\w++\s*+\(?|&&|\|\||.", text)
    places = [place for place, token in enumerate(tokens) if not token.isspace()]
    marks = ["", *(tokens[place] for place in places), ""]
    for first in range(1, len(marks) - 2):
        if marks[first : first + 2] == ["(", ")"]:
            before, after = first - 1, first + 2
            while marks[before] == "(" and marks[after] == ")":
                before, after = before - 1, after + 1
            beside = (marks[before], marks[after])
            tokens[places[first - 1]] = "(False" if "||" in beside and "&&" not in beside else "(True"
    return "".join(tokens)
