"""A config's values as rows, which `condor_config_val` prints whether they come from files or from a daemon."""

from collections.abc import Iterable
from typing import NamedTuple

from kuntur.config.defaults import default_of, htcondor_defaults, knobs, usual_spelling
from kuntur.config.detected import DETECTED
from kuntur.config.settings import DEFAULT, DETECTED_SOURCE, Config
from kuntur.config.syntax import MacroError


class Row(NamedTuple):
    name: str
    raw: str
    expanded: str
    source: str
    place: str
    default: str


def row_for(config: Config, name: str, expands: bool = True) -> Row | None:
    """The text is HTCondor's: a comment in a value is kept, and old names are not merged. Raises InputError."""
    key = name.lower()
    definition = config.definition(key)
    bare = key.rpartition(".")[2]
    if definition is None and bare != key:
        return row_for(config, bare, expands)
    default = usual_spelling(bare, default_of(bare) or "")
    if definition is not None:
        spelling, raw, source, line = definition.name, definition.value, definition.file, definition.line
    elif key in DETECTED:
        spelling, raw, source, line = DETECTED[key][0], config.raw(key) or "", DETECTED_SOURCE, 0
    elif default:
        spelling = knobs()[key].name if key in knobs() else htcondor_defaults()[key][0]
        raw, source, line = default, DEFAULT, 0
    else:
        return None
    place = f"{source}, line {line}" if line else source
    if definition is not None and definition.template:
        place += f", use {definition.template}"
    try:
        return Row(spelling, raw, config.expand(raw) if expands else "", source, place, default)
    except MacroError as error:
        raise error.at(source, line) from None


def site_names(config: Config) -> list[str]:
    """What the site set, in the order in which it was read."""
    return [definition.name for definition in config.definitions.values()]


def all_names(config: Config) -> list[str]:
    keys = {*config.definitions, *DETECTED, *htcondor_defaults(), *(key for key in knobs() if "<" not in key)}
    return sorted(keys)


def rows_for(config: Config, names: Iterable[str], expands: bool) -> list[Row]:
    """Each name's own row, as a dump has it: `STARTD.X` does not stand in for `X`."""
    rows = []
    for name in names:
        definition = config.definition(name)
        is_own = definition is None or definition.name.lower() == name.lower()
        if row := row_for(config if is_own else config.for_subsystem("-"), name, expands):
            rows.append(row)
    return rows
