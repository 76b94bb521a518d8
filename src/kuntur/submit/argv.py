"""A job's arguments and environment, in the old and the new syntax.

In a job ad, `Args` and `Env` hold the old syntax. `Arguments` and `Environment` hold the new one, without the double
quotes that surround it in a submit file.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import ClassAd

_BARE_WORD = re.compile(r"[^ \t\r\n]+")
_WORD = re.compile(r"(?:[^ \t\r\n']+|'[^']*')+")
_QUOTED_PART = re.compile(r"'((?>(?:[^']|'')*))'")
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']+")


class QuotingError(KunturError):
    """Arguments or an environment that cannot be split into words."""


def job_arguments(ad: ClassAd) -> list[str]:
    """The words that follow the program's name."""
    new = ad.string("Arguments")
    return split_new(new) if new else split_old(ad.string("Args"))


def job_environment(ad: ClassAd) -> dict[str, str]:
    """The variables that the job asked for."""
    new = ad.string("Environment")
    if new:
        return variables(split_new(new))
    return variables(split_old_environment(ad.string("Env"), ad.string("EnvDelim") or ";"))


def split_old(text: str) -> list[str]:
    return _BARE_WORD.findall(text)


def split_new(text: str) -> list[str]:
    """Blanks part words, single quotes group them, and inside quotes `''` is one quote."""
    if "'" not in text:
        return split_old(text)
    if text.count("'") % 2:
        raise QuotingError("a single quote is never closed")
    return [_QUOTED_PART.sub(lambda part: part[1].replace("''", "'"), word) for word in _WORD.findall(text)]


def join_new(words: Iterable[str]) -> str:
    """The inverse of `split_new`. As in HTCondor, only the characters that need quotes get them."""
    return " ".join([_NEEDS_QUOTES.sub(_quote, word) or "''" for word in words])


def _quote(run: re.Match[str]) -> str:
    return "'" + run[0].replace("'", "''") + "'"


def split_old_environment(text: str, delimiter: str = ";") -> list[str]:
    """A text that starts with a punctuation mark has that mark for its delimiter."""
    if text[:1] and text[0] in "!#$%&*+,-/:;<>?@^`|~\x1f":
        delimiter = text[0]
    entries = (entry.lstrip(" \t\r") for entry in text.replace("\n", delimiter).split(delimiter))
    return [entry for entry in entries if entry]


def variables(entries: Iterable[str]) -> dict[str, str]:
    found = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name and equals):
            raise QuotingError(f"{entry[:60]!r} is not of the form NAME=value")
        found[name] = value
    return found
