"""The attributes that machine and job ads are known to have, for catching slips in expressions."""

import re
from collections.abc import Iterable
from functools import cache

from kuntur.config.defaults import data_words
from kuntur.config.spelling import nearest

MAX_NAMES_COMPARED = 200

_TOKEN = re.compile(r'"(?>(?:[^"\\]|\\.)*)"?|\$\$\([^)]*+|\d[\w.]*+|([A-Za-z_]\w*+)(\s*+[(.])?', re.ASCII)
_KEYWORDS = ("true", "false", "undefined", "error", "is", "isnt")
_MADE_AT_A_MATCH = ("machineattr", "lastmatchname", "match_")


@cache
def machine_attributes() -> dict[str, str]:
    """Each spelling, by name in lower case."""
    return data_words("machine-attributes.txt")


@cache
def job_attributes() -> dict[str, str]:
    """Each spelling, by name in lower case."""
    return data_words("job-attributes.txt")


def attribute_names(expression: str) -> list[str]:
    """The attributes that an expression's text names, each once, without `MY.` or `TARGET.`."""
    names = {name.lower(): name for name, follower in _TOKEN.findall(expression) if name and not follower}
    return [name for key, name in names.items() if key not in _KEYWORDS]


def is_unknown_name(word: str, also_known: Iterable[str] = ()) -> bool:
    """Whether a bare word is neither a keyword nor an attribute that some ad is known to have."""
    known = (_KEYWORDS, job_attributes(), machine_attributes(), [name.lower() for name in also_known])
    return not (word.lower().startswith(_MADE_AT_A_MATCH) or any(word.lower() in names for names in known))


def misspelt_attributes(expression: str, also_known: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Each unknown attribute that is nearly a known one, with that one."""
    known = {**{name.lower(): name for name in also_known}, **job_attributes(), **machine_attributes()}
    # Each slot's attributes can be published in the others as slotN_Name.
    names = (re.sub(r"(?i)^slot\d+_", "", name) for name in attribute_names(expression))
    unknown = [name for name in names if name.lower() not in known][:MAX_NAMES_COMPARED]
    return [(name, meant) for name in unknown if (meant := nearest(name, known.values()))]
