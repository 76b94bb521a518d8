"""The rows of a job that has left may wait to be deleted. Nothing may take them for a job meanwhile."""

from contextlib import closing

import pytest
from harness.virtual import ACCESS_POINT, JOB, VirtualPool

from kuntur.classad import ClassAd
from kuntur.store.copy import copy_store
from kuntur.store.imports import Importer
from kuntur.store.postgresql import Postgresql
from kuntur.store.schema import STEPS
from kuntur.store.sqlite import Sqlite

LONG = {"JobLeaseDuration": 10**6}


def rows(database):
    return [next(database.rows(f"SELECT count(*) FROM {table}"))[0] for table in ("queued", "attempts", "jobs")]


def start(virtual, count):
    virtual.submit(count, **LONG)
    return execute_all(virtual)


def execute_all(virtual):
    starts = virtual.starts()
    for each in starts:
        virtual.execute(each)
    virtual.settle(5)
    return starts


def finish(virtual, starts):
    for each in starts:
        virtual.end(each)
    virtual.settle()


def with_three_gone(database=None):
    """All of cluster 1 and one job of cluster 2 have left, and 19 jobs run."""
    virtual = VirtualPool(database=database)
    virtual.join(cpus=22)
    starts = start(virtual, 2) + start(virtual, 20)
    finish(virtual, starts[:3])
    return virtual, starts[3:]


def assert_only_19_are_loaded(virtual):
    virtual.restart()
    clusters = virtual.core.queue.clusters
    assert {id: list(cluster.jobs) for id, cluster in clusters.items()} == {2: list(range(1, 20))}
    assert sorted(run.job.proc for run in virtual.core.dispatch.runs.values()) == list(range(1, 20))


def test_they_are_in_no_view_come_back_in_no_restart_and_are_gone_when_the_rest_has_ended():
    virtual, running = with_three_gone()
    assert rows(virtual.database) == [22, 22, 19]
    assert_only_19_are_loaded(virtual)
    virtual.join(cpus=22, attempts=[each.attempt.id for each in running])
    finish(virtual, running)
    assert (rows(virtual.database), len(virtual.history())) == ([0, 0, 0], 22)


def test_pruning_their_history_does_not_bring_them_back():
    virtual, _ = with_three_gone()
    virtual.writer.prune(virtual.now + 1, 0)
    assert (virtual.history(), rows(virtual.database)[2]) == ({}, 19)
    assert_only_19_are_loaded(virtual)


def test_an_imported_job_does_not_inherit_the_attempt_of_a_pruned_one():
    virtual, _ = with_three_gone()
    virtual.writer.prune(virtual.now + 1, 0)
    ad = ClassAd.from_wire(JOB | {"ClusterId": 1, "ProcId": 0, "JobStatus": 1, "Owner": "bob"})
    Importer(virtual.database, ACCESS_POINT, "example.org").add_waiting([ad])
    virtual.restart()
    assert virtual.job(1).attempts == ()


def test_a_backup_has_none_and_counts_none():
    virtual, _ = with_three_gone()
    counts = copy_store(virtual.database, backup := Sqlite(":memory:"))
    assert (rows(backup), counts["queued"], counts["attempts"]) == ([19, 19, 19], 19, 19)


def test_the_attempt_of_a_job_that_stays_is_deleted_at_once():
    virtual, running = with_three_gone()
    virtual.core.worker_closing("w", virtual.now)
    virtual.end(running[0], "evicted")
    virtual.settle()
    virtual.restart()
    assert (len(virtual.core.dispatch.runs), virtual.job(2, 1).attempts) == (18, ())


def test_they_never_outnumber_half_of_the_running_jobs():
    virtual = VirtualPool()
    virtual.join(cpus=100)
    running, most = start(virtual, 1500), 0
    for _ in range(100):
        for each in running[::10]:
            virtual.end(each)
        del running[::10]
        running += execute_all(virtual)
        queued, attempts, jobs = rows(virtual.database)
        most = max(most, queued - jobs, attempts - len(running))
    assert 25 < most <= 50


def test_a_server_has_none_as_its_standby_manager_may_be_older(postgresql):
    with closing(Postgresql(postgresql.new_url())) as database:
        with_three_gone(database)
        assert rows(database) == [19, 19, 19]


def test_a_sites_own_view_on_the_view_of_jobs_outlives_the_upgrade(postgresql, monkeypatch):
    with closing(Postgresql(postgresql.new_url())) as database:
        with monkeypatch.context() as earlier:
            earlier.setattr("kuntur.store.database.STEPS", STEPS[:3])
            with_three_gone(database)
        database.execute("CREATE VIEW busy AS SELECT count(*) FROM jobs")
        database.migrate()
        assert (database.version(), list(database.rows("SELECT * FROM busy"))) == (len(STEPS), [(19,)])


@pytest.mark.parametrize("version", range(1, len(STEPS)))
def test_a_store_of_an_earlier_format_opens_whole(version, monkeypatch):
    database = Sqlite(":memory:")
    with monkeypatch.context() as earlier:
        earlier.setattr("kuntur.store.database.STEPS", STEPS[:version])
        virtual = VirtualPool(database=database)
        virtual.join(cpus=2)
        start(virtual, 5)
    database.migrate()
    virtual.restart()
    assert (database.version(), rows(database), len(virtual.core.dispatch.runs)) == (len(STEPS), [5, 2, 5], 2)
