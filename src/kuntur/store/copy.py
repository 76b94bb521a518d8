"""Copying a whole store, for backups and for moving between databases. A backup is a store in SQLite."""

from collections.abc import Iterator
from typing import Any

from kuntur.store.database import Database, StoreError
from kuntur.store.leadership import depose
from kuntur.store.leftovers import delete_void_attempts, delete_void_jobs
from kuntur.store.schema import KEYS, STEPS
from kuntur.store.writer import insert, raise_counters

_ROWS_A_PAGE = 2000


def copy_store(source: Database, destination: Database) -> dict[str, int]:
    """Replace all that `destination` holds, in one transaction, and depose its manager. Returns the rows by table."""
    if source.version() != len(STEPS):
        raise StoreError(f"{source.name} has an earlier format. Use the version of Kuntur that runs its manager.")
    destination.migrate()
    counts = dict.fromkeys(KEYS, 0)
    with source.transaction(is_writing=False), destination.transaction():
        depose(destination)
        used = list(destination.rows("SELECT name, value FROM counters"))
        for table, key in KEYS.items():
            destination.execute(f"DELETE FROM {table}")
            for rows in _pages(source, table, key):
                insert(destination, table, rows)
                counts[table] += len(rows)
        counts["queued"] -= delete_void_jobs(destination)
        counts["attempts"] -= delete_void_attempts(destination)
        # Ids that the destination gave out after the backup was made must not be given again.
        raise_counters(destination, used)
    return counts


def _pages(database: Database, table: str, key: str) -> Iterator[list[tuple[Any, ...]]]:
    width, after = key.count(",") + 1, ""
    last: tuple[Any, ...] = ()
    while rows := list(database.rows(f"SELECT * FROM {table} {after} ORDER BY {key} LIMIT {_ROWS_A_PAGE}", last)):
        yield rows
        after, last = f"WHERE ({key}) > ({','.join('?' * width)})", rows[-1][:width]
