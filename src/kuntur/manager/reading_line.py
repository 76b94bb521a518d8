"""The line in which links wait to be read. When many jobs end at once, users must not wait behind all the reports."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

_SECONDS_A_ROUND = 0.01


class ReadingLine:
    def __init__(self) -> None:
        self._waiting: deque[tuple[float, Callable[[], None]]] = deque()
        self._is_due = False

    @property
    def longest_wait(self) -> float:
        return time.monotonic() - self._waiting[0][0] if self._waiting else 0

    def join(self, read: Callable[[], None]) -> None:
        self._waiting.append((time.monotonic(), read))
        self._serve_soon()

    def _serve_soon(self) -> None:
        if self._waiting and not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._serve)

    def _serve(self) -> None:
        """One that joins again waits for the next round of the event loop."""
        until = time.monotonic() + _SECONDS_A_ROUND
        try:
            for _ in range(len(self._waiting)):
                self._waiting.popleft()[1]()
                if time.monotonic() > until:
                    break
        finally:
            self._is_due = False
            self._serve_soon()
