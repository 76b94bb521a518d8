"""From submission to the history, through the core and the store."""

import pytest
from harness.virtual import ACCESS_POINT, VirtualPool, expr

from kuntur import job_terms as status
from kuntur.eventlog.event import ABORTED, EVICTED, EXECUTE, HELD, RELEASED, SUBMIT, TERMINATED
from kuntur.pool.orders import ForgetOrder, StartOrder, StopOrder
from kuntur.queue import timeline


@pytest.fixture
def virtual():
    return VirtualPool()


def stops(orders):
    return [order.mode for order in orders if isinstance(order, StopOrder)]


def test_a_job_is_started_logged_and_filed_with_its_usage(virtual):
    cluster, start = virtual.run_one()
    assert virtual.job(cluster).ad.string("RemoteHost") == "slot1_1@w"
    virtual.settle(30)
    virtual.end(start, exit_code=3, usage={"RemoteUserCpu": 2.5, "ResidentSetSize": 2048})
    assert virtual.settle() == [ForgetOrder("w", start.attempt.id)]
    assert virtual.codes(cluster) == [SUBMIT, EXECUTE, TERMINATED]
    ad = virtual.history()[cluster, 0]
    assert (ad["JobStatus"], ad["ExitCode"], ad["RemoteWallClockTime"], ad["RemoteUserCpu"]) == (4, 3, 30, 2.5)
    assert virtual.events[-1].fields["MemoryUsage"] == 2
    assert virtual.core.queue.count("*") == [0] * 8


def test_reports_that_come_twice_count_once(virtual):
    cluster, start = virtual.run_one()
    virtual.execute(start)
    virtual.end(start)
    virtual.end(start)
    virtual.settle()
    assert virtual.codes(cluster) == [SUBMIT, EXECUTE, TERMINATED]
    assert virtual.history()[cluster, 0]["NumJobStarts"] == 1


def test_a_worker_cannot_end_the_job_of_another_or_change_its_owner(virtual):
    cluster, start = virtual.run_one()
    virtual.join("stranger")
    virtual.end(start._replace(worker="stranger"))
    virtual.core.reports.progress("w", start.attempt.id, {"Owner": "root", "Step": 2}, {}, virtual.now)
    virtual.settle()
    ad = virtual.job(cluster).ad
    assert (ad["JobStatus"], ad["Owner"], ad["Step"]) == (status.RUNNING, "alice", 2)


def test_a_released_job_waits_until_its_held_attempt_has_ended(virtual):
    cluster, start = virtual.run_one()
    virtual.join("spare")
    virtual.core.actions.hold(virtual.job(cluster), "wrong data", 1, 0, virtual.now)
    assert stops(virtual.settle()) == ["hold"]
    virtual.core.actions.release(virtual.job(cluster), "mended", virtual.now)
    assert virtual.starts(5) == []
    virtual.end(start, "evicted")
    assert len(virtual.starts()) == 1
    assert virtual.codes(cluster) == [SUBMIT, EXECUTE, EVICTED, HELD, RELEASED]
    assert [text for _, text in timeline.entries(virtual.job(cluster).ad)] == [
        "Submitted.",
        "Started on slot1_1@w.",
        "Held: wrong data",
        "Released: mended",
    ]


def test_a_removed_job_stays_until_it_has_stopped_unless_it_is_forced_out(virtual):
    cluster, start = virtual.run_one()
    assert virtual.core.actions.force_remove(virtual.job(cluster), virtual.now) == "wrong_status"
    virtual.core.actions.remove(virtual.job(cluster), "enough", virtual.now)
    assert stops(virtual.settle()) == ["remove"]
    assert virtual.job(cluster).status == status.REMOVED
    virtual.core.actions.force_remove(virtual.job(cluster), virtual.now)
    assert stops(virtual.settle()) == ["kill"]
    virtual.end(start, "evicted")
    virtual.settle()
    assert virtual.codes(cluster) == [SUBMIT, EXECUTE, EVICTED, ABORTED]
    assert virtual.history()[cluster, 0]["RemoveReason"] == "enough"


def test_removing_a_job_removes_only_its_owners_dependants(virtual):
    dag = virtual.submit(OtherJobRemoveRequirements="DAGManJobId =?= 1")
    virtual.submit(2, DAGManJobId=dag)
    foreign = virtual.submit(owner="bob@example.org", DAGManJobId=dag)
    virtual.core.actions.remove(virtual.job(dag), "enough", virtual.now)
    virtual.settle()
    assert list(virtual.core.queue.clusters) == [foreign]


def test_a_declined_start_leaves_no_trace(virtual):
    virtual.join()
    cluster = virtual.submit()
    (start,) = virtual.starts()
    virtual.end(start, "declined", reason="START is false")
    virtual.join("other")
    (again,) = virtual.starts()
    assert again.worker == "other"
    assert virtual.codes(cluster) == [SUBMIT]
    assert "NumShadowStarts" not in virtual.job(cluster).ad


def test_a_job_that_outgrows_its_memory_is_retried_with_more_and_then_held(virtual):
    body = "REQUIREMENTS VacateReasonCode == 34 && VacateReasonSubCode == 102\x1eSET RequestMemory 512"
    cluster, start = virtual.run_one(TransformOnEvict="RequestMemory", TransformBody_RequestMemory=body)
    virtual.end(start, "failed", reason="out of memory", code=34, subcode=102)
    (again,) = virtual.starts()
    assert again.attempt.claim.resources["Memory"] == 512
    virtual.end(again, "failed", reason="out of memory", code=34, subcode=102)
    assert virtual.starts() == []
    assert virtual.job(cluster).ad["HoldReasonCode"] == 34


