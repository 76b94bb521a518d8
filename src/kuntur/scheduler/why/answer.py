"""An explanation, and the wording that all of them share."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

Result = TypeVar("Result")
Inquiry = Generator[None, None, Result]
"""It yields wherever its caller may let other work go first."""

_LONGEST_QUOTATION = 160


@dataclass(slots=True)
class Answer:
    cause: str
    """One word, for scripts."""
    lines: list[str]
    remedy: str = ""
    facts: dict[str, Any] = field(default_factory=dict)


def counted(number: float, noun: str) -> str:
    return f"{figure(number)} {noun}{'' if number == 1 else 's'}"


def figure(number: float) -> str:
    return f"{number:.2f}".rstrip("0").rstrip(".") if number else "0"


def quoted(thing: object) -> str:
    text = str(thing)
    return text if len(text) <= _LONGEST_QUOTATION else text[:_LONGEST_QUOTATION] + "..."


def listed(words: Sequence[str], most: int = 3) -> str:
    shown = [*words[:most], *[f"{len(words) - most} more"] * (len(words) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def span(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")
