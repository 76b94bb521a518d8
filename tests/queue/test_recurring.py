from harness.virtual import VirtualPool, expr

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
