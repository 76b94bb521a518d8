"""Gathers the reports that one round of reading brings, and takes those that are alike in lockstep.

The processor predicts the interpreter's jumps only in a short loop. So one step for each of many reports, and then the
next for each, is quicker than one whole report after another.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest

from kuntur.pool.steps import Steps, finish
from kuntur.protocol.link import Link

_MOST_REPORTS = 100
"""The jobs of more would not stay in the processor's cache, and the round would outlast its time."""
_log = logging.getLogger(__name__)


class Lockstep:
    """Each link's reports are taken in their order. Only other links' steps come between the steps of one."""

    def __init__(self) -> None:
        self._round_began: float | None = None
        self._gathered: dict[Link, list[tuple[type, Steps]]] = {}
        self._count = 0

    def now(self) -> float:
        """One time for a whole round, as its reports are not taken in the order in which they were read."""
        return self._round_began or time.time()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """All is taken by the end of the block, which must not await. Outside it, a report is taken at once."""
        self._round_began = time.time()
        try:
            yield
        finally:
            self._round_began = None
            self._take_all()

    def add(self, link: Link, kind: type, report: Steps) -> None:
        self._gathered.setdefault(link, []).append((kind, report))
        self._count += 1
        if self._count >= _MOST_REPORTS or self._round_began is None:
            self._take_all()

    def catch_up(self, link: Link) -> None:
        """Call it before anything else that bears on the link's attempts."""
        if reports := self._gathered.pop(link, None):
            self._count -= len(reports)
            finish(_steps_of(link, reports))

    def _take_all(self) -> None:
        gathered, self._gathered, self._count = self._gathered, {}, 0
        alike = defaultdict(list)
        for link, reports in gathered.items():
            alike[reports[0][0]].append(_steps_of(link, reports))
        for steps in alike.values():
            for _ in zip_longest(*steps):
                pass


def _steps_of(link: Link, reports: list[tuple[type, Steps]]) -> Steps:
    try:
        for _, report in reports:
            yield from report
    except Exception:  # The other links' reports must not stay half taken.
        _log.exception("Closing the link to the worker at %s: its report could not be taken.", link.peer.address)
        link.close()
