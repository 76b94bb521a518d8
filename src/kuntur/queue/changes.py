"""What the cores hand to the store, and get back from it at a start."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kuntur.queue.job import Attempt
from kuntur.queue.outbox import AnyParcel


class ClusterRow(NamedTuple):
    id: int
    owner: str
    access_point: str
    reserved_at: int
    size: int = 0
    """0 until its jobs are queued. Until then, rows of its jobs do not count."""
    varying: str = ""
    ad: bytes = b"{}"


class MachineRow(NamedTuple):
    name: str
    address: str
    is_connected: int
    changed_at: int
    slots: int
    cpus: float
    gpus: float
    memory_mb: float


# Plain tuples, as there may be a million of them.
JobRow = tuple[int, int, int, int, bool, bytes]
"""cluster, proc, status, priority, is_pristine, ad"""
HistoryRow = tuple[int, int, int, str, str, int, int, bytes]
"""serial, cluster, proc, owner, access_point, status, left_at, ad"""
AttemptRow = tuple[int, int, int, bytes]
"""id, cluster, proc, the attempt in JSON"""
RunRow = tuple[int, int, int, int, str, str, str, str, str, float, float, str, str, float, float, float, float, float]
"""serial, cluster, proc, node, owner, submitter, group, machine, slot, began_at, ended_at, outcome, reason, cpus, gpus,
memory_mb, cpu_seconds, peak_memory_mb"""


@dataclass
class Changes:
    """One transaction. It is written while the core goes on, so it holds nothing that the core may still change."""

    next_cluster: int = 0
    next_serial: int = 0
    live_attempts: int = 0
    cleared_clusters: list[int] = field(default_factory=list)
    """The rows of their jobs are deleted, before any other is written."""
    clusters: list[ClusterRow] = field(default_factory=list)
    jobs: list[JobRow] = field(default_factory=list)
    never_made: list[int] = field(default_factory=list)
    """The rows of these clusters' jobs that have not materialised are deleted, after `jobs` are written."""
    history: list[HistoryRow] = field(default_factory=list)
    """Each of these also leaves the table of jobs."""
    attempts: list[AttemptRow] = field(default_factory=list)
    dropped_attempts: list[tuple[int, int, int]] = field(default_factory=list)
    """id, cluster, proc"""
    parcels: list[AnyParcel] = field(default_factory=list)
    delivered: list[int] = field(default_factory=list)
    records: dict[tuple[str, str], bytes | None] = field(default_factory=dict)
    runs: list[RunRow] = field(default_factory=list)
    usage: dict[tuple[str, str, str, str], list[float]] = field(default_factory=dict)
    """To add, by day, owner, submitter and group: runs, and seconds of cores, CPU, GPUs and lost cores."""
    machines: dict[str, MachineRow] = field(default_factory=dict)

    def __bool__(self) -> bool:
        """The counters alone are not worth a commit: an id is used only together with a row."""
        return any(part for part in vars(self).values() if not isinstance(part, int))


@dataclass
class Snapshot:
    """All that is stored, the history aside. The default is an empty pool."""

    next_cluster: int = 1
    next_serial: int = 1
    clusters: Iterable[ClusterRow] = ()
    jobs: Iterable[JobRow] = ()
    attempts: Iterable[Attempt] = ()
    parcels: Iterable[AnyParcel] = ()
    records: dict[str, dict[str, Any]] = field(default_factory=dict)
