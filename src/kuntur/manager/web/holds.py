"""The held jobs, counted by cause."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from kuntur.classad import ClassAd
from kuntur.job_terms import HELD
from kuntur.manager.web.latest import Latest
from kuntur.manager.web.viewers import Viewer
from kuntur.protocol.jobs import QueryJobs, Selection, SummariseJobs
from kuntur.queue.codes import HOLD_NAMES

MOST_CAUSES = 30
_MOST_COUNTED = 1000
"""A job's policy can give it a subcode of its own. Past twice this many causes, only the commonest are counted on."""
_PATIENCE_SECONDS = 1.0


@dataclass(slots=True)
class Cause:
    code: int
    subcode: int
    example: tuple[int, int]
    reason: str = ""
    """That of the example."""
    owners: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return HOLD_NAMES.get(self.code, f"Code {self.code}")

    @property
    def constraint(self) -> str:
        return f"(HoldReasonCode ?: 0) == {self.code} && (HoldReasonSubCode ?: 0) == {self.subcode}"


class Holds:
    def __init__(self) -> None:
        self._survey: Latest[None] = Latest()
        self._causes: list[Cause] | None = None

    async def causes(self, viewer: Viewer) -> list[Cause] | None:
        """The commonest first. While a long count goes on they are those of the last one, or None if there is none."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._survey.get(lambda: self._count(viewer)), _PATIENCE_SECONDS)
        return self._causes

    def expire(self) -> None:
        self._survey.expire()

    async def _count(self, viewer: Viewer) -> None:
        held = Selection(constraint=f"JobStatus == {HELD}", access_point="*")
        query, causes = SummariseJobs(held, ["HoldReasonCode", "HoldReasonSubCode", "Owner"]), dict[object, Cause]()
        while True:
            summary = await viewer.ask(query)
            for group in summary.groups:
                ad = ClassAd.from_wire(group.ad)
                key = ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")
                cause = causes.setdefault(key, Cause(*key, (group.cluster, group.first)))
                cause.owners[ad.string("Owner")] += group.counts[HELD]
            if len(causes) > 2 * _MOST_COUNTED:
                causes = {(cause.code, cause.subcode): cause for cause in _ranked(causes.values())[:_MOST_COUNTED]}
            if summary.cursor is None:
                break
            query.cursor = summary.cursor
        ranked = _ranked(causes.values())
        for cause in ranked[:MOST_CAUSES]:
            page = await viewer.ask(QueryJobs(Selection([cause.example], access_point="*"), ["HoldReason"]))
            cause.reason = ClassAd.from_wire(page.ads[0]).string("HoldReason") if page.ads else ""
        self._causes = ranked


def _ranked(causes: Iterable[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: -cause.owners.total())
