"""The PRINTAS functions that read the ads of slots and daemons."""

import re

from kuntur.cli.output.job_renderers import of_number
from kuntur.cli.output.record import Record, as_number, members, plain
from kuntur.cli.output.table import Renderer

STATE_LETTERS = {
    "Owner": "O",
    "Unclaimed": "U",
    "Matched": "M",
    "Claimed": "C",
    "Preempting": "P",
    "Shutdown": "S",
    "Delete": "X",
    "Backfill": "F",
    "Drained": "D",
}
ACTIVITY_LETTERS = {
    "Idle": "i",
    "Busy": "b",
    "Retiring": "r",
    "Vacating": "v",
    "Suspended": "s",
    "Benchmarking": "e",
    "Killing": "k",
}
_UNITS = ("B ", "KB", "MB", "GB", "TB")


def activity_code(slot: Record) -> str:
    state, activity = slot.string("State") or "", slot.string("Activity") or ""
    return STATE_LETTERS.get(state, " ") + ACTIVITY_LETTERS.get(activity, " ")


def platform(slot: Record) -> str | None:
    system = slot.string("OpSysShortName" if slot.string("OpSys") == "WINDOWS" else "OpSysAndVer")
    architecture = slot.string("Arch") or ""
    return None if system is None else {"X86_64": "x64", "X86": "x86"}.get(architecture, architecture) + "/" + system


def _readable(power: int) -> Renderer:
    def render(value: object, _: Record) -> str:
        number = as_number(value)
        if number is None:
            return " " * 8
        size = number * 1024**power
        steps = sum(size > 1024**step for step in range(1, len(_UNITS)))
        return f"{size / 1024**steps:.1f} {_UNITS[steps]}"

    return Renderer(render)


def _time_since(*clocks: str) -> Renderer:
    def render(value: object, ad: Record) -> float | None:
        now = next((now for now in map(ad.integer, clocks) if now is not None), None)
        return None if now is None else max(now - (as_number(value) or 0), 0)

    return Renderer(render, " ".join(clocks), "%T")


def _due_date(value: object, ad: Record) -> float | None:
    now = ad.integer("LastHeardFrom")
    return None if now is None else now + (as_number(value) or 0)


def _unique(value: object, _: Record) -> str | None:
    items = members(value)
    return None if items is None else ", ".join(sorted(set(map(plain, items))))


def _strings(value: object, _: Record) -> str | None:
    items = None if isinstance(value, str) else members(value)
    return None if items is None else ", ".join(item for item in items if isinstance(item, str))


def _count(value: object, _: Record) -> int | None:
    items = members(value)
    return None if items is None else len(items)


def _version(value: object, _: Record) -> str | None:
    found = re.match(r"\S+ +(\S+) +(?:\d{4}-\S+|\S+ +\S+ +\S+) +(?:BuildID: +)?([^-$ ]*)", plain(value))
    return found and ".".join(filter(None, found.groups()))


def _build_platform(value: object, _: Record) -> str | None:
    found = re.match(r"\S+ +([^ .$]+)", plain(value))
    return found and re.sub("^X", "x", found[1]).replace("-", "_")


def _slot_type(letters: dict[str, str]) -> Renderer:
    return Renderer(lambda kind, _: letters.get(kind, kind[:1]) if isinstance(kind, str) else "")


SLOT_RENDERERS = {
    "ACTIVITY_CODE": Renderer(lambda _, slot: activity_code(slot), "State Activity"),
    "ACTIVITY_OR_OCU": Renderer(lambda _, slot: slot.string("Activity") or "??", "Activity"),
    "ACTIVITY_TIME": _time_since("MyCurrentTime", "LastHeardFrom"),
    "CONDOR_PLATFORM": Renderer(_build_platform),
    "CONDOR_VERSION": Renderer(_version),
    "DUE_DATE": Renderer(_due_date, "LastHeardFrom", "%Y"),
    "ELAPSED_TIME": _time_since("LastHeardFrom"),
    "LOAD_AVG": of_number("{:.3f}".format),
    "MEMBER_COUNT": Renderer(_count, pattern="%d"),
    "PLATFORM": Renderer(lambda _, slot: platform(slot), "OpSys OpSysShortName OpSysAndVer Arch"),
    "READABLE_BYTES": _readable(0),
    "READABLE_KB": _readable(1),
    "READABLE_MB": _readable(2),
    "SLOT_COUNT_TAG": _slot_type({"Partitionable": " "}),
    "SLOT_TYPE_LETTER": _slot_type({"Partitionable": " ", "Static": "s", "Dynamic": "d"}),
    "STRINGS_FROM_LIST": Renderer(_strings),
    "UNIQUE": Renderer(_unique),
}
