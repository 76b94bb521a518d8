"""Divides a machine into slots, as NUM_SLOTS and SLOT_TYPE_<N> say."""

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction

from kuntur.config import Config
from kuntur.config.repair import without_comment
from kuntur.worker.inventory import STANDARD, Inventory

MOST_SLOTS = 20_000
_WORDS = {"cpus": "Cpus", "cores": "Cpus", "memory": "Memory", "ram": "Memory", "disk": "Disk", "swap": "Swap"}
_WORDS["virtualmemory"] = "Swap"
_KILOBYTES = {"k": 1, "m": 2**10, "g": 2**20, "t": 2**30}
_SHARE = re.compile(r"(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15}) *(?:(%)|/ *([1-9]\d{0,8})|([kmgt])i?b?)?", re.ASCII)


@dataclass
class Portion:
    """One slot's part of the machine."""

    id: int
    type: int
    is_partitionable: bool
    amounts: dict[str, int | float]
    units: dict[str, list[str]] = field(default_factory=dict)


def divide(config: Config, inventory: Inventory) -> list[Portion]:
    portions: list[Portion] = []
    for number, count, knob in _types(config, inventory):
        if not 0 <= count <= MOST_SLOTS - len(portions):
            raise config.mistake(knob, f"{knob} is {count}.", f"A machine may have from 1 to {MOST_SLOTS} slots.")
        amounts = _fixed_amounts(config, f"SLOT_TYPE_{number}", inventory)
        is_partitionable = config.boolean(f"SLOT_TYPE_{number}_PARTITIONABLE", number == 0)
        portions += [Portion(len(portions) + n + 1, number, is_partitionable, dict(amounts)) for n in range(count)]
    for name, total in inventory.amounts.items():
        _share_out(config, name, total, portions)
    for name, units in inventory.units.items():
        left = list(units)
        for portion in portions:
            count = portion.amounts[name] = int(portion.amounts[name])
            portion.units[name], left = left[:count], left[count:]
    return portions


def _types(config: Config, inventory: Inventory) -> list[tuple[int, int, str]]:
    """The number of each type, how many slots it has, and the knob that says so."""
    knobs = (re.fullmatch(r"NUM_SLOTS_TYPE_([1-9][0-9]{0,3})", name, re.IGNORECASE) for name in config.names())
    types = sorted((int(knob[1]), config.integer(knob[0], 0), knob[0]) for knob in knobs if knob)
    if any(count for _, count, _ in types):
        return types
    usual = 1 if config.boolean("SLOT_TYPE_0_PARTITIONABLE", True) else int(inventory.amounts["Cpus"])
    return [(0, config.integer("NUM_SLOTS", usual) or usual, "NUM_SLOTS")]


def _fixed_amounts(config: Config, knob: str, inventory: Inventory) -> dict[str, int | float]:
    """What a type asks for. It leaves out what is `auto`."""
    names = {name.lower(): name for name in inventory.amounts}
    shares: dict[str, str] = {}
    text = re.sub(r"\s*([=/])\s*|\s+(?=%|[kmgt]i?b?\b(?!\s*=))", r"\1", without_comment(config.string(knob)).lower())
    for item in re.split(r"[,\s]+", text.strip()) if text.strip() else []:
        key, equals, share = item.rpartition("=")
        name = names.get(key) or (next((_WORDS[w] for w in _WORDS if w.startswith(key)), None) if equals else "")
        if name is None or not (share in ("auto", "") or _SHARE.fullmatch(share)):
            remedy = f"Write items like cpus=2, memory=25%, disk=1/4 or auto, for any of {', '.join(names)}."
            raise config.mistake(knob, f"{knob} has the item {item!r}, which is not a share of a resource.", remedy)
        if share:
            shares[name] = share
    asked = {name: shares.get(name) or shares.get("", "auto") for name in inventory.amounts}
    return {name: _amount(name, share, inventory, name in shares) for name, share in asked.items() if share != "auto"}


def _amount(name: str, share: str, inventory: Inventory, is_named: bool) -> int | float:
    found = _SHARE.fullmatch(share)
    assert found
    number, percent, denominator, unit = Fraction(found[1]), found[2], found[3], found[4]
    if percent or denominator or not is_named:
        part = math.floor(Fraction(inventory.amounts[name]) * number / (100 if percent else int(denominator or 1)))
        return max(part, 1) if name == "Cpus" else part
    if unit:
        number *= Fraction(_KILOBYTES[unit], 1024 if name == "Memory" else 1)
    return math.floor(number) if name in STANDARD or number.denominator == 1 else float(number)


def _share_out(config: Config, name: str, total: int | float, portions: list[Portion]) -> None:
    """The slots that did not say share evenly what the others left."""
    undecided = [portion for portion in portions if name not in portion.amounts]
    taken = sum(portion.amounts.get(name, 0) for portion in portions)
    needed = taken + (len(undecided) if name in ("Cpus", "Memory") else 0)
    if needed > total:
        knob = f"NUM_SLOTS_TYPE_{portions[-1].type}" if portions[-1].type else "NUM_SLOTS"
        remedy = "Make the slots fewer or smaller" + {
            "Cpus": ", or raise NUM_CPUS.",
            "Memory": ", or raise MEMORY.",
        }.get(name, ".")
        raise config.mistake(knob, f"The slots need {needed} {name} together, and the machine has {total}.", remedy)
    left = total - taken
    for number, portion in enumerate(undecided):
        if name in STANDARD and len(undecided) > 1:
            portion.amounts[name] = int((total - taken) // len(undecided))
        else:
            # There may be fewer GPUs or licences than slots, so the first slots take what does not divide.
            portion.amounts[name] = min(left, math.ceil(left / (len(undecided) - number)))
            left -= portion.amounts[name]
