"""What this machine has to share among its slots."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field

import psutil

from kuntur.classad import ClassAd, ParseError, parse, unparse
from kuntur.classad.wire import WireAd, to_wire
from kuntur.config import Config
from kuntur.config.values import as_number, as_words
from kuntur.slots.slot import unit_attribute
from kuntur.submit.argv import split_old
from kuntur.worker import gpus

STANDARD = ("Cpus", "Memory", "Disk", "Swap")
_PREFIX, _INVENTORY = "MACHINE_RESOURCE_", "INVENTORY_"
_COMMAND_SECONDS = 60


@dataclass
class Inventory:
    amounts: dict[str, int | float]
    """Cpus, Memory in MB, Disk and Swap in KB, and the site's own."""
    units: dict[str, list[str]] = field(default_factory=dict)
    attributes: WireAd = field(default_factory=dict)


class Surveyor:
    """What changes as jobs run, or is slow to find, is found once, so a reconfig does not resize the slots."""

    def __init__(self) -> None:
        self._free_disk: dict[str, int] = {}
        self._outputs: dict[str, ClassAd] = {}

    def inventory(self, config: Config) -> Inventory:
        execute = config.path("EXECUTE")
        if execute not in self._free_disk:
            self._free_disk[execute] = shutil.disk_usage(execute).free // 1024
        total_disk = config.integer("DISK") if config.get("DISK") else self._free_disk[execute]
        found = Inventory(
            {
                "Cpus": config.integer("NUM_CPUS"),
                "Memory": config.integer("MEMORY") - config.integer("RESERVED_MEMORY"),
                "Disk": max(total_disk - 1024 * config.integer("RESERVED_DISK"), 0),
                "Swap": (psutil.swap_memory().total + psutil.virtual_memory().total) // 1024,
            }
        )
        for name, knob in _declared(config).items():
            self._add(found, name, knob, config)
        return found

    def _add(self, found: Inventory, name: str, knob: str, config: Config) -> None:
        offline = config.words(f"OFFLINE_MACHINE_RESOURCE_{name}")
        detected = config.string(knob)
        if knob.upper() != f"{_PREFIX}{name}".upper():
            described = self._described(knob, config)
            found.attributes |= described.to_wire()
            value = described.evaluate(f"Detected{name}")
            detected = value if isinstance(value, str) else unparse(value) if isinstance(value, int | float) else "0"
            offline += as_words(described.string(f"Offline{name}"))
        amount = as_number(detected) if detected else 0
        if amount is None:
            units = found.units[name] = [unit for unit in as_words(detected) if unit not in offline]
            found.amounts[name] = len(units)
            found.attributes[f"Detected{name}"] = ", ".join(as_words(detected))
            for unit in units:
                found.attributes.setdefault(unit_attribute(name, unit), to_wire(ClassAd({"Id": unit})))
        elif amount < 0:
            raise config.mistake(knob, f"{knob} gives a negative amount.", "Give a number, or a list of names.")
        else:
            found.amounts[name] = found.attributes[f"Detected{name}"] = int(amount) if amount % 1 == 0 else amount
        if offline:
            found.attributes[f"Offline{name}"] = ",".join(offline)

    def _described(self, knob: str, config: Config) -> ClassAd:
        command = config.string(knob)
        if command not in self._outputs:
            argv = split_old(command)
            if knob == "STARTD_DETECT_GPUS" or os.path.basename(argv[0]) == "condor_gpu_discovery":
                self._outputs[command] = gpus.describe(gpus.discover(), argv)
            else:
                self._outputs[command] = _output_of(argv, knob, config)
        return self._outputs[command]


def _declared(config: Config) -> dict[str, str]:
    """The knob that gives each custom resource."""
    knobs: dict[str, tuple[str, str]] = {}
    if config.get("STARTD_DETECT_GPUS") and config.string("STARTD_DETECT_GPUS").lower() != "false":
        knobs["gpus"] = "GPUs", "STARTD_DETECT_GPUS"
    names = [name for name in config.names() if name.upper().startswith(_PREFIX) and config.get(name)]
    # A plain amount comes later, so it replaces a command for the same resource.
    for knob in sorted(names, key=lambda name: _INVENTORY not in name.upper()):
        name = knob[len(_PREFIX) :]
        name = name[len(_INVENTORY) :] if name.upper().startswith(_INVENTORY) else name
        if name.capitalize() in STANDARD:
            raise config.mistake(knob, f"{name} cannot be a custom resource.", "Use NUM_CPUS, MEMORY or DISK.")
        if name.upper() != "NAMES":
            knobs[name.lower()] = "GPUs" if name.lower() == "gpus" else name, knob
    listed = [name.lower() for name in config.words("MACHINE_RESOURCE_NAMES")]
    return dict(entry for key, entry in knobs.items() if not listed or key in listed)


def _output_of(argv: list[str], knob: str, config: Config) -> ClassAd:
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS, check=True)
        rows = (line.partition("=") for line in done.stdout.decode("utf-8-sig", "replace").splitlines())
        return ClassAd({name.strip(): parse(text) for name, equals, text in rows if equals and name.strip()[:1] != "#"})
    except (OSError, subprocess.SubprocessError, ParseError) as error:
        remedy = "Give a command that prints `Name = value` lines."
        raise config.mistake(knob, f"The command of {knob} failed: {error}", remedy) from None
