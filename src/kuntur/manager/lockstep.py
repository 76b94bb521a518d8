"""Gathers the reports that one round of reading brings, and takes those that are alike in lockstep.

The processor predicts the interpreter's jumps only in a short loop. So one step for each of many reports, and then the
next for each, is quicker than one whole report after another.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest

from kuntur.pool.steps import Steps, finish
from kuntur.protocol.link import Link

Report = partial[Steps]
"""It lacks its last argument, the time."""

_MOST_LINKS = 100
"""The jobs of more would not stay in the processor's cache from one step to the next."""
_log = logging.getLogger(__name__)


class Lockstep:
    """Each link's reports are taken in their order. Only other links' steps come between the steps of one."""

    def __init__(self) -> None:
        self._is_gathering = False
        self._gathered: dict[Link, list[Report]] = {}

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """All is taken by the end of the block, which must not await. Outside it, a report is taken at once."""
        self._is_gathering = True
        try:
            yield
        finally:
            self._is_gathering = False
            self._take_all()

    def add(self, link: Link, report: Report) -> None:
        self._gathered.setdefault(link, []).append(report)
        if len(self._gathered) >= _MOST_LINKS or not self._is_gathering:
            self._take_all()

    def catch_up(self, link: Link) -> None:
        """Call it before the link's other messages take effect."""
        if reports := self._gathered.pop(link, None):
            finish(_steps_of(link, reports, time.time()))

    def _take_all(self) -> None:
        gathered, self._gathered, now = self._gathered, {}, time.time()
        alike = defaultdict(list)
        for link, reports in gathered.items():
            alike[reports[0].func].append(_steps_of(link, reports, now))
        for steps in alike.values():
            for _ in zip_longest(*steps):
                pass


def _steps_of(link: Link, reports: list[Report], now: float) -> Steps:
    try:
        for report in reports:
            yield from report(now)
    except Exception:  # The other links' reports must not stay half taken.
        _log.exception("Closing the link to the worker at %s: its report could not be taken.", link.peer.address)
        link.close()
