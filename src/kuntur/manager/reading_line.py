"""The line in which links wait to be read. When many jobs end at once, users must not wait behind all the reports."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from kuntur.manager.lockstep import Lockstep

_SECONDS_A_ROUND = 0.01
_SECONDS_A_COMMIT, _REST_SECONDS = 0.1, 0.05
"""Reading slows the commit under way and swells the next. It never stops, as a slow store must not cost the leases."""


class ReadingLine:
    def __init__(self) -> None:
        self._waiting: deque[tuple[float, Callable[[], None]]] = deque()
        self._is_due = False
        self._seconds_left = _SECONDS_A_COMMIT
        self.lockstep = Lockstep()

    @property
    def longest_wait(self) -> float:
        return time.monotonic() - self._waiting[0][0] if self._waiting else 0

    def join(self, read: Callable[[], None]) -> None:
        self._waiting.append((time.monotonic(), read))
        self._serve_soon()

    def commit_begins(self) -> None:
        self._seconds_left = _SECONDS_A_COMMIT

    def _serve_soon(self) -> None:
        if self._waiting and not self._is_due:
            self._is_due = True
            if self._seconds_left > 0:
                asyncio.get_running_loop().call_soon(self._serve)
            else:
                asyncio.get_running_loop().call_later(_REST_SECONDS, self._serve)

    def _serve(self) -> None:
        """One that joins again waits for the next round of the event loop."""
        began = time.monotonic()
        try:
            with self.lockstep.gathering():
                for _ in range(len(self._waiting)):
                    self._waiting.popleft()[1]()
                    if time.monotonic() > began + _SECONDS_A_ROUND:
                        break
        finally:
            self._seconds_left -= time.monotonic() - began
            self._is_due = False
            self._serve_soon()
