"""The store as the event loop uses it: one thread writes and one reads, each with its own connection."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from kuntur.queue.changes import Changes, Snapshot
from kuntur.store.database import Database
from kuntur.store.reader import Reader
from kuntur.store.writer import Writer

Result = TypeVar("Result")


class Store:
    def __init__(self, path: str) -> None:
        self._writing = Database(path)
        self._writing.migrate()
        self._reading = Database(path)
        self._writer, self._reader = Writer(self._writing), Reader(self._reading)
        self._write_thread = ThreadPoolExecutor(1, "store-writer")
        self._read_thread = ThreadPoolExecutor(1, "store-reader")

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

    def free_bytes(self) -> int:
        return self._writing.free_bytes()

    def close(self) -> None:
        self._write_thread.shutdown()
        self._read_thread.shutdown()
        self._reading.close()
        self._writing.close()
