"""Committing the core's changes, and loading them again."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import msgspec

from kuntur.queue.changes import Changes, ClusterRow, JobRow, Snapshot
from kuntur.queue.factory import UNMADE
from kuntur.queue.job import Attempt
from kuntur.queue.outbox import AnyParcel
from kuntur.store.database import Database
from kuntur.store.leftovers import IS_OF_A_LIVE_JOB, LIVE_JOBS, Leftovers
from kuntur.store.schema import KEYS
from kuntur.store.views import HAS_DEPARTED

# Each statement gives up the interpreter's lock and must win it back from the event loop, so one carries many rows.
_ROWS_A_STATEMENT = 128
_FEW_ROWS = 16
_PRUNED_AT_ONCE = 2000
_SERIALS_AHEAD = 10_000
"""Serials may have gaps, so most commits need not touch their counter."""

_encode = msgspec.json.Encoder().encode
_decode_attempt = msgspec.json.Decoder(Attempt).decode
_decode_parcel = msgspec.json.Decoder(AnyParcel).decode

_USAGE_COLUMNS = ("runs", "core_seconds", "cpu_seconds", "gpu_seconds", "lost_core_seconds")
_ADD_USAGE = f"ON CONFLICT ({KEYS['daily_usage']}) DO UPDATE SET " + ", ".join(
    f"{column} = daily_usage.{column} + excluded.{column}" for column in _USAGE_COLUMNS
)
_JOB_KEY = "pool_id, cluster_id, proc_id"


class Writer:
    def __init__(self, database: Database, fence: Callable[[Database], None]) -> None:
        """`fence` is called first in each transaction, and raises if this manager may no longer write."""
        self._database = database
        self._fence = fence
        self._counted = 0, 0
        self._leftovers = Leftovers()

    def load(self) -> Snapshot:
        """Consume each part of the snapshot before the next commit."""
        rows = self._database.rows
        counters = dict(rows("SELECT name, value FROM counters"))
        records: dict[str, dict[str, Any]] = defaultdict(dict)
        for kind, name, body in rows("SELECT kind, name, body FROM records"):
            records[kind][name] = msgspec.json.decode(body)
        clusters = [
            ClusterRow(id, owner, access_point, reserved_at, size, varying, ad.encode())
            for id, owner, access_point, reserved_at, size, varying, ad in rows(
                "SELECT cluster_id, owner, access_point, reserved_at, size, differs_in, ad FROM clusters"
                f" WHERE pool_id = 0 AND (size = 0 OR cluster_id IN (SELECT DISTINCT cluster_id FROM {LIVE_JOBS}))"
                " ORDER BY cluster_id"
            )
        ]
        unfinished = {cluster.id for cluster in clusters if not cluster.size}
        self._leftovers = Leftovers()
        return Snapshot(
            counters.get("next_cluster", 1),
            counters.get("next_serial", 1),
            clusters,
            self._load_jobs(unfinished),
            self._load_attempts(),
            [_decode_parcel(body) for (body,) in rows("SELECT body FROM outbox ORDER BY serial")],
            records,
        )

    def _load_jobs(self, unfinished: set[int]) -> Iterator[JobRow]:
        for cluster, proc, status, priority, is_pristine, ad, has_departed in self._database.rows(
            f"SELECT cluster_id, proc_id, status, priority, is_pristine, ad, {HAS_DEPARTED} FROM queued j"
            " WHERE pool_id = 0 ORDER BY cluster_id, proc_id"
        ):
            if has_departed:
                self._leftovers.add_job(cluster, proc)
            elif cluster not in unfinished:
                yield cluster, proc, status, priority, bool(is_pristine), ad.encode()

    def _load_attempts(self) -> list[Attempt]:
        attempts = []
        for id, body, counts in self._database.rows(
            f"SELECT serial, body, {IS_OF_A_LIVE_JOB} FROM attempts ORDER BY serial"
        ):
            if counts:
                attempts.append(_decode_attempt(body))
            else:
                self._leftovers.add_attempt(id)
        return attempts

    def commit(self, changes: Changes) -> None:
        counted = self._counted
        with self._database.transaction():
            self._fence(self._database)
            if changes.next_cluster > counted[0] or changes.next_serial > counted[1]:
                counted = changes.next_cluster, changes.next_serial + _SERIALS_AHEAD
                raise_counters(self._database, [("next_cluster", counted[0]), ("next_serial", counted[1])])
            self._delete("queued WHERE pool_id = 0 AND cluster_id", changes.cleared_clusters)
            self._write_jobs(changes)
            attempts = [(id, 0, cluster, proc, body.decode()) for id, cluster, proc, body in changes.attempts]
            self._put("attempts", f"{_JOB_KEY}, body", attempts)
            self._clear_away(changes)
            self._put("outbox", "body", [(parcel.serial, _encode(parcel).decode()) for parcel in changes.parcels])
            self._delete("outbox WHERE serial", changes.delivered)
            self._write_records(changes.records)
            self._write_accounts(changes)
        self._counted = counted

    def _write_jobs(self, changes: Changes) -> None:
        clusters = {row.id: (0, *row[:-1], row.ad.decode()) for row in changes.clusters}
        self._put("clusters", "owner, access_point, reserved_at, size, differs_in, ad", [*clusters.values()])
        jobs = {
            (c, p): (0, c, p, status, prio, int(pristine), ad.decode())
            for c, p, status, prio, pristine, ad in changes.jobs
        }
        self._put("queued", "status, priority, is_pristine, ad", [*jobs.values()])
        self._delete(f"queued WHERE pool_id = 0 AND status = {UNMADE} AND cluster_id", changes.never_made)
        history = [(row[0], 0, *row[1:-1], row[-1].decode()) for row in changes.history]
        self._put("departed", f"{_JOB_KEY}, owner, access_point, status, left_at, ad", history)

    def _clear_away(self, changes: Changes) -> None:
        # A server defers its own cleaning, and may have a standby manager of a version that knows no leftovers.
        may_stay = 0 if self._database.is_shared else changes.live_attempts // 2
        attempts, procs = self._leftovers.exchange(changes, may_stay)
        self._delete("attempts WHERE serial", attempts)
        for cluster, gone in procs.items():
            self._delete("queued WHERE pool_id = 0 AND cluster_id = ? AND proc_id", gone, cluster)

    def _write_records(self, records: dict[tuple[str, str], bytes | None]) -> None:
        self._put("records", "body", [(*key, body.decode()) for key, body in records.items() if body])
        for kind, name in (key for key, body in records.items() if body is None):
            self._delete("records WHERE kind = ? AND name", [name], kind)

    def _write_accounts(self, changes: Changes) -> None:
        insert(self._database, "ended_runs", changes.runs, "ON CONFLICT DO NOTHING")
        insert(self._database, "daily_usage", [(*key, *amounts) for key, amounts in changes.usage.items()], _ADD_USAGE)
        columns = "address, is_connected, changed_at, slots, cpus, gpus, memory_mb"
        self._put("seen_machines", columns, [*changes.machines.values()])

    def disconnect_machines(self) -> None:
        """A manager that starts has no links, whatever its predecessor had."""
        with self._database.transaction():
            self._fence(self._database)
            self._database.execute("UPDATE seen_machines SET is_connected = 0 WHERE is_connected = 1")

    def _put(self, table: str, others: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """Insert or replace whole rows. `others` are the columns that follow the key."""
        if rows:
            insert(self._database, table, rows, _replacing(table, others))

    def _delete(self, table_and_column: str, keys: Sequence[Any], *others: Any) -> None:
        for chunk in _chunks(keys):
            self._database.execute(f"DELETE FROM {table_and_column} IN ({_marks(len(chunk))})", [*others, *chunk])

    def prune(self, history_before: float, reservations_before: float) -> bool:
        """Delete some of the history that is too old, and abandoned submissions. Returns whether more is left."""
        database = self._database
        oldest = database.rows(
            "SELECT serial, cluster_id, left_at FROM departed ORDER BY serial LIMIT ?", [_PRUNED_AT_ONCE]
        )
        old = {serial: cluster for serial, cluster, left_at in oldest if left_at < history_before}
        stale = database.rows(
            "SELECT cluster_id FROM clusters WHERE size = 0 AND reserved_at < ?", [int(reservations_before)]
        )
        abandoned = [cluster for (cluster,) in stale]
        first_runs = database.rows("SELECT serial, ended_at FROM ended_runs ORDER BY serial LIMIT ?", [_PRUNED_AT_ONCE])
        old_runs = [serial for serial, ended_at in first_runs if ended_at < history_before]
        if old or old_runs or abandoned:
            with database.transaction():
                self._fence(database)
                self._delete("ended_runs WHERE serial", old_runs)
                # First, as a leftover would count again once its history has gone.
                database.execute(
                    f"DELETE FROM queued WHERE ({_JOB_KEY}) IN"
                    f" (SELECT {_JOB_KEY} FROM departed WHERE serial BETWEEN ? AND ?)",
                    [min(old, default=0), max(old, default=0)],
                )
                self._delete("departed WHERE serial", [*old])
                self._delete("queued WHERE pool_id = 0 AND cluster_id", abandoned)
                self._delete(
                    "clusters WHERE NOT EXISTS (SELECT 1 FROM departed WHERE cluster_id = clusters.cluster_id)"
                    " AND NOT EXISTS (SELECT 1 FROM queued WHERE pool_id = 0 AND cluster_id = clusters.cluster_id)"
                    " AND pool_id = 0 AND cluster_id",
                    [*{*old.values()}, *abandoned],
                )
        return max(len(old), len(old_runs)) > _PRUNED_AT_ONCE / 2


def insert(database: Database, table: str, rows: Sequence[tuple[Any, ...]], on_conflict: str = "") -> None:
    for chunk in _chunks(rows):
        database.execute(_inserting(table, len(chunk), len(chunk[0]), on_conflict), [*chain.from_iterable(chunk)])


@lru_cache(1024)
def _inserting(table: str, rows: int, columns: int, on_conflict: str) -> str:
    return f"INSERT INTO {table} VALUES {','.join([f'({_marks(columns)})'] * rows)} {on_conflict}"


@cache
def _replacing(table: str, others: str) -> str:
    updates = ", ".join(f"{column} = excluded.{column}" for column in others.split(", "))
    return f"ON CONFLICT ({KEYS[table]}) DO UPDATE SET {updates}"


def raise_counters(database: Database, counters: Sequence[tuple[str, int]]) -> None:
    """A counter never falls."""
    insert(
        database,
        "counters",
        counters,
        "ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE counters.value < excluded.value",
    )


def _chunks(rows: Sequence[Any]) -> list[Sequence[Any]]:
    """Of few sizes, as each size is a statement to prepare and to keep."""
    chunks, start = [], 0
    while left := len(rows) - start:
        size = left if left <= _FEW_ROWS else min(_ROWS_A_STATEMENT, 1 << left.bit_length() - 1)
        chunks.append(rows[start : start + size])
        start += size
    return chunks


def _marks(count: int) -> str:
    return ",".join("?" * count)
