"""Who runs next, and where: a synchronous core with no clock and no I/O."""

from kuntur.scheduler.core import Scheduler
from kuntur.scheduler.decisions import Decision, Match, Preemption, Recall

__all__ = ["Decision", "Match", "Preemption", "Recall", "Scheduler"]
