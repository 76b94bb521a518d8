"""A connection to SQLite, with the little that the store needs of a database."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kuntur.errors import KunturError
from kuntur.store.schema import STEPS

_WAL_BYTES_KEPT = 16 * 2**20


class StoreError(KunturError):
    """The store cannot be read or written."""


class Database:
    """One thread at a time may use it."""

    def __init__(self, path: str) -> None:
        self._path = path
        with self._explaining():
            self._connection = sqlite3.connect(
                path, isolation_level=None, check_same_thread=False, cached_statements=1024
            )
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute("PRAGMA synchronous = FULL")
            self._connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES_KEPT}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{self._path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explaining():
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    def execute(self, statement: str, values: Sequence[Any] = ()) -> None:
        self._connection.execute(statement, values)

    def rows(self, statement: str, values: Sequence[Any] = ()) -> Iterator[Any]:
        with self._explaining():
            yield from self._connection.execute(statement, values)

    def migrate(self) -> None:
        ((version,),) = self.rows("PRAGMA user_version")
        if version > len(STEPS):
            raise StoreError(f"{self._path} was written by a later Kuntur (format {version}). Install that version.")
        for number, statements in enumerate(STEPS[version:], version + 1):
            with self.transaction():
                for statement in statements:
                    # Only a key declared INTEGER is SQLite's row id, which spares it a second index.
                    self.execute(statement.replace("BIGINT", "INTEGER"))
                self.execute(f"PRAGMA user_version = {number}")

    def free_bytes(self) -> int:
        disk = os.statvfs(self._path)
        return disk.f_bavail * disk.f_frsize

    def close(self) -> None:
        self._connection.close()
