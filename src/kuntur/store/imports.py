"""Adding another pool's jobs to a store, under their own ids. Importing a file twice adds nothing."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.job_terms import COMPLETED, HELD, IDLE, REMOVED
from kuntur.queue.job import decode_ad, encode_ad, priority_of
from kuntur.queue.state import SERIALS_A_SECOND
from kuntur.store.database import Database
from kuntur.store.leadership import depose
from kuntur.store.leftovers import delete_void_attempts
from kuntur.store.writer import insert, raise_counters
from kuntur.submit.runnable import obstacle_in

_SHARED = frozenset({"clusterid", "owner", "user", "qdate", "jobuniverse", "cmd", "iwd", "env", "environment"})
_OF_A_RUN = frozenset({"remotehost", "shadowbday", "servertime", "claimid", "publicclaimid", "autoclusterid"})
_IMPORTED = "imported"
"""In a cluster's `differs_in`, it tells the cluster from a native one with the same id."""
_JOBS_A_TRANSACTION = 500


class Importer:
    def __init__(self, database: Database, access_point: str, domain: str) -> None:
        self._database = database
        self._access_point = access_point
        self._domain = domain
        self.tally: Counter[str] = Counter()

    def reserve_ids(self, highest: int) -> None:
        """Keep the manager from giving out these ids."""
        with self._database.transaction():
            depose(self._database)
            raise_counters(self._database, [("next_cluster", highest + 1)])

    def add_history(self, ads: Iterable[ClassAd]) -> None:
        """In short transactions, so that a running manager is not kept waiting."""
        remaining = iter(ads)
        while batch := list(islice(remaining, _JOBS_A_TRANSACTION)):
            with self._database.transaction():
                for ad, key, owner, own in self._new(batch):
                    # One dated in the future would stay at the head of the history, and never be pruned.
                    dated = ad.integer("CompletionDate") or ad.integer("EnteredCurrentStatus")
                    left_at = max(0, min(dated, int(time.time()) - 1))
                    status = REMOVED if ad.integer("JobStatus") == REMOVED else COMPLETED
                    row = (self._free_serial(left_at), *key, owner, self._access_point, status, left_at, own)
                    insert(self._database, "departed", [row])
                    self.tally["added to the history"] += 1

    def _free_serial(self, left_at: int) -> int:
        """Serials follow the clock, so this files the job among those that left when it did."""
        first = left_at * SERIALS_A_SECOND
        query = "SELECT max(serial) FROM departed WHERE serial BETWEEN ? AND ?"
        ((last,),) = self._database.rows(query, [first, first + SERIALS_A_SECOND - 1])
        return first if last is None else int(last) + 1

    def add_waiting(self, ads: Iterable[ClassAd]) -> None:
        with self._database.transaction():
            depose(self._database)
            delete_void_attempts(self._database)  # A new job may have the id of one whose history has been pruned.
            for ad, key, _, own in self._new(self._waiting(ads)):
                insert(self._database, "queued", [(*key, ad.integer("JobStatus"), priority_of(ad, 0), 0, own)])
                self.tally["queued"] += 1

    def _waiting(self, ads: Iterable[ClassAd]) -> Iterator[ClassAd]:
        for ad in ads:
            if ad.integer("JobStatus") not in (IDLE, HELD):
                self.tally["skipped, as they are neither idle nor held"] += 1
            elif "DAGManJobId" in ad or "OtherJobRemoveRequirements" in ad:
                self.tally["skipped, as they belong to a DAG, which should be submitted again"] += 1
            elif ad.integer("StageInStart") or ad.string("Owner") == "root":
                self.tally["skipped, as their files are spooled or they are root's"] += 1
            elif obstacle := obstacle_in(ad.to_wire()):
                self.tally[f"skipped, as {obstacle}"] += 1
            else:
                yield ad

    def _new(self, ads: Iterable[ClassAd]) -> Iterator[tuple[ClassAd, tuple[int, int, int], str, str]]:
        """For each job that the store lacks: its ad, key, owner, and what it does not share with its cluster."""
        for ad in ads:
            key, owner = (0, ad.integer("ClusterId"), ad.integer("ProcId")), f"{ad.string('Owner')}@{self._domain}"
            wire = {name: value for name, value in ad.to_wire().items() if name.lower() not in _OF_A_RUN}
            wire["User"] = owner
            shared = self._cluster(key, owner, wire)
            if shared is None:
                self.tally["skipped, as another job here has their cluster id"] += 1
            elif any(self._has(table, key) for table in ("queued", "departed")):
                self.tally["already here"] += 1
            else:
                own = {name: value for name, value in wire.items() if shared.get(name) != value}
                yield ad, key, owner, encode_ad(own).decode()

    def _has(self, table: str, key: tuple[Any, ...]) -> bool:
        return bool(
            list(
                self._database.rows(f"SELECT 1 FROM {table} WHERE pool_id = ? AND cluster_id = ? AND proc_id = ?", key)
            )
        )

    def _cluster(self, key: tuple[int, int, int], owner: str, job: WireAd) -> WireAd | None:
        """The shared ad of the job's cluster, which is made if it is new. None if the id is another cluster's."""
        where = "WHERE pool_id = ? AND cluster_id = ?"
        for stored_owner, mark, ad in list(
            self._database.rows(f"SELECT owner, differs_in, ad FROM clusters {where}", key[:2])
        ):
            if (stored_owner, mark) != (owner, _IMPORTED):
                return None
            self._database.execute(f"UPDATE clusters SET size = ? {where} AND size <= ?", [key[2] + 1, *key])
            stored: WireAd = decode_ad(ad)
            return stored
        shared = {name: value for name, value in job.items() if name.lower() in _SHARED}
        row = (*key[:2], owner, self._access_point, 0, key[2] + 1, _IMPORTED, encode_ad(shared).decode())
        insert(self._database, "clusters", [row])
        return shared
