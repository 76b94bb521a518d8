"""Long files of ads, as HTCondor's history and its `-long` listings are, read one ad at a time."""

import re
from collections.abc import Iterator

from kuntur.classad import ClassAd, ParseError, parse_ads
from kuntur.errors import InputError


def stream_ads(path: str) -> Iterator[tuple[int, ClassAd]]:
    """Each ad, with the line that it starts on."""
    lines: list[str] = []
    first = 1
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not line.startswith(("***", "--")):
                lines.append(line)
                continue
            yield from _parsed(path, first, lines)
            first, lines = number + 1, []
    yield from _parsed(path, first, lines)


def _parsed(path: str, first: int, lines: list[str]) -> list[tuple[int, ClassAd]]:
    try:
        return [(first, ad) for ad in parse_ads("".join(lines))]
    except ParseError as error:
        found = re.match(r"(?s)line (\d+): (.*)", str(error))
        line, problem = (first + int(found[1]) - 1, found[2]) if found else (first, str(error))
        raise InputError(path, line, problem, "Mend it, or save the listing again with -long.") from None
