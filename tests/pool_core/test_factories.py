"""Late materialisation, in the core and its store."""

import pytest
from harness.virtual import ACCESS_POINT, VirtualPool, expr

from kuntur.classad import parse
from kuntur.eventlog import event
from kuntur.job_terms import HELD, IDLE
from kuntur.queue.attributes import Rejected
from kuntur.queue.selection import Selector


@pytest.fixture
def pool():
    return VirtualPool()


def procs(pool, id):
    pool.settle()
    return list(pool.core.queue.clusters[id].jobs)


def cluster_of(pool, id):
    return pool.core.queue.clusters[id]


def stored(pool, table):
    return next(iter(pool.database.rows(f"SELECT count(*) FROM {table}")))[0]


def test_jobs_are_queued_and_logged_as_they_materialise_with_a_restart_at_every_step(pool):
    id = pool.submit(procs=[{"Args": str(number)} for number in range(3)], JobMaterializeLimit=1)
    for proc in range(3):
        assert procs(pool, id) == [proc]
        pool.restart()
        assert (stored(pool, "jobs"), pool.job(id, proc).ad.string("Args")) == (1, str(proc))
        pool.join()
        (start,) = pool.starts(5)
        pool.end(start)
    pool.settle()
    pool.restart()
    story = [(each.code, each.proc) for each in pool.events if each.code != event.EXECUTE]
    assert story == [(35, -1), (0, 0), (5, 0), (0, 1), (5, 1), (0, 2), (5, 2), (36, -1)]
    assert pool.events[-1].fields == {"NextProcId": 3, "NextRow": 0, "Completion": 1}
    assert not (pool.core.queue.clusters or stored(pool, "queued") or stored(pool, "records WHERE kind = 'factory'"))


def test_max_idle_counts_the_idle_and_the_held_but_not_the_running(pool):
    id, _ = pool.run_one(count=9, JobMaterializeMaxIdle=2)
    assert procs(pool, id) == [0, 1, 2]
    pool.core.actions.hold(pool.job(id, 1), "wait", 1, 0, pool.now)
    assert procs(pool, id) == [0, 1, 2]
    pool.core.actions.remove(pool.job(id, 1), "go", pool.now)
    assert procs(pool, id) == [0, 2, 3]


def test_a_window_wider_than_a_slice_is_filled(pool):
    assert procs(pool, pool.submit(2000, JobMaterializeMaxIdle=1300)) == list(range(1300))


def test_a_paused_factory_outlives_its_jobs_and_a_restart(pool):
    id, start = pool.run_one(count=3, JobMaterializeLimit=1)
    pool.core.factories.pause(cluster_of(pool, id), "lunch", pool.now)
    pool.end(start)
    assert procs(pool, id) == []
    pool.restart()
    assert procs(pool, id) == []
    assert pool.core.factories.resume(cluster_of(pool, id), "back", pool.now) == "done"
    assert procs(pool, id) == [1]
    assert pool.codes(id, -1) == [event.CLUSTER_SUBMIT, event.FACTORY_PAUSED, event.FACTORY_RESUMED]


def test_a_removed_factory_leaves_no_trace_of_the_jobs_that_it_never_made(pool):
    id = pool.submit(50, JobMaterializeLimit=2)
    pool.core.factories.remove(cluster_of(pool, id), pool.now)
    assert procs(pool, id) == [0, 1]
    pool.restart()
    for proc in (0, 1):
        pool.core.actions.remove(pool.job(id, proc), "go", pool.now)
    pool.settle()
    assert (set(pool.history()), stored(pool, "queued")) == ({(id, 0), (id, 1)}, 0)
    assert pool.events[-1].fields == {"NextProcId": 2, "NextRow": 0, "Completion": 0}


def test_jobs_left_in_the_queue_do_not_delay_the_clusters_last_event(pool):
    id, start = pool.run_one(JobMaterializeMaxIdle=1, LeaveJobInQueue=True)
    pool.end(start)
    assert (procs(pool, id), pool.events[-1].code) == ([0], event.CLUSTER_REMOVE)


def test_edits_change_the_limits_and_reach_the_jobs_to_come(pool):
    id = pool.submit(9, JobMaterializeMaxIdle=0)
    assert procs(pool, id) == []
    pool.core.factories.edit(cluster_of(pool, id), {"JobPrio": 7})
    pool.settle()
    pool.restart()
    pool.core.factories.edit(cluster_of(pool, id), {"jobmaterializemaxidle": 5, "JobMaterializeLimit": 3})
    assert procs(pool, id) == [0, 1, 2]
    pool.restart()
    assert (procs(pool, id), pool.job(id, 2).priority) == ([0, 1, 2], 7)


def test_an_edit_is_left_out_of_a_later_job_that_it_would_make_break_a_site_rule():
    pool = VirtualPool("SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = Width * Depth < 10")
    id = pool.submit(procs=[{"Width": 1}, {"Width": 5}], Depth=1, JobMaterializeMaxIdle=0)
    pool.core.factories.edit(cluster_of(pool, id), {"Depth": 3, "JobMaterializeMaxIdle": 2})
    assert [pool.job(id, proc).ad.integer("Depth") for proc in procs(pool, id)] == [3, 1]


def test_a_job_meets_its_policy_and_its_own_status_when_it_is_made(pool):
    own = [{"JobStatus": HELD}, {"JobStatus": IDLE}, {"JobStatus": IDLE}, {"JobStatus": IDLE}]
    id = pool.submit(procs=own, JobMaterializeLimit=2, PeriodicRemove=expr("ProcId == 1"))
    assert [(proc, pool.job(id, proc).status) for proc in procs(pool, id)] == [(0, HELD), (2, IDLE)]


@pytest.mark.parametrize(
    ("constraint", "is_selected"),
    [('Owner == "alice"', True), ("JobStatus == 1", False), ("ProcId == 0", False), ('Args == "a"', False)],
)
def test_a_constraint_on_what_is_a_jobs_own_spares_the_factory(pool, constraint, is_selected):
    pool.submit(procs=[{"Args": "a"}, {"Args": "b"}], Args="a", JobMaterializeLimit=1)
    assert bool(pool.core.factories.selected(Selector(constraint=parse(constraint)), pool.now)) == is_selected


def test_jobs_to_come_count_against_an_owners_limit_and_not_in_the_totals():
    pool = VirtualPool("MAX_JOBS_PER_OWNER = 10")
    pool.submit(8, JobMaterializeLimit=1)
    assert sum(pool.core.queue.count(ACCESS_POINT)) == 1
    with pytest.raises(Rejected, match="MAX_JOBS_PER_OWNER"):
        pool.submit(3)
