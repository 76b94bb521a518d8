"""A config's values as rows, which `condor_config_val` prints whether they come from files or from a daemon."""

from typing import NamedTuple

from kuntur.config.defaults import default_of, htcondor_defaults, knobs, usual_spelling
from kuntur.config.detected import DETECTED
from kuntur.config.settings import DEFAULT, DETECTED_SOURCE, Config
from kuntur.config.syntax import MacroError
from kuntur.errors import InputError


class Row(NamedTuple):
    name: str
    raw: str
    expanded: str
    source: str
    place: str
    default: str
    order: int
    """Its place among the site's lines, from 1; 0 if the site did not set it."""
    error: str
    """Why it could not be expanded."""


class Listing(NamedTuple):
    sources: list[str]
    rows: list[Row | None]


def list_named(config: Config, names: list[str], expands: bool = True) -> Listing:
    """A row, or None, for each name. The text is HTCondor's: a comment is kept, and old names are not merged."""
    order = _order(config)
    return Listing(config.sources, [_row(config, name.lower(), expands, order) for name in names])


def list_all(config: Config, expands: bool) -> Listing:
    """In order of name. Each has its own row: `STARTD.X` does not stand in for `X`."""
    keys = {*config.definitions, *DETECTED, *htcondor_defaults(), *(key for key in knobs() if "<" not in key)}
    order, unprefixed = _order(config), config.for_subsystem("-")
    rows = []
    for key in sorted(keys):
        definition = config.definition(key)
        is_own = definition is None or definition.name.lower() == key
        row = _row(config if is_own else unprefixed, key, expands, order)
        rows += [row] if row and row.name.lower() == key else []
    return Listing(config.sources, list(rows))


def _order(config: Config) -> dict[str, int]:
    return {key: place for place, key in enumerate(config.definitions, 1)}


def _row(config: Config, key: str, expands: bool, order: dict[str, int]) -> Row | None:
    definition = config.definition(key)
    bare = key.rpartition(".")[2]
    default = usual_spelling(bare, default_of(bare) or "")
    line, template = 0, ""
    if definition is not None:
        name, raw, source, line = definition.name, definition.value, definition.file, definition.line
        template = definition.template and f", use {definition.template}"
    elif key in DETECTED:
        name, raw, source = DETECTED[key][0], config.raw(key) or "", DETECTED_SOURCE
    elif default:
        name, raw, source = knobs()[bare].name if bare in knobs() else htcondor_defaults()[bare][0], default, DEFAULT
    else:
        return None
    expanded = error = ""
    try:
        expanded = config.expand(raw) if expands else ""
    except MacroError as failure:
        error = str(failure.at(source, line))
    except InputError as failure:
        error = str(failure)
    place = f"{source}, line {line}{template}" if line else source
    return Row(name, raw, expanded, source, place, default, order.get(name.lower(), 0), error)