def test_an_on_evict_check_cannot_change_the_owner(virtual):
    cluster, start = virtual.run_one(TransformOnEvict="X", TransformBody_X='SET Owner "root"')
    virtual.end(start, "evicted", reason="drained")
    virtual.settle()
    assert virtual.job(cluster).ad["Owner"] == "alice"


def test_match_macros_take_the_slots_values_and_a_missing_one_holds_the_job(virtual):
    virtual.join(cpus=2, Flavour="mint")
    virtual.submit(Args="$$(Flavour) $$(Absent:plain) $$([RequestCpus + 1])")
    broken = virtual.submit(Args="$$(Absent)")
    (start,) = virtual.starts()
    assert start.own["Args"] == "mint plain 2"
    assert "$$(Absent)" in virtual.job(broken).ad["HoldReason"]


def test_local_jobs_take_no_slot_and_keep_to_their_limit():
    virtual = VirtualPool("START_LOCAL_UNIVERSE = TotalLocalJobsRunning < 2")
    virtual.join("local", access_point=ACCESS_POINT)
    virtual.submit(3, JobUniverse=12, Requirements=expr("TARGET.Memory >= RequestMemory"))
    first, second = virtual.starts()
    assert (first.attempt.claim, first.attempt.proc, second.attempt.proc) == (None, 0, 1)
    virtual.end(first)
    assert [order.attempt.proc for order in virtual.settle() if isinstance(order, StartOrder)] == [2]


def test_max_materialize_caps_the_jobs_under_way_across_a_restart(virtual):
    virtual.join(cpus=8)
    virtual.submit(5, JobMaterializeLimit=2)
    first, second = virtual.starts()
    virtual.restart()
    virtual.join(cpus=8, attempts=[first.attempt.id, second.attempt.id])
    assert virtual.starts(5) == []
    virtual.end(first)
    assert [start.attempt.proc for start in virtual.starts()] == [2]


def test_max_idle_stops_a_cluster_whose_jobs_are_all_held(virtual):
    virtual.join(cpus=8)
    virtual.submit(50, JobMaterializeMaxIdle=3)
    for start in virtual.starts():
        virtual.end(start, "failed", reason="no input", code=13)
    assert virtual.starts(5) == []
    assert virtual.core.queue.count("*")[status.HELD] == 3


def test_a_job_of_a_parallel_cluster_that_was_over_before_it_began_does_not_run_alone(virtual):
    virtual.join(cpus=2)
    cluster = virtual.submit(2, JobUniverse=11, MinHosts=1, MaxHosts=1)
    first, second = virtual.starts()
    virtual.end(first)
    virtual.end(second, "declined")
    assert virtual.starts() == []
    assert [virtual.history()[cluster, proc]["JobStatus"] for proc in (0, 1)] == [4, 4]


def test_a_stream_of_edits_does_not_push_the_rest_out_of_a_timeline(virtual):
    job = virtual.job(virtual.submit())
    virtual.core.actions.hold(job, "wait", 1, 0, virtual.now)
    for step in range(50):
        virtual.core.actions.edit(job, {"Step": step}, "alice", virtual.now)
    assert [text for _, text in timeline.entries(job.ad)] == ["Submitted.", "Held: wait", "alice changed Step."]


def test_a_dags_progress_is_no_edit_in_its_timeline(virtual):
    job = virtual.job(virtual.submit())
    virtual.core.actions.edit(job, {"DAG_NodesDone": 2, "DAG_AdUpdateTime": 1}, "alice", virtual.now)
    assert job.ad.integer("DAG_NodesDone") == 2
    assert [text for _, text in timeline.entries(job.ad)] == ["Submitted."]


@pytest.mark.parametrize(
    ("config", "weight", "wishes", "remembered"),
    [
        ("", "Cpus", {}, {"Cpus0": 2, "SlotWeight0": 2}),
        ("", "Cpus * 5", {}, {"Cpus0": 2, "SlotWeight0": 10}),
        ("", "Cpus", {"JobMachineAttrs": "Machine"}, {"Cpus0": 2, "SlotWeight0": 2, "Machine0": "w"}),
        ("", "Cpus", {"JobMachineAttrsHistoryLength": 2}, {"Cpus0": 2, "SlotWeight0": 2, "Cpus1": 2, "SlotWeight1": 2}),
        (
            "SYSTEM_JOB_MACHINE_ATTRS = Cpus\nSYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH = 2",
            "Cpus",
            {},
            {"Cpus0": 2, "Cpus1": 2},
        ),
        ("SYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH = 0", "Cpus", {}, {}),
    ],
)
def test_a_job_that_ran_twice_remembers_what_it_and_the_site_ask_of_its_slots(config, weight, wishes, remembered):
    virtual = VirtualPool(config)
    virtual.join(cpus=4, SlotWeight=expr(weight))
    cluster = virtual.submit(RequestCpus=2, **wishes)
    for _ in range(2):
        (start,) = virtual.starts()
        virtual.execute(start)
        virtual.end(start, "evicted")
    own = virtual.job(cluster).own()
    assert {name[11:]: value for name, value in own.items() if name.startswith("MachineAttr")} == remembered
