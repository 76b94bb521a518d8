"""What users ask of the queue."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.protocol.message import Message, Request

WHOLE_CLUSTER = -1


class Selection(msgspec.Struct, omit_defaults=True):
    """The jobs that one of `ids` or `owners` names, or all if both are empty, and that meet `constraint`."""

    ids: list[tuple[int, int]] = []
    """Cluster and proc; the proc may be WHOLE_CLUSTER."""
    owners: list[str] = []
    """Each a name, or name@domain."""
    constraint: str = ""
    mine: bool = False
    """Only the caller's jobs, unless the caller is an administrator."""
    access_point: str = ""
    """Whose queue: by default the caller's own; "*" is every one."""


def whole_clusters(clusters: Iterable[int], access_point: str = "") -> Selection:
    return Selection([(cluster, WHOLE_CLUSTER) for cluster in clusters], access_point=access_point)


class Reserved(Message):
    cluster: int


class ReserveCluster(Request[Reserved]):
    needs = "WRITE"
    access_point: str = ""


class Submitted(Message):
    count: int
    warnings: list[str] = []


class Submit(Request[Submitted]):
    """One part of a submission. Nothing is queued until the last part, and repeating a submission is harmless."""

    needs = "WRITE"
    cluster: int
    ad: WireAd
    """What the jobs share. Only the part whose `first` is 0 carries it."""
    first: int
    procs: list[WireAd]
    is_last: bool
    is_released: bool = True
    """If false, the cluster waits for a later submission that names it in `together_with`."""
    together_with: list[int] = []


class AdPage(Message):
    ads: list[WireAd]
    cursor: list[int] | None = None
    """Set if there is more: send it back in the same query."""


class QueryJobs(Request[AdPage]):
    """Queued jobs, in order of id. A projection brings with it the attributes that its expressions read."""

    needs = "READ"
    selection: Selection
    projection: list[str] | None = None
    limit: int | None = None
    cursor: list[int] | None = None
    of_factories: bool = False
    """In place of jobs, an ad for each cluster whose jobs materialise late."""


class QueryHistory(Request[AdPage]):
    """Jobs that have left the queue, the latest first."""

    needs = "READ"
    selection: Selection
    projection: list[str] | None = None
    limit: int | None = None
    cursor: list[int] | None = None
    forwards: bool = False
    since: str = ""
    """An expression: the scan ends at the first job for which it is true."""


class JobGroup(msgspec.Struct):
    """Jobs of one cluster that agree on the projected attributes."""

    cluster: int
    ad: WireAd
    first: int
    last: int
    counts: list[int]
    """Indexed by JobStatus."""


class Summary(Message):
    groups: list[JobGroup]
    cursor: list[int] | None = None


class SummariseJobs(Request[Summary]):
    """Counts in place of ads, which costs little however long the queue is."""

    needs = "READ"
    selection: Selection
    projection: list[str]
    cursor: list[int] | None = None


class QueueFacts(Message):
    name: str
    address: str
    """host:port"""
    caller: str
    is_administrator: bool
    counts_of_caller: list[int]
    counts_of_all: list[int]
    """Both leave out the scheduler universe, as HTCondor's totals do."""


class DescribeQueue(Request[QueueFacts]):
    needs = "READ"
    access_point: str = ""


Action = Literal["hold", "release", "remove", "force_remove", "vacate", "vacate_fast", "suspend", "continue"]


class Acted(Message):
    """How many of the selected jobs met each fate. All are 0 if no job was selected.

    Clusters' factories are counted only for a fate that no job met.
    """

    done: int = 0
    denied: int = 0
    already_done: int = 0
    wrong_status: int = 0
    failures: list[tuple[int, int, str]] = []
    """Of the jobs that were named by cluster and proc, those not done, each with its fate or `not_found`."""


class ActOnJobs(Request[Acted]):
    needs = "WRITE"
    action: Action
    selection: Selection
    reason: str = ""
    subcode: int = 0


class EditJobs(Request[Acted]):
    needs = "WRITE"
    selection: Selection
    attributes: WireAd
    priority_change: int = 0
    """Added to each job's JobPrio."""
    dry_run: bool = False


class Counts(Message):
    counts: list[int]
    """Indexed by JobStatus. The first is of the jobs that have yet to materialise."""


class AwaitJobs(Request[Counts]):
    """Answered once the queued jobs of `clusters`, counted by JobStatus, differ from `counts`, or after a while."""

    needs = "READ"
    clusters: list[int]
    counts: list[int] = []
    seconds: float = 20.0
    """How long to wait at most. The manager may answer sooner."""


class Changed(Message):
    mark: int


class AwaitChange(Request[Changed]):
    """Answered once anything has been committed since the reply that had this `mark`, or after a while."""

    needs = "READ"
    mark: int = 0
