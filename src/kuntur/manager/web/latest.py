"""One survey shared by all who ask, so that more viewers cost the manager no more."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_REST_FACTOR = 9
"""After a survey it rests this many times as long, and so takes a tenth of the manager's time at most."""


class Latest(Generic[T]):
    def __init__(self) -> None:
        self._task: asyncio.Task[T] | None = None
        self._fresh_until = 0.0

    async def get(self, survey: Callable[[], Awaitable[T]]) -> T:
        """It goes on if the one who asked gives up, for whoever asks next."""
        task = self._task
        if task is None or (task.done() and time.monotonic() >= self._fresh_until):
            task = self._task = asyncio.create_task(self._run(survey))
        return await asyncio.shield(task)

    def expire(self) -> None:
        self._fresh_until = 0.0

    async def _run(self, survey: Callable[[], Awaitable[T]]) -> T:
        began = time.monotonic()
        result = await survey()
        self._fresh_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        return result
