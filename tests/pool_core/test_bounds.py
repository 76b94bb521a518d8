"""One user's many or large jobs are dealt with in bounded slices and bounded messages."""

import msgspec
import pytest
from harness.virtual import ACCESS_POINT, ALICE, JOB, VirtualPool, expr

from kuntur.classad.meter import METER
from kuntur.eventlog.event import SUBMIT, Event
from kuntur.job_terms import HELD, IDLE
from kuntur.queue.attributes import Rejected
from kuntur.queue.outbox import LogEvents
from kuntur.queue.selection import SLICE_BYTES, Scan, Selector

DOUBLING = {f"A{n}": expr(f"A{n + 1} + A{n + 1}") for n in range(12)} | {"A12": 1}
"""Evaluating A0 takes more than a slice."""


def one_turn(virtual):
    virtual.core.settle(virtual.now, virtual.now)
    changes, _ = virtual.core.take_effects()
    virtual.writer.commit(changes)
    return changes


def slices(virtual, work, extra_bytes=0):
    found, cursor = [], None
    while not found or cursor:
        scan = Scan(virtual.core.queue, Selector(), cursor, virtual.now)
        found.append([work(job) for _, jobs in scan.runs(1) for job in scan.affordable(jobs, extra_bytes)])
        cursor = scan.cursor
    return found


def test_the_parcels_of_large_jobs_stay_far_below_a_messages_limit():
    virtual = VirtualPool()
    cluster = virtual.submit(100, Long="x" * 900_000, SubmitEventNotes="x" * 900_000, StageInStart=1)
    for proc in range(100):
        virtual.core.actions.remove(virtual.job(cluster, proc), "x" * 100_000, virtual.now)
    turns = []
    while virtual.core.queue.clusters:
        turns.append([len(msgspec.msgpack.encode(parcel)) for parcel in one_turn(virtual).parcels])
    assert max(map(max, turns)) < 3 * 2**20
    assert max(map(sum, turns)) < 24 * 2**20


def test_a_slice_of_a_scan_ends_when_its_jobs_are_large_or_slow():
    virtual = VirtualPool()
    virtual.submit(7, **DOUBLING)
    assert slices(virtual, lambda job: job.proc, SLICE_BYTES * 2 // 5) == [[0, 1, 2], [3, 4, 5], [6]]
    assert slices(virtual, lambda job: job.ad.integer("A0")) == [[4096]] * 7


def test_a_submission_stops_for_breath_when_its_jobs_are_slow_to_evaluate():
    virtual = VirtualPool()
    admission, rules = virtual.core.admission, virtual.core.access_points[ACCESS_POINT].rules
    cluster = admission.reserve(ALICE, ACCESS_POINT, virtual.now)
    admission.begin(cluster, JOB | DOUBLING, rules, "<host>", virtual.now)
    staged = admission.add(cluster, 0, [{"JobPrio": expr("A0")}] * 50, rules, virtual.now, METER.end_of_slice())
    assert [job.priority for job in staged.cluster.jobs.values()] == [4096]


def test_jobs_that_all_remove_each_other_go_in_a_few_scans():
    virtual = VirtualPool()
    cluster = virtual.submit(3000, OtherJobRemoveRequirements="true")
    virtual.core.actions.remove(virtual.job(cluster), "enough", virtual.now)
    turns = 0
    while virtual.core.seconds_to_wake(virtual.now, virtual.now) == 0:
        turns += 1
        assert len(one_turn(virtual).history) < 1000
    assert virtual.core.queue.clusters == {}
    assert turns < 50


def test_a_restart_midway_leaves_no_dependant_behind():
    virtual = VirtualPool()
    dag = virtual.submit(OtherJobRemoveRequirements="DAGManJobId =?= 1")
    nodes = virtual.submit(1000, DAGManJobId=dag)
    virtual.core.actions.remove(virtual.job(dag), "enough", virtual.now)
    one_turn(virtual)
    virtual.restart()
    assert virtual.job(dag) is None
    assert virtual.job(nodes, 999).status == IDLE
    virtual.settle()
    assert virtual.core.queue.clusters == {}
    assert len(virtual.core.records("removal")) == 0


def test_the_jobs_of_an_unwritable_log_are_held_a_slice_at_a_time():
    virtual = VirtualPool()
    cluster = virtual.submit(1000)
    parcel = LogEvents(1, ACCESS_POINT, ALICE, "/log", [Event(SUBMIT, cluster, 0, virtual.now, {}, 1000)])
    virtual.core.errands.hold_unlogged(parcel, "The disk is full.", 28)
    one_turn(virtual)
    counts = virtual.core.queue.clusters[cluster].counts
    assert 0 < counts[HELD] < 1000
    virtual.settle()
    assert counts[HELD] == 1000


def test_a_parallel_cluster_has_a_bounded_number_of_jobs():
    with pytest.raises(Rejected, match="machine_count"):
        VirtualPool().submit(1001, JobUniverse=11)


def test_slot_attributes_that_departed_jobs_named_are_forgotten():
    virtual = VirtualPool()
    virtual.join(Wanted=False)
    waiting = virtual.submit(Requirements=expr("TARGET.Wanted"))
    for number in range(60):
        clauses = " && ".join(f"TARGET.Name{number}_{n} =?= undefined" for n in range(100))
        virtual.submit(Requirements=expr(clauses))
        (start,) = virtual.starts()
        virtual.end(start)
    assert len(virtual.core.scheduler.state.inventory.vocabulary.watched) < 2500
    virtual.settle()
    virtual.core.scheduler.machine_changed("w", 1, {"Wanted": True}, virtual.now)
    assert [start.attempt.cluster for start in virtual.starts()] == [waiting]


def test_a_slice_that_only_takes_in_freed_slots_still_counts_as_filling_them():
    pool = VirtualPool("STANDBY_JOBS = 0")
    for number in range(700):
        pool.join(f"w{number}")
    pool.submit(1400)
    for start in pool.starts():
        pool.end(start)
    pool.core.settle(pool.now, pool.now)
    assert not pool.core.dispatch.runs and pool.core.is_filling_slots
    assert len(pool.starts()) == 700 and not pool.core.is_filling_slots


def test_an_end_that_frees_no_slot_does_not_wait_for_a_long_search():
    pool = VirtualPool()
    pool.join("local", access_point=ACCESS_POINT)
    pool.submit(JobUniverse=7)
    (start,) = pool.starts()
    for number in range(700):
        pool.join(f"w{number}")
    pool.submit(Requirements=False)
    pool.end(start)
    pool.core.settle(pool.now, pool.now)
    assert pool.core.scheduler.is_midway and not pool.core.is_filling_slots
