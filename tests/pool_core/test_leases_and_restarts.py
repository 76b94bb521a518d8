"""One attempt counts, whatever is lost and whenever."""

import random
from collections import Counter

import pytest
from harness.virtual import VirtualPool

from kuntur.eventlog.event import SUBMIT, TERMINATED
from kuntur.job_terms import RUNNING
from kuntur.pool.orders import ForgetOrder, HangUpOrder, StartOrder, StopOrder


def test_a_silent_workers_job_runs_elsewhere_only_after_its_lease_and_the_old_attempt_is_refused():
    virtual = VirtualPool()
    cluster, start = virtual.run_one()
    virtual.settle(60)
    virtual.core.dispatch.leases.renew(("w", "first"), virtual.now)
    virtual.core.worker_left("w", virtual.now)
    virtual.join("spare")
    assert virtual.starts(100) == []
    (again,) = virtual.starts(5)
    virtual.execute(again)

    virtual.join("w", attempts=[start.attempt.id])
    assert [(order.attempt, order.mode) for order in virtual.settle()] == [(start.attempt.id, "kill")]
    virtual.end(start)
    virtual.settle()
    assert virtual.job(cluster).ad["RemoteHost"] == "slot1_1@spare"


def test_a_worker_whose_lease_has_ended_is_offered_nothing_until_it_says_hello():
    virtual = VirtualPool()
    virtual.run_one()
    assert [type(order) for order in virtual.settle(200)] == [StopOrder, HangUpOrder]
    virtual.join()
    assert len(virtual.starts()) == 1


def test_a_restarted_manager_waits_a_whole_lease():
    virtual = VirtualPool()
    cluster, _ = virtual.run_one()
    virtual.now += 5000
    virtual.restart()
    virtual.join("spare")
    assert virtual.starts(100) == []
    assert virtual.job(cluster).status == RUNNING
    assert len(virtual.starts(5)) == 1


def test_a_worker_that_comes_back_without_a_job_frees_it_at_once_but_a_namesake_does_not():
    virtual = VirtualPool()
    virtual.run_one()
    virtual.core.worker_left("w", virtual.now)
    virtual.join("w", cpus=2, instance="second")
    assert virtual.starts() == []
    virtual.join("w")
    assert len(virtual.starts()) == 1


def test_a_submission_cut_short_by_a_crash_queues_nothing_and_its_id_is_not_given_again():
    virtual = VirtualPool()
    cluster = virtual.stage([{}, {}])
    virtual.settle()
    virtual.restart()
    assert virtual.core.queue.clusters == {}
    assert cluster in virtual.core.admission.reserved
    assert virtual.submit() == cluster + 1


class Keeper:
    """A worker as the protocol has it: it keeps each attempt until the manager has stored its end."""

    def __init__(self, name):
        self.name = name
        self.running, self.ended = {}, {}

    def rejoin(self, virtual):
        virtual.join(self.name, cpus=3, attempts=[*self.running, *self.ended])
        for start, kind in self.ended.values():
            virtual.end(start, kind)

    def obey(self, order):
        if isinstance(order, StartOrder):
            self.running[order.attempt.id] = order
        elif isinstance(order, ForgetOrder):
            self.ended.pop(order.attempt, None)

    def finish(self, virtual, attempt, kind):
        self.ended[attempt] = self.running.pop(attempt), kind
        virtual.end(*self.ended[attempt])
        return self.ended[attempt][0].attempt


