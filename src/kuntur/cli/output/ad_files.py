"""Ads from files, for the commands that also work without a pool."""

import re
from collections.abc import Iterable, Iterator

from kuntur.classad import ClassAd, ParseError, parse_ads
from kuntur.cli.output.record import Record
from kuntur.config.text import read_input
from kuntur.errors import InputError

# condor_q's banners, and the lines that end an ad in a history file.
_DIVIDER = re.compile(r"^(?:\*\*\*|\.\.\.|-- ).*", re.MULTILINE)


def read_ads(path: str, *, backwards: bool = False) -> Iterator[Record]:
    """Each part between dividers is parsed only when it is reached, so the end of a long history comes quickly."""
    parts = _DIVIDER.split(read_input(path))
    indexes = range(len(parts))
    return (ad for index in indexes[:: -1 if backwards else 1] for ad in _ads_of(path, parts, index, backwards))


def _ads_of(path: str, parts: list[str], index: int, backwards: bool) -> Iterator[Record]:
    records = (Record(ad.to_wire(), ad) for ad in parse_ads(parts[index]))
    try:
        yield from reversed(list(records)) if backwards else records
    except ParseError as error:
        line, problem = _located(error)
        line += sum(part.count("\n") for part in parts[:index]) if line else 0
        raise InputError(path, line, problem, "The file should hold ads, as -long or -json prints them.") from None


def stream_ads(path: str) -> Iterator[tuple[int, ClassAd]]:
    """Each ad of a `-long` listing that may not fit in memory, with the line that it starts on."""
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
        line, problem = _located(error)
        remedy = "Mend it, or save the listing again with -long."
        raise InputError(path, first + max(line - 1, 0), problem, remedy) from None


def _located(error: ParseError) -> tuple[int, str]:
    """Its line within the text that was parsed, or else 0, and the problem."""
    found = re.match(r"(?s)line (\d+): (.*)", str(error))
    return (int(found[1]), found[2]) if found else (0, str(error))


def matching(records: Iterable[Record], constraint: str) -> Iterator[Record]:
    return (record for record in records if not constraint or record.holds(constraint))
