"""PostgreSQL: the store of a pool with a standby manager."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from kuntur.store.database import Database, StoreError, StoreFull, within_memory
from kuntur.store.views import with_attributes

_SCHEMA_LOCK = 0x6B756E747572
_ROWS_A_FETCH = 1000
_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "client_encoding": "UTF8"}


def _attribute(column: str, name: str, is_text: bool) -> str:
    kind, cast = ("string", "text") if is_text else ("number", "float")
    return (
        f"CASE WHEN json_typeof({column}::json -> '{name}') = '{kind}' THEN ({column}::json ->> '{name}')::{cast} END"
    )


class Postgresql(Database):
    is_shared = True

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # Its own message would repeat the URL, password and all.
            raise StoreError("STORE_URL is not a PostgreSQL URL. Write postgresql://USER@HOST/DATABASE.") from None
        self.name = f"the PostgreSQL database {given.get('dbname', '')}".rstrip()
        settings: dict[str, Any] = _DEFAULTS | given
        try:
            self._connection = psycopg.connect(autocommit=True, **settings)
        except psycopg.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: psycopg.Error) -> StoreError:
        kind = StoreFull if isinstance(error, psycopg.errors.DiskFull) else StoreError
        return kind(f"{self.name}: {' '.join(str(error).split())}")

    def execute(self, statement: str, values: Sequence[Any] = ()) -> int:
        try:
            return self._connection.execute(statement.replace("?", "%s").encode(), values or None).rowcount
        except psycopg.Error as error:
            raise self._explained(error) from error

    def rows(self, statement: str, values: Sequence[Any] = ()) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(statement.replace("?", "%s").encode(), values or None)
            while rows := cursor.fetchmany(_ROWS_A_FETCH):
                yield from rows
        except psycopg.Error as error:
            raise self._explained(error) from error

    def transaction(self, is_writing: bool = True) -> AbstractContextManager[None]:
        if not is_writing:
            return self._between("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # The server ends the transaction of a manager that has frozen, whose locks would keep its standby out.
        return self._between("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '4s'")

    def _abandon_transaction(self) -> None:
        if self._connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            self.execute("ROLLBACK")

    def in_dialect(self, definition: str) -> str:
        # Owners are found by hopping through their index, which needs the order of bytes.
        return with_attributes(definition.replace("owner TEXT", 'owner TEXT COLLATE "C"'), _attribute)

    def _lock_schema(self) -> None:
        self.execute("SELECT pg_advisory_xact_lock(?)", [_SCHEMA_LOCK])

    def inquire(self, query: str, seconds: int) -> tuple[list[str], list[Any]]:
        deadline = time.monotonic() + seconds
        self.execute(f"BEGIN READ ONLY; SET LOCAL statement_timeout = '{seconds}s'; SELECT 1")
        try:
            # A cursor takes only a query, so no LOCK, COPY or DO; a prepared statement is one, so no COMMIT follows.
            self._connection.execute(f"DECLARE answer NO SCROLL CURSOR FOR {query}".encode(), prepare=True)
            columns = self._connection.execute("FETCH 0 FROM answer").description or ()
            return [column.name for column in columns], within_memory(self._answer(deadline, seconds))
        except psycopg.Error as error:
            raise StoreError(f"The query failed: {error.diag.message_primary or error}.") from None
        finally:
            # Its locks must not last while the answer is read in a pager.
            self._abandon_transaction()

    def _answer(self, deadline: float, seconds: int) -> Iterator[Any]:
        while rows := self._connection.execute(f"FETCH {_ROWS_A_FETCH} FROM answer").fetchall():
            if time.monotonic() > deadline:
                raise StoreError(f"The query failed: it took over {seconds} s.")
            yield from rows

    def free_bytes(self) -> None:
        return None

    def close(self) -> None:
        self._connection.close()
