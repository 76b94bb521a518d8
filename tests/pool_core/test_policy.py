"""Periodic and on-exit expressions."""

from harness.virtual import VirtualPool, expr

from kuntur.classad.meter import METER
from kuntur.eventlog.event import EVICTED, EXECUTE, SUBMIT, TERMINATED
from kuntur.job_terms import COMPLETED, HELD, IDLE, RUNNING


def test_a_policy_that_reads_the_clock_fires_on_time_and_sees_the_current_run():
    virtual = VirtualPool()
    cluster, _ = virtual.run_one(PeriodicHold=expr("RemoteWallClockTime > 60"), JobLeaseDuration=1000)
    virtual.settle(59)
    assert virtual.job(cluster).status == RUNNING
    virtual.settle(4)
    ad = virtual.job(cluster).ad
    assert ad["HoldReason"] == "The job attribute PeriodicHold expression 'RemoteWallClockTime > 60' evaluated to TRUE"
    assert ad["HoldReasonCode"] == 3


def test_a_policy_that_does_not_read_the_clock_never_wakes_the_manager():
    virtual = VirtualPool()
    virtual.submit(500, PeriodicRemove=expr("NumJobStarts > 3"))
    virtual.settle(100)
    assert virtual.core._steward.next_wake(virtual.now) == float("inf")


def test_a_job_gets_all_of_its_allowed_execute_duration_and_no_more():
    virtual = VirtualPool()
    cluster, _ = virtual.run_one(AllowedExecuteDuration=70, JobLeaseDuration=1000)
    virtual.settle(70)
    assert virtual.job(cluster).status == RUNNING
    virtual.settle(3)
    ad = virtual.job(cluster).ad
    assert (ad["HoldReasonCode"], ad["HoldReason"]) == (47, "The job exceeded allowed execute duration of 1:10")


def test_a_named_system_rule_gives_its_reason_and_subcode():
    virtual = VirtualPool("""
        SYSTEM_PERIODIC_HOLD_NAMES = Big
        SYSTEM_PERIODIC_HOLD_Big = RequestMemory > 1000
        SYSTEM_PERIODIC_HOLD_Big_REASON = strcat(RequestMemory, " MB is too much")
        SYSTEM_PERIODIC_HOLD_Big_SUBCODE = 9
    """)
    cluster = virtual.submit(procs=[{"RequestMemory": 1000}, {"RequestMemory": 2000}])
    virtual.settle()
    assert virtual.job(cluster, 0).status == IDLE
    ad = virtual.job(cluster, 1).ad
    assert (ad["HoldReason"], ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == ("2000 MB is too much", 26, 9)


def test_hold_and_release_that_fight_slow_down_and_a_persons_hold_is_kept():
    virtual = VirtualPool()
    fighting = virtual.submit(PeriodicHold=True, PeriodicRelease=True)
    kept = virtual.submit(PeriodicRelease=True)
    virtual.core.actions.hold(virtual.job(kept), "mine", 1, 0, virtual.now)
    virtual.settle(600)
    assert 10 <= virtual.job(fighting).ad["NumHolds"] <= 20
    assert virtual.job(kept).status == HELD


def test_on_exit_remove_requeues_only_on_a_plain_false():
    virtual = VirtualPool()
    cluster, start = virtual.run_one(OnExitRemove=expr("NumJobCompletions > 1 ? Unknown : false"))
    virtual.end(start, signal=9, exit_code=None)
    (again,) = virtual.starts()
    virtual.end(again, exit_code=2)
    virtual.settle()
    assert virtual.codes(cluster) == [SUBMIT, EXECUTE, EVICTED, EXECUTE, TERMINATED]
    ad = virtual.history()[cluster, 0]
    assert (ad["ExitCode"], ad["ExitBySignal"], "ExitSignal" in ad) == (2, False, False)


def test_on_exit_hold_keeps_the_exit_code_and_the_jobs_own_reason():
    virtual = VirtualPool()
    cluster, start = virtual.run_one(OnExitHold=expr("ExitCode != 0"), OnExitHoldReason="it failed")
    virtual.end(start, exit_code=5)
    virtual.settle()
    ad = virtual.job(cluster).ad
    assert (ad["JobStatus"], ad["ExitCode"], ad["HoldReason"]) == (HELD, 5, "it failed")


def test_leave_in_queue_keeps_a_completed_job_for_as_long_as_it_says_across_a_restart():
    virtual = VirtualPool()
    cluster, start = virtual.run_one(LeaveJobInQueue=expr("time() - CompletionDate < 100"))
    virtual.end(start)
    virtual.settle(50)
    virtual.restart()
    virtual.settle(45)
    assert virtual.job(cluster).status == COMPLETED
    virtual.settle(10)
    assert list(virtual.history()) == [(cluster, 0)]


DOUBLING = {"A0": 1} | {f"A{n}": expr(f"A{n - 1} + A{n - 1}") for n in range(1, 40)}


def test_a_policy_past_the_limit_holds_its_job_by_name_and_is_judged_one_job_a_turn():
    virtual = VirtualPool()
    cluster = virtual.submit(3, PeriodicRemove=expr("A39 < 0"), **DOUBLING)
    virtual.core.settle(virtual.now, virtual.now)
    assert virtual.core.queue.count("*")[HELD] == 1
    virtual.settle()
    assert virtual.core.queue.count("*")[HELD] == 3
    assert "limit of 250,000 steps" in virtual.job(cluster).ad["HoldReason"]


def test_absurd_figures_in_a_jobs_ad_do_not_spoil_the_store():
    virtual = VirtualPool()
    endless = expr('real("INF")')
    _, start = virtual.run_one(
        BytesSent=endless, CpusUsage=endless, RemoteWallClockTime=endless, NumJobStarts=2**63 - 1
    )
    virtual.end(start)
    virtual.settle()
    virtual.restart()
    assert len(virtual.history()) == 1


def test_a_job_with_a_deadline_is_not_looked_at_until_then():
    virtual = VirtualPool()
    cluster, _ = virtual.run_one(AllowedExecuteDuration=500, JobLeaseDuration=1000)
    virtual.settle(1)
    steps = METER.steps
    virtual.settle(499)
    assert (METER.steps, virtual.job(cluster).status) == (steps, 2)
    virtual.settle(2)
    assert virtual.job(cluster).ad.integer("HoldReasonCode") == 47


def test_a_job_whose_input_is_never_spooled_is_removed_after_half_a_day():
    virtual = VirtualPool()
    cluster = virtual.submit(JobStatus=5, HoldReasonCode=16, StageInStart=int(virtual.now))
    virtual.settle(11 * 3600)
    virtual.restart()
    assert virtual.job(cluster)
    virtual.settle(3601)
    assert "not spooled within 12 hours" in virtual.history()[cluster, 0]["RemoveReason"]
