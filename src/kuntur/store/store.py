"""The store as the event loop uses it: a thread each to write, to read and to stay leader, each with a connection."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Event
from typing import TypeVar

from kuntur.queue.changes import Changes, Snapshot
from kuntur.store.database import Database
from kuntur.store.leadership import RENEWAL_SECONDS, Leadership
from kuntur.store.reader import Reader
from kuntur.store.writer import Writer

Result = TypeVar("Result")

_log = logging.getLogger(__name__)


class Store:
    def __init__(self, connect: Callable[[], Database], resources: ExitStack) -> None:
        self._writing, reading, leading = (resources.enter_context(closing(connect())) for _ in range(3))
        self._writing.migrate()
        self.leadership = Leadership(leading)
        self._writer, self._reader = Writer(self._writing, self.leadership.fence), Reader(reading)
        self._write_thread, self._read_thread, self._lead_thread = (
            resources.enter_context(ThreadPoolExecutor(1, f"store-{job}")) for job in ("writer", "reader", "leader")
        )
        self._is_closing = Event()
        resources.callback(self._is_closing.set)

    async def lead(self, may_take_over: Callable[[], Awaitable[bool]] | None = None) -> asyncio.Future[None]:
        """Wait to become the leader. The result raises StoreError if that is ever lost."""
        loop = asyncio.get_running_loop()
        if not await loop.run_in_executor(self._lead_thread, self.leadership.claim):
            _log.info("Another manager leads. Standing by.")
            while (may_take_over and not await may_take_over()) or not await loop.run_in_executor(
                self._lead_thread, self.leadership.claim
            ):
                await asyncio.sleep(RENEWAL_SECONDS / 4)
            _log.info("Taking over.")
        await loop.run_in_executor(self._write_thread, self._writer.disconnect_machines)
        if not self._writing.is_shared:
            return loop.create_future()
        return loop.run_in_executor(self._lead_thread, self._stay_leader)

    def _stay_leader(self) -> None:
        while not self._is_closing.wait(RENEWAL_SECONDS):
            self.leadership.renew()
        self.leadership.resign()

    def load(self) -> Snapshot:
        """It blocks, and no commit may be under way."""
        return self._writer.load()

    async def commit(self, changes: Changes) -> None:
        await asyncio.get_running_loop().run_in_executor(self._write_thread, self._writer.commit, changes)

    async def prune(self, history_before: float, reservations_before: float) -> bool:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._write_thread, self._writer.prune, history_before, reservations_before)

    async def read(self, question: Callable[[Reader], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._read_thread, question, self._reader)

    def free_bytes(self) -> int | None:
        return self._writing.free_bytes()
