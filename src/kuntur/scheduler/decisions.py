"""What the scheduler decides. The pool's core carries each decision out and reports back."""

from __future__ import annotations

from typing import Any

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.queue.job import Job
from kuntur.slots.claim import Claim


class Match(msgspec.Struct, eq=False):
    """One node of a job, and the claim that it gets. Report its fate with this very object."""

    job: Job
    machine: str
    claim: Claim
    node: int = 0
    attributes: WireAd = {}
    """For the job's ad, when it begins."""
    booking: Any = None
    """The scheduler's own."""


class Preemption(msgspec.Struct):
    """Evict this match's job, once its retirement time is over."""

    match: Match
    reason: str
    code: int


class Recall(msgspec.Struct):
    """Take this standby match back, unless it has begun."""

    match: Match


Decision = Match | Preemption | Recall
