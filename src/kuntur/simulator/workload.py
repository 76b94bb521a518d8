"""What a simulation runs, whether it came from a scenario, a trace or the history."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from kuntur.classad.wire import WireAd
from kuntur.job_terms import PARALLEL_UNIVERSE, VANILLA_UNIVERSE
from kuntur.scheduler.administration import Setting
from kuntur.slots.claim import SlotSpec

DOMAIN = "simulated"
MEMORY_PER_CORE = 4096
MOST_JOBS = 5_000_000
MOST_SLOTS = 100_000

_DISK_KB = 2**40


@dataclass(slots=True)
class Arrival:
    """One submission."""

    at: float
    """In seconds from the start."""
    owner: str
    ad: WireAd
    count: int
    durations: Callable[[], Iterator[float]]
    """Gives the same durations to each simulation, so that two configs meet the same jobs."""
    is_endless: bool = False
    """`count` more are submitted whenever fewer than that are waiting."""


@dataclass(slots=True)
class Workload:
    machines: dict[str, list[SlotSpec]]
    arrivals: list[Arrival]
    until: float | None = None
    settings: list[tuple[str, Setting, float]] = field(default_factory=list)
    """As condor_userprio would make them, before the first job."""
    notes: list[str] = field(default_factory=list)
    """What was left out or assumed."""


def job_ad(cpus: int, memory: int, nodes: int = 0) -> WireAd:
    """With `nodes`, a parallel job."""
    return {
        "Cmd": "simulated",
        "Iwd": "/",
        "JobUniverse": PARALLEL_UNIVERSE if nodes else VANILLA_UNIVERSE,
        "MinHosts": nodes or 1,
        "MaxHosts": nodes or 1,
        "RequestCpus": cpus,
        "RequestMemory": memory,
        "RequestDisk": 1024,
        "Requirements": True,
    }


def machine(name: str, cpus: int, memory: int, is_static: bool, attributes: WireAd) -> list[SlotSpec]:
    """One partitionable slot, or a static slot for each core."""
    slots = cpus if is_static else 1
    resources: dict[str, int | float] = {"Cpus": cpus // slots, "Memory": memory // slots, "Disk": _DISK_KB}
    ad: WireAd = {"Machine": name, "Requirements": ("START",), "Start": True, "Rank": 0.0}
    ad |= {"TotalCpus": cpus, "TotalMemory": memory, "Arch": "X86_64", "OpSys": "LINUX", **attributes}
    return [SlotSpec(id, ad | {"Name": f"slot{id}@{name}"}, resources, not is_static) for id in range(1, slots + 1)]
