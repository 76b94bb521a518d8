"""One suite for both databases."""

from contextlib import ExitStack, closing

import pytest
from harness.virtual import ALICE, VirtualPool

from kuntur.classad import parse
from kuntur.queue.selection import Selector
from kuntur.store.copy import copy_store
from kuntur.store.database import StoreError
from kuntur.store.hints import Hints, hints_in
from kuntur.store.leadership import Deposed, Leadership
from kuntur.store.postgresql import Postgresql
from kuntur.store.reader import ALL_SERIALS, Reader
from kuntur.store.sqlite import Sqlite


@pytest.fixture(params=["sqlite", "postgresql"])
def connect(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    place = str(tmp_path / "queue") if is_sqlite else request.getfixturevalue("postgresql").new_url()
    with ExitStack() as connections:
        yield lambda: connections.enter_context(closing((Sqlite if is_sqlite else Postgresql)(place)))


@pytest.fixture
def virtual(connect):
    return VirtualPool(database=connect())


def removed(virtual, count, owner=ALICE):
    cluster = virtual.submit(count, owner)
    for job in list(virtual.core.queue.clusters[cluster].jobs.values()):
        virtual.core.actions.remove(job, "done with", virtual.now)
    virtual.settle()
    return cluster


def test_a_store_from_a_later_version_is_refused(virtual):
    virtual.database.execute("INSERT INTO format VALUES (99)")
    with pytest.raises(StoreError, match="later Kuntur"):
        virtual.database.migrate()


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "queue").write_text("not a database, but long enough to have a header" * 10)
    with pytest.raises(StoreError, match="queue: file is not a database"):
        Sqlite(str(tmp_path / "queue"))


def test_jobs_come_back_from_the_store_as_they_went_in(virtual):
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
def test_the_history_is_narrowed_by_id_and_owner_latest_first(virtual, selector, jobs):
    removed(virtual, 2)
    removed(virtual, 1, "alice@other.example.org")
    removed(virtual, 1, "al@example.org")
    assert [
        row[1:3] for row in Reader(virtual.database).history(selector, Hints(), ALL_SERIALS, False, 10).rows
    ] == jobs


@pytest.mark.parametrize(
    ("constraint", "clusters"),
    [
        ('Owner == "ALICE"', [1, 3]),
        ('"bob@example.org" =?= MY.User && true', [2]),
        ('Owner == "nobody"', []),
        ("ClusterId == 1 + 1 && (ProcId == 0)", [2]),
        ("EnteredCurrentStatus > time() - 250", [2, 3]),
        ("EnteredCurrentStatus >= 1800000100 && 1800000150 > EnteredCurrentStatus", [2]),
        ("EnteredCurrentStatus > time()", []),
        ("CompletionDate > 1800000050", [3]),
        ("CompletionDate < 1800000050", [1, 2, 3]),
        ('Owner == "bob" || ClusterId == 1', [1, 2, 3]),
        ("ClusterId == ProcId + 1 && ClusterId != 1 && TARGET.ClusterId == 1", [1, 2, 3]),
    ],
)
def test_a_constraint_narrows_the_history_only_by_what_it_requires(virtual, constraint, clusters):
    for owner in (ALICE, "bob@example.org"):
        removed(virtual, 1, owner)
        virtual.settle(100)
    virtual.end(virtual.run_one()[1])
    virtual.settle(100)
    reader, hints = Reader(virtual.database), hints_in(parse(constraint), virtual.now)
    assert [row[1] for row in reader.history(Selector(), hints, reader.span(hints), True, 10).rows] == clusters


def test_pruning_takes_old_history_and_abandoned_submissions_and_nothing_else(virtual):
    removed(virtual, 2)
    virtual.stage([{}])
    partly = virtual.submit(2)
    virtual.core.actions.remove(virtual.job(partly), "done with", virtual.now)
    virtual.settle(100)
    recent = removed(virtual, 1)
    virtual.writer.prune(virtual.now - 50, virtual.now - 50)
    assert list(virtual.history()) == [(recent, 0)]
    assert [*virtual.database.rows("SELECT cluster_id FROM clusters ORDER BY 1")] == [(partly,), (recent,)]
    assert [*virtual.database.rows("SELECT cluster_id, proc_id FROM queued")] == [(partly, 1)]


