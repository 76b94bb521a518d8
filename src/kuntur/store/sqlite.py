"""SQLite, in WAL mode with full sync: the store of a pool with one manager."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from kuntur.store.database import Database, StoreError, StoreFull

_WAL_BYTES_KEPT = 16 * 2**20
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


class Sqlite(Database):
    is_shared = False

    def __init__(self, path: str) -> None:
        self.name = path
        try:
            self._connection = sqlite3.connect(
                path, 60, isolation_level=None, check_same_thread=False, cached_statements=1024
            )
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error
        for setting in ("journal_mode = WAL", "synchronous = FULL", f"journal_size_limit = {_WAL_BYTES_KEPT}"):
            self.execute(f"PRAGMA {setting}")

    def _explained(self, error: sqlite3.DatabaseError) -> StoreError:
        kind = StoreFull if getattr(error, "sqlite_errorcode", None) in _NO_ROOM else StoreError
        return kind(f"{self.name}: {error}")

    def execute(self, statement: str, values: Sequence[Any] = ()) -> int:
        try:
            return self._connection.execute(statement, values).rowcount
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def rows(self, statement: str, values: Sequence[Any] = ()) -> Iterator[Any]:
        try:
            yield from self._connection.execute(statement, values)
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def transaction(self, is_writing: bool = True) -> AbstractContextManager[None]:
        return self._between("BEGIN IMMEDIATE" if is_writing else "BEGIN")

    def _abandon_transaction(self) -> None:
        if self._connection.in_transaction:
            self.execute("ROLLBACK")

    def _in_dialect(self, definition: str) -> str:
        # Only a key declared INTEGER is SQLite's row id, which spares it a second index.
        return definition.replace("BIGINT", "INTEGER")

    def _lock_schema(self) -> None:
        """A writing transaction has locked the whole file."""

    def free_bytes(self) -> int:
        disk = os.statvfs(self.name)
        return disk.f_bavail * disk.f_frsize

    def close(self) -> None:
        self._connection.close()
