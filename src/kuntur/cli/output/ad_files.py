"""Ads from files, for the commands that also work without a pool."""

import re
import sys
from collections.abc import Iterable, Iterator

from kuntur.classad import ParseError, parse_ads
from kuntur.cli.output.record import Record
from kuntur.config.text import decode_text, read_text
from kuntur.errors import InputError

# condor_q's banners, and the lines that end an ad in a history file.
_DIVIDER = re.compile(r"^(?:\*\*\*|\.\.\.|-- ).*", re.MULTILINE)


def read_input(path: str) -> str:
    return decode_text(sys.stdin.buffer.read(), "standard input") if path == "-" else read_text(path)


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
        place = re.match(r"line (\d+): ", str(error))
        line = sum(part.count("\n") for part in parts[:index]) + int(place[1]) if place else 0
        problem = str(error)[place.end() if place else 0 :]
        raise InputError(path, line, problem, "The file should hold ads, as -long or -json prints them.") from None


def matching(records: Iterable[Record], constraint: str) -> Iterator[Record]:
    return (record for record in records if not constraint or record.holds(constraint))
