"""-long, -json and -xml."""

import re
import sys
from collections.abc import Iterable

from kuntur.classad.formats import write_ads
from kuntur.cli.output.record import Record


def write_whole(records: Iterable[Record], form: str, attributes: list[str] | None, *, is_airy: bool = False) -> None:
    """With `is_airy`, a blank line follows each ad of XML, as in condor_status and condor_history."""
    chunks = write_ads((record.ad for record in records), form, attributes)
    if is_airy and form == "xml":
        chunks = (chunk.replace("\n</c>\n", "\n</c>\n\n") for chunk in chunks)
    sys.stdout.writelines(chunks)


def write_history(records: Iterable[Record], form: str, attributes: list[str] | None) -> None:
    """condor_history's JSON is an array even when it is empty, and its XML has further blank lines."""
    is_empty = True
    for chunk in write_ads((record.ad for record in records), form, attributes):
        is_empty &= not chunk
        sys.stdout.write(re.sub(r"(?m)^(</?classads>|</c>)\n", "\\1\n\n", chunk) if form == "xml" else chunk)
    if is_empty and form == "json":
        print("[\n]")
