"""Reports that one round of reading brings, from a worker's session to the real core."""

import random
from types import SimpleNamespace

import pytest
from harness.virtual import VirtualPool, expr

from kuntur.eventlog.event import EXECUTE, SUBMIT, SUSPENDED, TERMINATED
from kuntur.manager import lockstep, worker_links
from kuntur.manager.reading_line import ReadingLine
from kuntur.manager.worker_links import WorkerSession
from kuntur.pool import black_holes, reports
from kuntur.protocol import work
from kuntur.protocol.link import Peer
from kuntur.slots.claim import SlotSpec
from kuntur.slots.outcome import Outcome


class SilentLink:
    peer, is_open = Peer("worker", "worker", "127.0.0.1"), True

    def close(self):
        self.is_open = False


class Site:
    def __init__(self, monkeypatch, names, cpus, config="BLACK_HOLE_FAILURES = 0"):
        self.virtual, line, self.links = VirtualPool(config), ReadingLine(), {}
        monkeypatch.setattr(lockstep, "time", SimpleNamespace(time=lambda: self.virtual.now))
        monkeypatch.setattr(worker_links, "ticks", lambda: self.virtual.now)
        self.engine = SimpleNamespace(pool=self.virtual.core, fault="", wake=bool, lines={"worker": line})
        self.round, self.cpus = line.lockstep.gathering, cpus
        self.sessions = {name: self.join(name) for name in names}

    def join(self, name, attempts=(), instance="first"):
        session = WorkerSession(self.engine, self.links, SilentLink())
        ad, resources = {"Machine": name, "Requirements": True}, {"Cpus": self.cpus, "Memory": 4096, "Disk": 10**8}
        session.hear([work.WorkerHello(name, instance, [SlotSpec(1, ad, resources, True)], list(attempts))])
        return session

    def execute(self, start):
        self.sessions[start.worker].hear([work.Executing(start.attempt.id, self.virtual.now, "/scratch")])

    def end(self, start, kind="exited", exit_code=0):
        outcome = Outcome(kind, self.virtual.now, exit_code, reason="because", usage={"RemoteUserCpu": 1.0})
        self.sessions[start.worker].hear([work.Ended(start.attempt.id, outcome)])


def test_reports_wait_for_the_end_of_the_round_and_only_within_one(monkeypatch):
    site = Site(monkeypatch, "ab", 1)
    cluster = site.virtual.submit(2)
    first, second = site.virtual.starts()
    site.execute(first)
    with site.round():
        site.execute(second)
        assert [site.virtual.job(cluster, proc).status for proc in (0, 1)] == [2, 1]
    assert site.virtual.job(cluster, 1).status == 2


def test_a_workers_messages_keep_their_order(monkeypatch):
    site = Site(monkeypatch, "a", 2)
    site.virtual.submit(2)
    first, second = site.virtual.starts()
    with site.round():
        site.execute(first)
        site.end(first)
        site.execute(second)
        site.sessions["a"].hear([work.Paused(second.attempt.id, is_paused=True, at=site.virtual.now)])
        site.end(second)
    site.virtual.settle()
    story = [(event.code, event.proc) for event in site.virtual.events if event.code != SUBMIT]
    assert story == [(EXECUTE, 0), (TERMINATED, 0), (EXECUTE, 1), (SUSPENDED, 1), (TERMINATED, 1)]


def test_an_end_counts_once_if_its_worker_comes_back_in_the_same_round(monkeypatch):
    site = Site(monkeypatch, "a", 1)
    cluster = site.virtual.submit()
    (start,) = site.virtual.starts()
    with site.round():
        site.end(start)
        site.sessions["a"] = site.join("a", [start.attempt.id])
        site.end(start)
    assert not site.virtual.starts()
    assert site.virtual.codes(cluster) == [SUBMIT, EXECUTE, TERMINATED]


