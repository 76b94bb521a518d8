"""SQLite, in WAL mode with full sync: the store of a pool with one manager."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from kuntur.store.database import Database, StoreError, StoreFull, within_memory
from kuntur.store.views import with_attributes

_WAL_PAGES = 3000
"""A page that changes many times between two checkpoints is copied to the database once."""
_WAL_BYTES_KEPT = 24 * 2**20
_CACHE_KB = 8000
"""A commit that does not fit writes its pages twice."""
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def _attribute(column: str, name: str, is_text: bool) -> str:
    kinds = "'text'" if is_text else "'integer', 'real'"
    return f"CASE WHEN json_type({column}, '$.{name}') IN ({kinds}) THEN json_extract({column}, '$.{name}') END"


class Sqlite(Database):
    is_shared = False

    def __init__(self, path: str) -> None:
        self.name = path
        try:
            self._connection = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False, cached_statements=1024
            )
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error
        sizes = (
            f"wal_autocheckpoint = {_WAL_PAGES}",
            f"journal_size_limit = {_WAL_BYTES_KEPT}",
            f"cache_size = -{_CACHE_KB}",
        )
        for setting in ("journal_mode = WAL", "synchronous = FULL", *sizes):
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

    def in_dialect(self, definition: str) -> str:
        # Only a key declared INTEGER is SQLite's row id, which spares it a second index.
        return with_attributes(definition.replace("BIGINT", "INTEGER"), _attribute)

    def _define(self, statement: str) -> None:
        if view := re.match(r"CREATE OR REPLACE VIEW (\w+)", statement):
            self.execute(f"DROP VIEW {view[1]}")
            statement = statement.replace(" OR REPLACE", "", 1)
        super()._define(statement)

    def _lock_schema(self) -> None:
        """A writing transaction has locked the whole file."""

    def inquire(self, query: str, seconds: int) -> tuple[list[str], list[Any]]:
        deadline = time.monotonic() + seconds
        self.execute("PRAGMA query_only = true")
        self._connection.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            cursor = self._connection.execute(query)
            return [column[0] for column in cursor.description or ()], within_memory(cursor)
        except sqlite3.Error as error:
            meanings = {sqlite3.SQLITE_INTERRUPT: f"it took over {seconds} s", sqlite3.SQLITE_AUTH: "it may only read"}
            cause = meanings.get(getattr(error, "sqlite_errorcode", 0), str(error))
            raise StoreError(f"The query failed: {cause.removesuffix('.')}.") from None

    def free_bytes(self) -> int:
        disk = os.statvfs(self.name)
        return disk.f_bavail * disk.f_frsize

    def close(self) -> None:
        self._connection.close()
