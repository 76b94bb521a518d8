"""`condor_status -compact`: the slots of one type on one machine, as one ad."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from kuntur.classad.wire import WireAd
from kuntur.cli.output.record import Record, as_number, plain
from kuntur.cli.output.slot_renderers import ACTIVITY_LETTERS, STATE_LETTERS, activity_code

FOLDED_ATTRIBUTES = [
    *("Machine", "Name", "SlotTypeID", "PartitionableSlot", "DynamicSlot", "NumDynamicSlots", "RecentJobStarts"),
    *("Cpus", "Memory", "State", "Activity", "ChildState", "ChildActivity", "ChildMemory"),
]
_BUSY_STATES = ("Matched", "Claimed", "Preempting")


def slot_type(slot: Record) -> int:
    return abs(slot.integer("SlotTypeID") or 0)


def firsts(slots: Iterable[Record]) -> list[Record]:
    """The first slot of each line, as it is."""
    return [
        next(group) for _, group in itertools.groupby(slots, lambda slot: (slot.string("Machine"), slot_type(slot)))
    ]


def folded(slots: Iterable[Record]) -> Iterator[Record]:
    """`slots` are in order of machine and type. A machine's further types are named by their first slots."""
    for _, of_machine in itertools.groupby(slots, lambda slot: slot.string("Machine")):
        for index, (_, group) in enumerate(itertools.groupby(of_machine, slot_type)):
            alike = list(group)
            changes = _combined(alike)
            if index:
                changes["Machine"] = "   " + (alike[0].string("Name") or "").partition("@")[0]
            replaced = {name.lower() for name in changes}
            yield Record(
                {name: value for name, value in alike[0].wire.items() if name.lower() not in replaced} | changes
            )


def _combined(slots: list[Record]) -> WireAd:
    free = [slot for slot in slots if _is_divisible(slot) or slot.string("State") not in _BUSY_STATES]
    codes = [_code(slot) for slot in slots]
    combined: WireAd = {
        "Cpus": sum(slot.integer("Cpus") or 0 for slot in free),
        "Memory": sum(slot.integer("Memory") or 0 for slot in free),
        "NumDynamicSlots": sum(slot.integer("NumDynamicSlots") or 0 if _is_divisible(slot) else 1 for slot in slots),
        "ActivityCode": "".join(_agreed(letters) for letters in zip(*codes, strict=True)),
    }
    if slots[0].number("RecentJobStarts") is not None:
        combined["RecentJobStarts"] = sum(slot.number("RecentJobStarts") or 0 for slot in slots)
    sizes = [
        size
        for slot in slots
        for size in (slot.members("ChildMemory") if _is_divisible(slot) else [slot.value("Memory")])
    ]
    if sizes:
        combined["LargestMemory"] = max(as_number(size) or 0 for size in sizes)
    return combined


def _is_divisible(slot: Record) -> bool:
    return slot.holds("PartitionableSlot")


def is_exhausted(slot: Record) -> bool:
    return _is_divisible(slot) and slot.number("Cpus") == 0


def _agreed(letters: Iterable[str], urgent: str = "") -> str:
    distinct = set(letters)
    return urgent if urgent in distinct else distinct.pop() if len(distinct) == 1 else "*"


def _code(slot: Record) -> str:
    """A partitionable slot speaks for its children too. A star means that they differ."""
    own = activity_code(slot)
    states = [STATE_LETTERS.get(plain(state), " ") for state in slot.members("ChildState")]
    activities = [ACTIVITY_LETTERS.get(plain(activity), " ") for activity in slot.members("ChildActivity")]
    if not (_is_divisible(slot) and states):
        return own
    if own != "Ui" or not is_exhausted(slot):
        states += [] if own[0] == "D" and set(states) == {"C"} else [own[0]]
        activities.append(own[1])
    return _agreed(states, urgent="P") + _agreed(activities, urgent="v")
