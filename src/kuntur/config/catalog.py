"""Says what a name in a config is: a knob that Kuntur honours, one that it does not, or the site's own macro."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from kuntur.config.accepted import ACCEPTED
from kuntur.config.defaults import htcondor_defaults, htcondor_knobs_without_default, knobs
from kuntur.config.old_names import modern_name
from kuntur.config.settings import Config

Support = Literal["honoured", "accepted", "no effect"]

SUBSYSTEMS = (
    *("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD", "TOOL", "SUBMIT", "SHADOW", "STARTER", "SHARED_PORT"),
    *("DAGMAN", "DEFRAG", "JOB_ROUTER", "GRIDMANAGER", "CREDD", "KBDD", "HAD", "REPLICATION", "ROOSTER", "GANGLIAD"),
)
_LEVELS = (
    *("READ", "WRITE", "ADMINISTRATOR", "CONFIG", "DAEMON", "NEGOTIATOR", "OWNER", "CLIENT", "DEFAULT"),
    *("ADVERTISE_STARTD", "ADVERTISE_SCHEDD", "ADVERTISE_MASTER"),
)
_CLOSED_SETS = {"<SUBSYS>": SUBSYSTEMS, "<LEVEL>": _LEVELS}
_PLACEHOLDER = re.compile(r"(<[^>]*>)")


class Entry(NamedTuple):
    name: str
    type: str
    support: Support


class Catalog:
    def __init__(self, entries: Iterable[Entry]) -> None:
        """Of two entries for one name, the first counts."""
        self.plain: dict[str, Entry] = {}
        self.families: dict[str, Entry] = {}
        for entry in entries:
            for name in _members(entry.name):
                table = self.families if "<" in name else self.plain
                table.setdefault(name.lower(), entry._replace(name=name))
        # The longest name is the most particular: MACHINE_RESOURCE_INVENTORY_<NAME> before MACHINE_RESOURCE_<NAME>.
        ordered = sorted(self.families.values(), key=lambda entry: -len(_PLACEHOLDER.sub("", entry.name)))
        self._patterns = [
            (re.compile(_pattern(entry.name)), entry)
            for support in ("honoured", "accepted", "no effect")
            for entry in ordered
            if entry.support == support
        ]

    def find(self, name: str) -> Entry | None:
        """`name` has no subsystem prefix."""
        key = modern_name(name.lower())
        plain = self.plain.get(key)
        if plain and plain.support == "honoured":
            return plain
        for form, entry in self._patterns:
            # MACHINE_RESOURCE_GPUs is one of its family. GROUP_QUOTA_ROUND_ROBIN_RATE only looks like one.
            if (member := form.fullmatch(key)) and not (plain and ("_" in member[1] or entry.name[0] == "<")):
                return plain if plain and entry.support != "honoured" else entry
        return plain

    def spellings_near(self, name: str, supports: tuple[Support, ...]) -> Iterator[str]:
        """Every plain knob, and the member of each family that has the middle words of `name`."""
        yield from (entry.name for entry in self.plain.values() if entry.support in supports)
        words = name.split("_")
        number = re.search(r"\d+", name)
        for entry in (entry for entry in self.families.values() if entry.support in supports):
            before, placeholder, after = _PLACEHOLDER.split(entry.name, 1)
            if placeholder == "<N>":
                yield f"{before}{number[0] if number else 1}{after}"
            elif before and (middle := words[before.count("_") : len(words) - after.count("_")]):
                yield f"{before}{'_'.join(middle)}{after}"


def _members(name: str) -> list[str]:
    for placeholder, choices in _CLOSED_SETS.items():
        if placeholder in name:
            return [member for choice in choices for member in _members(name.replace(placeholder, choice))]
    return [name]


def _pattern(family: str) -> str:
    pieces = _PLACEHOLDER.split(family.lower())
    return "".join(
        r"(\d+)" if piece == "<n>" else "(.{1,200})" if "<" in piece else re.escape(piece) for piece in pieces
    )


@cache
def catalog() -> Catalog:
    others = [*(name for name, _ in htcondor_defaults().values()), *htcondor_knobs_without_default().values()]
    return Catalog(
        [
            *(Entry(knob.name, knob.type, "honoured") for knob in knobs().values()),
            *(Entry(name, type, "accepted") for type, names in ACCEPTED.items() for name in names.split()),
            *(Entry(name, "string", "no effect") for name in others),
        ]
    )


def split_prefix(name: str) -> tuple[str, str]:
    """`STARTD.START` has a prefix. `GROUP_QUOTA_physics.theory` has none."""
    prefix, dot, bare = name.partition(".")
    if not dot or (prefix.upper() not in SUBSYSTEMS and catalog().find(name) and not catalog().find(bare)):
        return "", name
    return prefix, split_prefix(bare)[1] if name.count(".") < 4 else bare


def read_as_its_type(config: Config, name: str, type: str = "") -> None:
    """Raises InputError if the value is not one that the knob can have."""
    entry = catalog().find(name)
    type = type or (entry.type if entry else "string")
    if type == "integer":
        config.integer(name, default=0)
    elif type == "number":
        config.number(name, default=0)
    elif type == "boolean":
        config.boolean(name, default=False)
    elif type == "expression":
        config.expression(name)
    else:
        config.get(name)