def test_an_end_counts_if_a_rival_takes_its_workers_name_in_the_same_round(monkeypatch):
    site = Site(monkeypatch, "a", 2)
    site.virtual.submit()
    (kept,) = site.virtual.starts()
    site.sessions["a"].end()
    site.sessions["a"] = site.join("a", instance="second")
    cluster = site.virtual.submit()
    (start,) = site.virtual.starts()
    with site.round():
        site.end(start)
        site.join("a", [kept.attempt.id])
    site.virtual.settle()
    assert site.virtual.codes(cluster) == [SUBMIT, EXECUTE, TERMINATED]


def test_few_reports_are_left_for_the_end_of_a_round_however_few_links_bring_them(monkeypatch):
    monkeypatch.setattr(lockstep, "_MOST_REPORTS", 4)
    site = Site(monkeypatch, "a", 9)
    site.virtual.submit(9)
    starts = site.virtual.starts()
    with site.round():
        for start in starts:
            site.end(start)
        assert len(site.virtual.core.dispatch.runs) == 1


def test_half_ended_attempts_do_not_hide_the_witnesses_against_a_machine(monkeypatch):
    monkeypatch.setattr(black_holes, "_WITNESSES", 2)
    site = Site(monkeypatch, "abcd", 1, config="")
    site.virtual.submit(4)
    *evicted, failing, _ = site.virtual.starts()
    with site.round():
        for start in evicted:
            site.end(start, "evicted")
        site.end(failing, exit_code=1)
    assert failing.attempt.id in site.virtual.core.dispatch.runs


def test_nothing_of_a_batch_is_taken_after_a_fault_in_it(monkeypatch):
    site = Site(monkeypatch, "a", 2)
    site.virtual.submit(2)
    first, second = (start.attempt for start in site.virtual.starts())
    monkeypatch.setattr(reports, "account_for", lambda *_: 1 / 0)
    now = site.virtual.now
    with site.round():
        site.sessions["a"].hear([work.Ended(first.id, Outcome("exited", now, 0)), work.Accepted(second.id, now)])
    assert not second.began_at


def test_a_fault_in_one_report_closes_its_link_and_stops_no_other(monkeypatch, caplog):
    site = Site(monkeypatch, "abc", 1)
    site.virtual.submit(3)
    starts = site.virtual.starts()
    monkeypatch.setattr(reports, "account_for", lambda queue, job, *_: 1 / (job.proc - 1))
    with site.round():
        for start in starts:
            site.end(start)
    site.virtual.settle()
    assert sorted(site.virtual.history()) == [(1, 0), (1, 2)]
    assert [site.links[start.worker].is_open for start in starts] == [True, False, True]
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_jobs_fare_as_if_their_reports_were_taken_one_by_one(monkeypatch, seed):
    def fates(most_reports):
        site, drawn = Site(monkeypatch, "abcdef", 2), random.Random(seed)
        virtual = site.virtual
        virtual.submit(JobUniverse=11, MinHosts=5, MaxHosts=5, ParallelShutdownPolicy="WAIT_FOR_ALL")
        virtual.submit(7, OnExitRemove=expr("ExitCode == 0"))
        starts = virtual.starts(5)
        assert len(starts) == 12
        drawn.shuffle(starts)
        monkeypatch.setattr(lockstep, "_MOST_REPORTS", most_reports)
        with site.round():
            for start in starts[:9]:
                site.execute(start)
        virtual.settle(5)
        with site.round():
            for start in starts:
                kinds = ["exited"] if start.nodes else ["exited", "exited", "evicted", "failed", "declined"]
                site.end(start, drawn.choice(kinds), 0 if start.nodes else drawn.choice([0, 1]))
        ads = {job.id: job.own() for each in virtual.core.queue.clusters.values() for job in each.jobs.values()}
        state = virtual.core.scheduler.state
        assert not (virtual.core.dispatch.runs or state.ledger.bookings)
        virtual.settle()
        logs = {(each.cluster, each.proc): virtual.codes(each.cluster, each.proc) for each in virtual.events}
        usage = list(virtual.database.rows("SELECT * FROM daily_usage"))
        # Which node of a parallel job is heard of first is chance anyway.
        assert (ads.pop("1.0")["JobStatus"], logs[1, 0][-1]) == (4, TERMINATED)
        logs[1, 0].sort()
        return ads, logs, usage

    assert fates(100) == fates(3) == fates(1)
