import sqlite3

import pytest
from harness.virtual import ALICE, VirtualPool

from kuntur.queue.selection import Selector
from kuntur.store.database import Database, StoreError
from kuntur.store.reader import Reader


def removed(virtual, count, owner=ALICE):
    cluster = virtual.submit(count, owner)
    for job in list(virtual.core.queue.clusters[cluster].jobs.values()):
        virtual.core.actions.remove(job, "done with", virtual.now)
    virtual.settle()
    return cluster


def test_a_store_from_a_later_version_is_refused_untouched(tmp_path):
    path = str(tmp_path / "queue")
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(StoreError, match="later Kuntur"):
        Database(path).migrate()


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "queue").write_text("not a database, but long enough to have a header" * 10)
    with pytest.raises(StoreError, match="queue: file is not a database"):
        Database(str(tmp_path / "queue"))


def test_jobs_come_back_from_the_store_as_they_went_in():
    virtual = VirtualPool()
    cluster = virtual.submit(procs=[{"Args": f"é {n}", "JobPrio": n} for n in range(250)], Whole=1, Real=1.0)
    virtual.core.actions.hold(virtual.job(cluster, 3), "wait", 1, 0, virtual.now)
    virtual.settle()

    def shown():
        jobs = virtual.core.queue.clusters[cluster].jobs.values()
        return [(job.status, job.priority, job.is_pristine, job.ad.to_text()) for job in jobs]

    before = shown()
    virtual.restart()
    assert shown() == before


@pytest.mark.parametrize(
    ("selector", "jobs"),
    [
        (Selector([(1, 1)]), [(1, 1)]),
        (Selector([(2, -1)], ["al"]), [(3, 0), (2, 0)]),
        (Selector(owners=["alice"]), [(2, 0), (1, 1), (1, 0)]),
        (Selector(only_owner=ALICE), [(1, 1), (1, 0)]),
        (Selector(owners=["nobody'; --"]), []),
    ],
)
def test_the_history_is_narrowed_by_id_and_owner_latest_first(selector, jobs):
    virtual = VirtualPool()
    removed(virtual, 2)
    removed(virtual, 1, "alice@other.example.org")
    removed(virtual, 1, "al@example.org")
    assert [row[1:3] for row in Reader(virtual.database).history(selector, None, False, 10).rows] == jobs


def test_pruning_takes_old_history_and_abandoned_submissions_and_nothing_else():
    virtual = VirtualPool()
    removed(virtual, 2)
    virtual.stage([{}])
    partly = virtual.submit(2)
    virtual.core.actions.remove(virtual.job(partly), "done with", virtual.now)
    virtual.settle(100)
    recent = removed(virtual, 1)
    virtual.writer.prune(virtual.now - 50, virtual.now - 50)
    assert list(virtual.history()) == [(recent, 0)]
    assert [*virtual.database.rows("SELECT cluster_id FROM clusters")] == [(partly,), (recent,)]
    assert [*virtual.database.rows("SELECT cluster_id, proc_id FROM queued")] == [(partly, 1)]
