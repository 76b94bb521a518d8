"""Late materialisation. A cluster's jobs are all stored when it is submitted, and its factory queues them in turn."""

from collections import deque
from dataclasses import dataclass, field

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd

UNMADE = 0
"""In the store, the status of a job that has yet to materialise."""

LIMIT, MAX_IDLE = "JobMaterializeLimit", "JobMaterializeMaxIdle"
NEXT_PROC, PAUSED, PAUSE_REASON = "JobMaterializeNextProcId", "JobMaterializePaused", "JobMaterializePauseReason"
MADE_AT = "JobMaterializeDate"
COURSE_KEYS = frozenset(name.lower() for name in (LIMIT, MAX_IDLE, NEXT_PROC, PAUSED, PAUSE_REASON))
"""All that can change in a cluster's ad."""
RECORD_KIND = "factory"


@dataclass
class Course:
    """What is stored of a factory, apart from its jobs."""

    submit_host: str = ""
    logs: list[tuple[str, bool]] = field(default_factory=list)
    """Those of the first job, which take the cluster's own events."""
    attributes: WireAd = field(default_factory=lambda: {NEXT_PROC: 0})
    """Its progress and its controls, which overrule the cluster's ad."""
    edits: WireAd = field(default_factory=dict)
    """Made to the whole cluster, and so to each job as it materialises."""
    is_removed: bool = False


@dataclass
class Factory:
    course: Course
    unmade: deque[bytes] = field(default_factory=deque)
    """The rows of the jobs to come."""


def asks_for_factory(ad: ClassAd) -> bool:
    return LIMIT in ad or MAX_IDLE in ad
