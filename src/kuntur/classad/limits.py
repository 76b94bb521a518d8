"""What one expression may cost, and the errors that say so."""

from __future__ import annotations

import sys

from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Result = TypeVar("Result")

MAX_TEXT = 1 << 20
MAX_NESTING = 500
MAX_STRING = 1 << 20
MAX_REFERENCE_DEPTH = 400
MAX_STEPS = 250_000
CHARACTERS_PER_STEP = 16
SHORT_STRING = 128  # Comparing one is free.

TOO_LONG = "The expression is longer than the limit of 1 MB."
TOO_NESTED = f"The expression nests deeper than the limit of {MAX_NESTING} levels."
STRING_TOO_LONG = "A string grew past the limit of 1 MB."
TOO_MANY_REFERENCES = f"An attribute refers to itself, or references pass the limit of {MAX_REFERENCE_DEPTH} levels."
TOO_MUCH_WORK = f"The evaluation passed the limit of {MAX_STEPS:,} steps."
REGEX_TOO_SLOW = f"A regular expression passed the limit of {MAX_STEPS:,} steps."

# The deepest expression has an operator of each precedence at each level, and a walk takes a few frames for each.
_DEEP_FRAMES = 60 * MAX_NESTING


class ParseError(KunturError):
    """The text is not a ClassAd expression, or is past a limit."""


class LimitError(KunturError):
    """Ends a whole evaluation, whose value is then ERROR."""


def with_deep_stack(walk: Callable[..., Result], *arguments: object) -> Result:
    """Run a recursive walk with room for the deepest expression."""
    sys.setrecursionlimit(sys.getrecursionlimit() + _DEEP_FRAMES)
    try:
        return walk(*arguments)
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - _DEEP_FRAMES)
