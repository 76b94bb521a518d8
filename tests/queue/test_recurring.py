import pytest
from harness.virtual import VirtualPool, expr

from kuntur.classad.usermaps import set_user_maps
from kuntur.queue.outbox import Letter
from kuntur.queue.recurring import Recurring


def test_an_answer_is_shared_only_by_jobs_that_cannot_differ_in_it():
    virtual, asked = VirtualPool(), []
    procs = [{}, {}, {"size": 5}, {"Twice": 1}, {"Other": 1}]
    cluster = virtual.core.queue.clusters[virtual.submit(procs=procs, Size=2, Twice=expr("Size * 2"))]
    twice = Recurring(["Twice"], lambda ad, now: asked.append(ad) or ad.integer("Twice"))
    assert [twice(cluster, job.ad, 0) for job in cluster.jobs.values()] == [4, 4, 10, 1, 4]
    assert len(asked) == 3


def test_an_answer_that_reads_the_clock_is_never_remembered():
    virtual = VirtualPool()
    job = virtual.job(virtual.submit(10, Age=expr("time() - 100")))
    age = Recurring(["Age"], lambda ad, now: ad.integer("Age", now=now))
    assert [age(job.cluster, job.ad, now) for now in (101, 107)] == [1, 7]


def test_an_answer_that_reads_a_factorys_progress_follows_it():
    virtual = VirtualPool()
    cluster = virtual.submit(10, JobMaterializeLimit=1, OnExitHold=expr("JobMaterializeNextProcId == 3"))
    virtual.join()
    for _ in range(3):
        (start,) = virtual.starts(5)
        virtual.end(start)
    assert virtual.job(cluster, 2).ad.string("HoldReason").startswith("The job attribute OnExitHold")


def test_an_answer_that_reads_a_user_map_follows_a_reconfig():
    virtual = VirtualPool()
    job = virtual.job(virtual.submit(10, Lab=expr('userMap("labs", Owner)')))
    lab, answers = Recurring(["Lab"], lambda ad, now: ad.string("Lab")), []
    for name in ("optics", "botany"):
        set_user_maps({"labs": f"* alice {name}"})
        virtual.core.reconfigure(virtual.config, virtual.now)
        answers.append(lab(job.cluster, job.ad, 0))
    set_user_maps({})
    assert answers == ["optics", "botany"]


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"JobNotification": 1, "JobMachineAttrs": "Machine", "JobMachineAttrsHistoryLength": 2},
        {"OnExitRemove": expr("NumJobCompletions > 1")},
        {"OnExitHold": True, "OnExitHoldReason": expr("RemoteWallClockTime > 0 ? LastRemoteHost : 0")},
        {"NumShadowStarts": 7, "bytessent": 1.5, "CommittedTime": "long", "RemoteWallClockTime": expr("QDate % 7")},
    ],
)
def test_a_job_fares_in_a_large_cluster_as_it_does_alone(attributes):
    def life(cluster_size):
        virtual = VirtualPool()
        reports, usage = virtual.core.reports, {"RemoteUserCpu": 2.0, "BytesSent": 30, "DiskUsage": 4}
        virtual.join()
        cluster, letters = virtual.submit(cluster_size, **attributes), []
        for kind in ("exited", "evicted", "exited") if "OnExitRemove" in attributes else ("evicted", "exited"):
            (start,) = virtual.starts(60)
            virtual.execute(start)
            reports.paused("w", start.attempt.id, True, virtual.now, virtual.now)
            virtual.settle(3)
            job = virtual.job(cluster)
            virtual.end(start, kind, usage=usage)
            letters += [parcel.body for parcel in virtual.core.queue.changes.parcels if isinstance(parcel, Letter)]
        own = job.own()
        virtual.settle()
        return own, letters, [event for event in virtual.events if event.proc == 0 and event.code]

    alone = life(1)
    assert alone[0]["CumulativeSuspensionTime"] >= 6 and len(alone[1]) == ("JobNotification" in attributes)
    assert life(10) == alone