@pytest.mark.parametrize("seed", range(15))
def test_through_crashes_and_lost_orders_each_job_ends_once_and_never_runs_twice_at_a_time(seed):
    rng, virtual = random.Random(seed), VirtualPool()
    keepers = {name: Keeper(name) for name in "ab"}
    jobs = {
        (cluster, proc)
        for cluster in [virtual.submit(10, JobLeaseDuration=10**6) for _ in range(3)]
        for proc in range(10)
    }
    virtual.settle()
    exits = Counter()
    for keeper in keepers.values():
        keeper.rejoin(virtual)
    for _ in range(5000):
        keeper, fault = rng.choice(list(keepers.values())), rng.random()
        if keeper.running:
            attempt = rng.choice(list(keeper.running))
            virtual.execute(keeper.running[attempt])
            kind = rng.choice(["exited", "exited", "evicted", None])
            if kind and (ended := keeper.finish(virtual, attempt, kind)) and kind == "exited":
                exits[ended.cluster, ended.proc] += 1
        # Below 0.1 the manager dies before its commit; below 0.2, between its commit and its orders.
        orders = virtual.settle(0.1) if fault >= 0.1 else []
        if fault < 0.2:
            virtual.restart()
            for each in keepers.values():
                each.rejoin(virtual)
            continue
        for order in orders:
            assert (
                not isinstance(order, StopOrder)
                or order.mode == "recall"
                or order.attempt not in keepers[order.worker].running
            )
            keepers[order.worker].obey(order)
        running = [
            (start.attempt.cluster, start.attempt.proc) for each in keepers.values() for start in each.running.values()
        ]
        assert len(running) == len(set(running))
        if not virtual.core.queue.clusters:
            break
    assert exits == dict.fromkeys(jobs, 1)
    assert virtual.history().keys() == jobs
    for job in jobs:
        codes = virtual.codes(*job)
        assert (codes[0], codes[-1], codes.count(SUBMIT), codes.count(TERMINATED)) == (SUBMIT, TERMINATED, 1, 1)


def test_parts_staged_before_a_restart_do_not_join_a_shorter_submission():
    virtual = VirtualPool()
    cluster = virtual.stage([{}] * 5)
    virtual.settle()
    virtual.restart()
    admission, rules = virtual.core.admission, virtual.core.access_points["ap.example.org"].rules
    admission.begin(cluster, {}, rules, "<host>", virtual.now)
    admission.add(cluster, 0, [{}], rules, virtual.now).is_complete = True
    virtual.core.queue_clusters([cluster], virtual.now)
    virtual.settle()
    virtual.restart()
    assert list(virtual.core.queue.clusters[cluster].jobs) == [0]


def test_max_jobs_running_holds_across_a_restart():
    virtual = VirtualPool("MAX_JOBS_RUNNING = 2")
    virtual.join(cpus=8)
    virtual.submit(5)
    first, second = virtual.starts()
    virtual.execute(first)
    virtual.execute(second)
    virtual.settle()
    virtual.restart()
    virtual.join(cpus=8, attempts=[first.attempt.id, second.attempt.id])
    assert virtual.starts(30) == []
    virtual.end(first)
    assert len(virtual.starts()) == 1


def test_a_report_that_arrives_during_a_commit_is_no_part_of_it():
    virtual = VirtualPool()
    virtual.join()
    cluster = virtual.submit()
    virtual.core.settle(virtual.now, virtual.now)
    changes, (start,) = virtual.core.take_effects()
    virtual.core.reports.executing("w", start.attempt.id, virtual.now, "/scratch", virtual.now)
    virtual.writer.commit(changes)

    virtual.restart()
    virtual.join(attempts=[start.attempt.id])
    virtual.execute(start)
    virtual.settle()
    assert (virtual.job(cluster).status, virtual.job(cluster).ad.get("NumJobStarts")) == (RUNNING, 1)


def test_jobs_that_never_began_keep_their_own_attributes_and_claims_through_two_restarts():
    virtual = VirtualPool()
    virtual.join(cpus=8)
    cluster = virtual.submit(
        procs=[{"Args": f"n{proc}", "RequestCpus": cpus} for proc, cpus in enumerate((1, 1, 3, 1))]
    )
    ordered = [start.attempt.id for start in virtual.starts()]
    virtual.restart()
    claims = [virtual.core.dispatch.runs[attempt].attempt.claim for attempt in ordered]
    assert [claim.resources["Cpus"] for claim in claims] == [1, 1, 3, 1]

    for _ in range(2):
        virtual.join(cpus=8)
        starts = sorted(virtual.starts(), key=lambda start: start.attempt.proc)
        own = [virtual.job(cluster, proc).ad.string("Args") for proc in range(4)]
        assert own == ["n0", "n1", "n2", "n3"]
        assert [start.own["CpusProvisioned"] for start in starts] == [1, 1, 3, 1]
        virtual.restart()


@pytest.mark.parametrize("instance", ["first", "second"])
def test_a_start_is_not_sent_to_a_worker_that_said_hello_between_its_match_and_its_commit(instance):
    virtual = VirtualPool()
    virtual.join()
    virtual.submit()
    virtual.core.settle(virtual.now, virtual.now)
    assert len(virtual.core.dispatch.runs) == 1
    virtual.join(instance=instance)
    assert virtual.core.take_effects()[1] == []
