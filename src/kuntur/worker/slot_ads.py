"""The ad of each slot, as far as the config and the hardware decide it."""

import logging
import platform
from functools import cache

from kuntur.classad import Expr
from kuntur.classad.wire import WireAd, to_wire
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.slots import policy
from kuntur.slots.claim import SlotSpec
from kuntur.version import CONDOR_PLATFORM, CONDOR_VERSION
from kuntur.worker.environment import assignments
from kuntur.worker.inventory import STANDARD, Inventory
from kuntur.worker.layout import Portion, divide

_TEXTS = {
    "Machine": "FULL_HOSTNAME",
    "UidDomain": "UID_DOMAIN",
    "FileSystemDomain": "FILESYSTEM_DOMAIN",
    **{name: name for name in ("Arch", "OpSys", "OpSysName", "OpSysShortName", "OpSysLongName")},
    **{name: name for name in ("OpSysAndVer", "OpSysLegacy")},
    **{f"Utsname{part}": f"UTSNAME_{part}" for part in ("Sysname", "Nodename", "Release", "Version", "Machine")},
}
_NUMBERS = {
    "OpSysVer": "OPSYSVER",
    "OpSysMajorVer": "OPSYSMAJORVER",
    "DetectedCpus": "DETECTED_CPUS",
    "DetectedMemory": "DETECTED_MEMORY",
}
_ALWAYS = {
    "Start": "START",
    "Rank": "RANK",
    "IsOwner": "IS_OWNER",
    "SlotWeight": "SLOT_WEIGHT",
    "MaxJobRetirementTime": "MAXJOBRETIREMENTTIME",
    "MachineMaxVacateTime": "MACHINEMAXVACATETIME",
    "ClaimWorklife": "CLAIM_WORKLIFE",
}
_IF_EMPTY: WireAd = {"Start": True, "Rank": 0.0, "IsOwner": False, "SlotWeight": ("Cpus",), "MaxJobRetirementTime": 0}
_CPU_FLAGS = ("ssse3", "sse4_1", "sse4_2", "avx", "avx2", "avx512f", "avx512dq", "avx512_vnni")
_X86_LEVELS = (
    {"cx16", "lahf_lm", "popcnt", "sse4_1", "sse4_2", "ssse3"},
    {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
    {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
)
_log = logging.getLogger(__name__)


def slot_specs(config: Config, name: str, inventory: Inventory, abilities: WireAd) -> list[SlotSpec]:
    """Raises InputError for a mistake in the config."""
    portions = divide(config, inventory)
    of_machine = _of_machine(config, inventory) | abilities | {"TotalSlots": len(portions)}
    prefixed = {knob.lower() for knob in config.names() if knob.lower().startswith("slot")}
    by_type: dict[tuple[int, int], WireAd] = {}
    specs = []
    for portion in portions:
        own = f"slot{portion.id}_"
        key = portion.type, portion.id if any(knob.startswith(own) for knob in prefixed) else 0
        if key not in by_type:
            by_type[key] = _SlotKnobs(config, portion, prefixed).attributes()
        resources = {name: amount for name, amount in portion.amounts.items() if name != "Swap"}
        ad = of_machine | _of_portion(portion, name) | by_type[key]
        specs.append(SlotSpec(portion.id, ad, resources, portion.is_partitionable, portion.units))
    return specs


def _of_machine(config: Config, inventory: Inventory) -> WireAd:
    custom = [name for name in inventory.amounts if name not in STANDARD]
    for name in custom:
        assignments(name, config)
    ad: WireAd = {
        "MyType": "Machine",
        "TargetType": "Job",
        "CondorVersion": CONDOR_VERSION,
        "CondorPlatform": CONDOR_PLATFORM,
        "MachineResources": " ".join([*STANDARD, *custom]),
        "Requirements": ("START",),
        "CurrentRank": 0.0,
        "HasJobDeferral": True,
        "HasIOProxy": True,
        "HasMPI": True,
        "TotalVirtualMemory": inventory.amounts["Swap"],
        **{f"Total{name}": amount for name, amount in inventory.amounts.items() if name != "Swap"},
        **{name: config.string(knob) for name, knob in _TEXTS.items()},
        **{name: config.integer(knob, 0) for name, knob in _NUMBERS.items()},
        **_of_processor(),
        **inventory.attributes,
        "TotalCpus": float(inventory.amounts["Cpus"]),
    }
    if names := config.words("STARTD_JOB_ATTRS"):
        ad["StartdJobAttrs"] = " ".join(names)
    for name in inventory.amounts:
        knob = f"MODIFY_REQUEST_EXPR_REQUEST{name.upper()}"
        if config.is_set(knob):
            ad[f"ModifyRequest{name}"] = (str(config.expression(knob) or f"Request{name}"),)
    return ad


def _of_portion(portion: Portion, machine: str) -> WireAd:
    ad: WireAd = {"Name": f"slot{portion.id}@{machine}", "SlotTypeID": portion.type}
    ad["VirtualMemory"] = portion.amounts["Swap"]
    ad |= {f"TotalSlot{name}": amount for name, amount in portion.amounts.items() if name != "Swap"}
    return ad | {f"Assigned{name}": ",".join(units) for name, units in portion.units.items() if units}


@cache
def _of_processor() -> WireAd:
    with open("/proc/cpuinfo", encoding="utf-8", errors="replace") as lines:
        facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    flags = set(facts.get("flags", "").split())
    ad: WireAd = {f"has_{flag}": True for flag in _CPU_FLAGS if flag in flags}
    if platform.machine() == "x86_64":
        level = next((number for number, needs in enumerate(_X86_LEVELS, 1) if not needs <= flags), 4)
        ad["Microarch"] = f"x86_64-v{level}"
    numbers = {"CpuFamily": "cpu family", "CpuModelNumber": "model"}
    return ad | {name: int(facts[key]) for name, key in numbers.items() if facts.get(key, "").isdecimal()}


class _SlotKnobs:
    """A knob may be set for one slot, as SLOT2_START, or for a type, as SLOT_TYPE_1_START."""

    def __init__(self, config: Config, portion: Portion, prefixed: set[str]) -> None:
        self._config = config
        self._prefixes = f"SLOT{portion.id}_", f"SLOT_TYPE_{portion.type}_"
        self._prefixed = prefixed

    def attributes(self) -> WireAd:
        config, ad = self._config, dict(_IF_EMPTY)
        lists = (
            "STARTD_ATTRS",
            *(f"{prefix}STARTD_{kind}" for prefix in self._prefixes for kind in ("ATTRS", "EXPRS")),
        )
        for name in dict.fromkeys(["DedicatedScheduler", *(word for knob in lists for word in config.words(knob))]):
            if (value := self._advertised(name.lstrip("+"))) is not None:
                ad[name.lstrip("+")] = to_wire(value)
        wanted = _ALWAYS | {name: name for name in policy.EXPRESSIONS if config.is_set(self._knob(name))}
        spellings = {name.lower(): name for name in ad}
        for name, knob in wanted.items():
            if (value := config.expression(self._knob(knob))) is not None:
                ad.pop(spellings.get(name.lower(), name), None)
                ad[name] = to_wire(value)
        return ad

    def _advertised(self, name: str) -> Expr | None:
        try:
            return self._config.expression(self._knob(name))
        except InputError as error:
            _log.warning("%s is left out of the slots' ads. %s A string needs double quotes.", name, error)
            return None

    def _knob(self, name: str) -> str:
        return next((prefix + name for prefix in self._prefixes if (prefix + name).lower() in self._prefixed), name)
