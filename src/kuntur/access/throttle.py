"""Limits how many transfers run at once, and shares the places fairly among users."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """A user with no transfer running always gets a place, so one user's stalled disk cannot stop another's jobs."""

    def __init__(self) -> None:
        self._limit = 0
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    def set_limit(self, limit: int) -> None:
        """0 is no limit."""
        self._limit = limit
        self._admit()

    @asynccontextmanager
    async def place(self, user: str) -> AsyncIterator[None]:
        admission = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(user, deque()).append(admission)
        self._admit()
        try:
            await admission
            yield
        finally:
            if not admission.cancelled():
                self._running -= Counter([user])
                self._admit()

    def _admit(self) -> None:
        while self._waiting:
            user = min(self._waiting, key=self._running.__getitem__)
            if self._running[user] and 0 < self._limit <= self._running.total():
                return
            admission = self._waiting[user].popleft()
            if not self._waiting[user]:
                del self._waiting[user]
            if not admission.cancelled():
                self._running[user] += 1
                admission.set_result(None)