def test_a_deposed_manager_commits_nothing(virtual, connect):
    successor = connect()
    successor.execute("UPDATE leader SET expires_at = 0")
    assert Leadership(successor).claim()
    virtual.submit()
    with pytest.raises(Deposed):
        virtual.settle()
    assert list(successor.rows("SELECT * FROM queued")) == []


def test_a_standby_waits_for_the_leaders_term_to_end_or_for_it_to_resign(postgresql):
    url = postgresql.new_url()
    with closing(Postgresql(url)) as one, closing(Postgresql(url)) as other:
        one.migrate()
        leader, standby = Leadership(one), Leadership(other)
        assert leader.claim()
        assert not standby.claim()
        leader.resign()
        assert standby.claim()
        assert (leader.is_certain, standby.is_certain) == (False, True)
        with pytest.raises(Deposed):
            leader.renew()


def test_a_backup_restores_whole_into_either_database_and_no_id_is_given_twice(virtual):
    original = VirtualPool()
    removed(original, 3)
    running, _ = original.run_one()
    original.submit(4500, JobStatus=5)
    original.settle()
    for _ in range(9):
        removed(virtual, 1)

    assert copy_store(original.database, virtual.database)["queued"] == 4501
    with pytest.raises(Deposed):
        virtual.settle()
    virtual.restart()
    assert virtual.history() == original.history()
    assert virtual.core.queue.count("*") == original.core.queue.count("*")
    assert len(virtual.job(running).attempts) == 1
    assert virtual.submit() == 10


def test_a_bad_url_is_not_repeated_with_its_password():
    with pytest.raises(StoreError) as error:
        Postgresql("postgres:/kuntur:hush@db")
    assert "hush" not in str(error.value)


def test_the_views_show_jobs_runs_machines_and_usage(virtual, connect):
    virtual.now = 1_800_057_600 - 3600  # An hour before a midnight in UTC.
    _, start = virtual.run_one(AcctGroup="physics", JobLeaseDuration=10**6, JobBatchName="100% ?")
    virtual.submit(procs=[{"RequestMemory": ("1 + Unknown",)}], JobStatus=5, HoldReason="wait")
    virtual.settle(4 * 3600)
    virtual.end(start, exit_code=3, usage={"RemoteUserCpu": 7200.0})
    virtual.settle()

    def answer(query):
        return connect().inquire(query, 5)[1]

    assert answer("select owner, status, hold_reason, request_cpus, request_memory_mb from jobs") == [
        ("alice", "held", "wait", 1, None)
    ]
    assert answer("select cluster_id, proc_id, exit_code, slot from history where batch_name like '1%?'") == [
        (1, 0, 3, "slot1_1@w")
    ]
    assert answer("select owner, machine, outcome, ended_at - began_at from runs") == [("alice", "w", "exited", 14400)]
    assert answer("select name, is_connected, cpus from machines") == [("w", 1, 1)]
    assert Reader(virtual.database).usage(["accounting_group", "day"], "2027-01-01", "2027-12-31") == [
        (["physics", "2027-01-15"], 0, 1, 0.5, 0, 0),
        (["physics", "2027-01-16"], 1, 3, 1.5, 0, 0),
    ]


@pytest.mark.parametrize(
    "query",
    [
        "delete from queued",
        "commit; delete from queued",
        "with gone as (delete from queued returning *) select * from gone",
        "drop view jobs",
        "lock table queued",
        "do $$ begin lock table queued; end $$",
        "copy (select 1) to program 'true'",
        "attach ':memory:' as other",
        "with recursive n(i) as (select 1 union all select i from n) select count(*) from n",
    ],
)
def test_a_persons_query_can_neither_write_nor_run_for_ever(virtual, connect, query):
    virtual.submit()
    virtual.settle()
    with pytest.raises(StoreError, match="The query failed"):
        connect().inquire(query, 1)
    assert connect().inquire("select count(*) as jobs from jobs", 5) == (["jobs"], [(1,)])


def test_a_persons_query_cannot_use_up_the_memory(virtual, connect, monkeypatch):
    monkeypatch.setattr("kuntur.store.database.MOST_ANSWER_BYTES", 2**20)
    counting = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
    assert connect().inquire(f"{counting} limit 2500;", 60)[1] == [(number,) for number in range(1, 2501)]
    with pytest.raises(StoreError, match="past 1 MiB"):
        connect().inquire(counting, 60)
