"""The little that the store needs of a database. Statements mark their values with `?`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from kuntur.errors import KunturError
from kuntur.store.schema import STEPS

MOST_ANSWER_BYTES = 2**30
_BYTES_A_VALUE = 100


class StoreError(KunturError):
    """The store cannot be read or written. If this came from a commit, nobody knows whether that took effect."""


class StoreFull(StoreError):
    """There is no room, and the transaction certainly did not take effect."""


def within_memory(rows: Iterable[Any]) -> list[Any]:
    """A person's query runs on the manager's machine, whose memory it must not use up."""
    kept, size = [], 0
    for row in rows:
        size += sum(_BYTES_A_VALUE + (len(value) if isinstance(value, str | bytes) else 0) for value in row)
        if size > MOST_ANSWER_BYTES:
            raise StoreError(f"The query failed: its answer is past {MOST_ANSWER_BYTES >> 20} MiB. Narrow it.")
        kept.append(row)
    return kept


class Database(ABC):
    """One connection, which one thread at a time may use."""

    name: str
    """For messages: it has no password in it."""
    is_shared: bool
    """Whether several managers may be pointed at it."""

    @abstractmethod
    def execute(self, statement: str, values: Sequence[Any] = ()) -> int:
        """Returns how many rows it changed."""

    @abstractmethod
    def rows(self, statement: str, values: Sequence[Any] = ()) -> Iterator[Any]: ...

    @abstractmethod
    def transaction(self, is_writing: bool = True) -> AbstractContextManager[None]:
        """One that only reads sees the database as it was at one moment, and delays no writer."""

    @abstractmethod
    def inquire(self, query: str, seconds: int) -> tuple[list[str], list[Any]]:
        """The headings and rows of a person's query, which can only read. The connection is fit for nothing after."""

    @abstractmethod
    def free_bytes(self) -> int | None:
        """None if the disk is out of sight."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def in_dialect(self, definition: str) -> str: ...

    @abstractmethod
    def _lock_schema(self) -> None: ...

    def version(self) -> int:
        version: int = max((version for (version,) in self.rows("SELECT version FROM format")), default=0)
        if version > len(STEPS):
            raise StoreError(f"{self.name} was written by a later Kuntur (format {version}). Install that version.")
        return version

    def migrate(self) -> None:
        with self.transaction():
            self._lock_schema()
            self.execute("CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)")
            version = self.version()
            for number, statements in enumerate(STEPS[version:], version + 1):
                for statement in statements:
                    self._define(statement)
                self.execute("INSERT INTO format VALUES (?)", [number])

    def _define(self, statement: str) -> None:
        self.execute(self.in_dialect(statement))

    @contextmanager
    def _between(self, begin: str) -> Iterator[None]:
        self.execute(begin)
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._abandon_transaction()

    @abstractmethod
    def _abandon_transaction(self) -> None:
        """Roll back, if a transaction is open."""
