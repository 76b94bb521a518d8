"""The tables of totals that end condor_status's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kuntur.cli.output.record import Record, plain
from kuntur.cli.output.slot_folding import is_exhausted
from kuntur.cli.output.slot_renderers import platform
from kuntur.cli.terminal import harmless

TOTALLED_ATTRIBUTES = [
    *("Arch", "OpSys", "State", "Activity", "Name", "Memory", "Disk", "Mips", "KFlops", "LoadAvg"),
    *("RunningJobs", "IdleJobs", "HeldJobs", "TotalRunningJobs", "TotalIdleJobs", "TotalHeldJobs"),
]
_KEY_WIDTH = 14
_STATE_HEADINGS = {"Drained": "Drain"}


class _Kind(NamedTuple):
    key: Callable[[Record], str | None]
    heading: str
    figures: Callable[[Sequence[Record]], str]
    needs: tuple[str, ...]
    """An ad without one of these is reported as malformed."""


def _system(slot: Record) -> str | None:
    architecture, system = slot.string("Arch"), slot.string("OpSys")
    return None if architecture is None or system is None else f"{architecture}/{system}"


def _sum(ads: Sequence[Record], name: str) -> int:
    return sum(ad.integer(name) or 0 for ad in ads)


def _by_state(key: Callable[[Record], str | None], order: str, *, has_total: bool = True) -> _Kind:
    headings = {state: _STATE_HEADINGS.get(state, state).rjust(5 + (state == "Drained")) for state in order.split()}

    def figures(slots: Sequence[Record]) -> str:
        states = [slot.string("State") for slot in slots]
        counts = [f"{states.count(state):{len(heading)}}" for state, heading in headings.items()]
        return " ".join([f"{len(slots) * has_total:6}", *counts])

    return _Kind(key, " ".join([" Total", *headings.values()]), figures, ("State",))


def _server_figures(slots: Sequence[Record]) -> str:
    available = sum(slot.string("State") in ("Claimed", "Unclaimed") for slot in slots)
    sums = (f"{_sum(slots, name):11}" for name in ("Memory", "Disk", "Mips", "KFlops"))
    return " ".join([f"{len(slots):9} {available:5}", *sums])


def _claimed_figures(slots: Sequence[Record]) -> str:
    load = sum(slot.number("LoadAvg") or 0 for slot in slots) / max(len(slots), 1)
    return f"{len(slots):9}  {_sum(slots, 'Mips'):11}  {_sum(slots, 'KFlops'):11}   {load:.3f}"


def _job_counts(key: Callable[[Record], str | None], widths: dict[str, int]) -> _Kind:
    heading = " ".join(name.rjust(width) for name, width in widths.items())
    return _Kind(key, heading, lambda ads: " ".join(f"{_sum(ads, n):{w}}" for n, w in widths.items()), tuple(widths))


# HTCondor leaves 0 in the first column of this one.
_BY_ACTIVITY = _by_state(
    lambda slot: slot.string("Activity"),
    "Owner Unclaimed Claimed Preempting Matched Drained Backfill BkIdle",
    has_total=False,
)
_KINDS = {
    "slots": _by_state(_system, "Owner Claimed Unclaimed Matched Preempting Drained Backfill BkIdle"),
    "state": _BY_ACTIVITY,
    "gpus": _BY_ACTIVITY,
    "server": _Kind(
        _system, " Machines Avail  Memory        Disk        MIPS      KFLOPS", _server_figures, ("Memory", "Disk")
    ),
    "claimed": _Kind(_system, " Machines         MIPS       KFLOPS   AvgLoadAvg", _claimed_figures, ("LoadAvg",)),
    "schedd": _job_counts(lambda _: "", {"TotalRunningJobs": 18, "TotalIdleJobs": 18, "TotalHeldJobs": 18}),
    "submitters": _job_counts(lambda ad: ad.string("Name"), {"RunningJobs": 11, "IdleJobs": 10, "HeldJobs": 10}),
}


def _unfolded(slot: Record, view: str) -> list[Record]:
    """The slots that a compact line stands for."""
    if slot.holds("DynamicSlot") and view in ("slots", "state"):
        return []
    if not slot.holds("PartitionableSlot"):
        return [slot]
    children = [Record({"State": plain(state)}) for state in slot.members("ChildState")]
    return (children if view in ("slots", "state") else [slot]) + [slot] * (not is_exhausted(slot))


def totals_text(view: str, ads: Sequence[Record], *, is_compact: bool, is_wide: bool) -> str:
    if view not in _KINDS or not ads:
        return ""
    kind = _KINDS[view]
    groups: dict[str, list[Record]] = {}
    malformed = 0
    for ad in ads:
        key = (platform(ad) if is_compact and view != "state" else None) or kind.key(ad)
        if key is not None:
            groups.setdefault(harmless(key), []).extend(_unfolded(ad, view) if is_compact else [ad])
        malformed += key is None or any(ad.value(name) is None for name in kind.needs)
    width = max([len("Total"), *map(len, groups)])
    if not is_wide and view != "submitters":
        width = max(_KEY_WIDTH, width * is_compact)
    rows = "".join(f"{key:>{width}.{width}}" + f"{kind.figures(groups[key])}\n" * bool(key) for key in sorted(groups))
    total = kind.figures([ad for group in groups.values() for ad in group])
    note = f"\n{'':{width}}(Omitted {malformed} malformed ads in computed attribute totals)\n\n" * bool(malformed)
    return f"\n{'':{width}}{kind.heading}\n\n{rows}" + "\n" * bool(groups) + f"{'Total':>{width}}{total}\n{note}"
