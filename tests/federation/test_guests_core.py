"""Two managers' cores under a virtual clock, with the test as the link between them and as their workers."""

import random

import pytest
from harness.virtual import ACCESS_POINT, ALICE, VirtualPool, expr

from kuntur.classad import parse
from kuntur.job_terms import IDLE
from kuntur.pool.dispatch import Worker
from kuntur.pool.guests.homes import AskRenewal, GuestNews, TakeGuest
from kuntur.pool.orders import ForgetOrder, OfferOrder, RetractOrder, StartOrder, StopOrder
from kuntur.pool.outposts import OFFERS_A_KIND, Outlet
from kuntur.queue.attributes import Rejected
from kuntur.queue.job import Away, encode_ad
from kuntur.slots.outcome import Outcome

OUTPOST = "far"


def open_outpost(pool, constraint="true", patience=0.0, attempts=()):
    outpost = Worker(OUTPOST, "instance", "", ACCESS_POINT, is_outpost=True)
    pool.core.worker_joined(outpost, [], list(attempts), pool.now, pool.now)
    pool.core.outposts.want(OUTPOST, ACCESS_POINT, [Outlet("out", parse(constraint), patience)])


def offers(orders):
    return [(order.cluster, order.proc) for order in orders if isinstance(order, OfferOrder)]


def take(pool, cluster, proc=0, serial=0, is_leased=False):
    if job := pool.core.outposts.on_offer(OUTPOST, cluster, proc, serial):
        pool.core.send_away(job, OUTPOST, "there", Away(is_leased), {}, None, pool.now, pool.now)


def test_only_the_first_jobs_of_each_kind_are_on_offer_and_the_next_follow():
    pool = VirtualPool()
    stuck, other = pool.submit(5000, RequestMemory=10**6), pool.submit(2)
    open_outpost(pool)
    assert sorted(offers(pool.settle())) == [*((stuck, n) for n in range(OFFERS_A_KIND)), (other, 0), (other, 1)]
    take(pool, stuck)
    assert offers(pool.settle()) == [(stuck, OFFERS_A_KIND)]


def test_a_job_is_offered_after_the_outlets_patience_and_retracted_when_it_starts_at_home():
    pool = VirtualPool()
    open_outpost(pool, "ProcId == 1", patience=5)
    cluster = pool.submit(2)
    assert offers(pool.settle(4)) == []
    assert offers(pool.settle(2)) == [(cluster, 1)]
    pool.join(cpus=2)
    assert RetractOrder(OUTPOST, cluster, 1) in pool.settle()
    take(pool, cluster, 1)
    assert pool.starts() == []


def test_a_constraint_that_reads_the_clock_is_tried_again():
    pool = VirtualPool()
    open_outpost(pool, "time() - QDate > 60")
    cluster = pool.submit()
    assert offers(pool.settle(55)) == []
    assert offers(pool.settle(20)) == [(cluster, 0)]


def test_an_edited_job_is_not_taken_for_its_old_offer():
    pool = VirtualPool()
    open_outpost(pool)
    cluster = pool.submit()
    (old,) = pool.settle()
    pool.core.actions.edit(pool.job(cluster), {"RequestMemory": 9000}, "alice", pool.now)
    retraction, new = pool.settle()
    assert (retraction, new.own["RequestMemory"]) == (RetractOrder(OUTPOST, cluster, 0), 9000)
    take(pool, cluster, serial=old.serial)
    assert pool.starts() == []


def test_a_concurrency_limit_counts_the_jobs_that_are_away_with_those_at_home():
    pool = VirtualPool("SOLVER_LIMIT = 2")
    open_outpost(pool)
    cluster, free = pool.submit(5, ConcurrencyLimits="solver"), pool.submit()
    assert sorted(offers(pool.settle())) == [(cluster, 0), (cluster, 1), (free, 0)]
    take(pool, free)
    pool.settle()
    pool.join(cpus=1)
    assert offers(pool.settle()) == []
    take(pool, cluster, 1)
    (away,) = pool.starts(5)
    pool.restart()
    pool.join(cpus=8, attempts=[id for id, run in pool.core.dispatch.runs.items() if run.match])
    open_outpost(pool, attempts=[id for id, run in pool.core.dispatch.runs.items() if not run.match])
    assert pool.settle(5) == []
    pool.core.reports.ended(OUTPOST, away.attempt.id, Outcome("exited", pool.now, exit_code=0), pool.now)
    assert [(start.worker, start.attempt.proc) for start in pool.starts()] == [("w", 2)]


def test_a_job_whose_limit_ran_out_while_it_was_on_offer_is_retracted_until_there_is_room():
    pool = VirtualPool("SOLVER_LIMIT = 1")
    open_outpost(pool)
    first, second = (pool.submit(ConcurrencyLimits="solver", RequestMemory=size) for size in (1, 2))
    assert len(offers(pool.settle())) == 2
    take(pool, first)
    (away,) = pool.starts()
    take(pool, second)
    assert pool.settle(5) == [RetractOrder(OUTPOST, second, 0)]
    pool.core.reports.ended(OUTPOST, away.attempt.id, Outcome("exited", pool.now, exit_code=0), pool.now)
    assert offers(pool.settle(2)) == [(second, 0)]


def test_an_attempt_with_no_lease_counts_until_its_outpost_says_otherwise():
    pool = VirtualPool()
    open_outpost(pool)
    cluster = pool.submit()
    pool.settle()
    take(pool, cluster)
    (start,) = pool.starts()
    pool.core.reports.placed(OUTPOST, start.attempt.id, {"GridJobId": "7", "GridResource": "batch slurm"}, pool.now)
    pool.settle()
    pool.restart()
    pool.join()
    assert pool.starts(10**7) == []
    assert (pool.job(cluster).status, pool.codes(cluster)) == (IDLE, [0, 27])
    open_outpost(pool)
    assert [order.worker for order in pool.starts()] == ["w"]


@pytest.mark.parametrize(
    ("owner", "attributes", "reason"),
    [
        ("alice@elsewhere.org", {}, "vouches only for"),
        (ALICE, {"JobUniverse": 12}, "Only jobs of the vanilla"),
        (ALICE, {"Rank": ("1 +",)}, "not an expression"),
    ],
)
def test_a_host_turns_away_what_it_would_refuse_a_user(owner, attributes, reason):
    host = VirtualPool()
    home = host.core.guests.home_joined("home", "ap", "example.org", "", host.now)
    with pytest.raises(Rejected, match=reason):
        host.core.guests.lobby.admit(home, owner, encode_ad({"JobUniverse": 5}), attributes)


def test_a_guest_cannot_say_who_it_is_or_ask_for_its_owners_account():
    host = VirtualPool()
    home = host.core.guests.home_joined("home", "ap", "example.org", "", host.now)
    forged = {"user": "root@example.org", "RUNASOWNER": True, "flockedfrom": expr("undefined")}
    ad = host.core.guests.lobby.admit(home, ALICE, encode_ad({"JobUniverse": 5}), forged)
    seen = {name.lower(): value for name, value in ad.items()}
    assert (seen["user"], seen["runasowner"], seen["flockedfrom"]) == (ALICE, False, "ap")


@pytest.mark.parametrize(
    ("allowed", "claimed", "charged"),
    [
        ("", "physics.alice", "alice"),
        ("", "fresh", "alice"),
        ("", "nice-user.alice", "nice-user.alice"),
        ("visitors", "Visitors.cms.alice", "Visitors.cms.alice"),
        ("visitors", "visitors2.alice", "alice"),
        ("visitors", expr('time() > 0 ? "physics.alice" : "visitors.alice"'), "alice"),
        ("*", "physics.alice", "physics.alice"),
    ],
)
def test_a_guest_claims_only_the_accounting_groups_that_its_host_allows(allowed, claimed, charged):
    host = VirtualPool(f"FLOCK_ACCOUNTING_GROUPS = {allowed}")
    guests = host.core.guests
    home = guests.home_joined("home", "ap", "example.org", "", host.now)
    ad = guests.lobby.admit(home, ALICE, encode_ad({"JobUniverse": 5}), {"accountinggroup": claimed})
    guests.lobby.offer(home, (1, 0), 1, guests.lobby.job_of(home, ALICE, ad, host.now), host.now)
    host.settle()
    assert [ad.string("Name") for ad in host.core.scheduler.submitter_ads(host.now)] == [f"{charged}@example.org"]


class Pair:
    """A home with one slot and a host with three. A process is live until it ends or its keeper's deadline comes."""

    def __init__(self):
        self.home, self.host = VirtualPool(), VirtualPool()
        self.to_host, self.to_home, self.is_linked = [], [], False
        self.processes = {}
        """By pool and attempt: the job, the start order and the deadline."""
        self.join(self.home)
        self.join(self.host)

    def join(self, pool):
        pool.join(cpus=1 if pool is self.home else 3, attempts=[id for at, id in self.processes if at is pool])

    def link(self):
        guests = self.host.core.guests
        home = guests.home_joined("home", "ap", "example.org", "", self.host.now)
        open_outpost(self.home, attempts=guests.stays.of_home[home])
        self.is_linked = True

    def cut(self):
        self.host.core.guests.home_left("home", self.host.now)
        self.home.core.worker_left(OUTPOST, self.home.now)
        self.to_host, self.to_home, self.is_linked = [], [], False

    def crash(self, pool):
        self.cut()
        pool.restart()
        self.join(pool)

    def step(self, rng, seconds):
        for pool in (self.home, self.host):
            for order in pool.settle(seconds):
                if order.worker != OUTPOST:
                    self._obey(pool, order)
                elif self.is_linked:
                    self.to_host.append(order)
        self.to_home += self.host.core.guests.take_words().get("home", [])
        self._keep(rng)
        for line, deliver in ((self.to_host, self._hear_at_host), (self.to_home, self._hear_at_home)):
            for _ in range(min(len(line), rng.choice([0, 1, 100, 100]))):
                deliver(line.pop(0))

    def _obey(self, pool, order):
        if isinstance(order, StartOrder):
            job = (order.origin and self.host.core.guests.stays[order.attempt.id].record.ad) or order.own
            self.processes[pool, order.attempt.id] = [job["ProcId"], order, 0.0]
        elif isinstance(order, StopOrder) and (pool, order.attempt) in self.processes:
            self._end(pool, order.attempt, "evicted")

    def _keep(self, rng):
        now, worker = self.home.now, self.host.core.dispatch.workers["w"]
        spent = self.host.core.guests.stays.renew(worker, now)
        self.home.core.dispatch.leases.renew(("w", "first"), now)
        for (pool, id), process in list(self.processes.items()):
            if 0 < process[2] <= now:
                self._end(pool, id, "lost")
                continue
            process[2] = max(process[2], now + process[1].attempt.lease - spent.get(id, 0))
            if process[2] > now and rng.random() < 0.03:
                self._end(pool, id, "exited")
        live = [job for job, _, deadline in self.processes.values() if deadline > now]
        assert len(live) == len(set(live)), "a job runs twice"

    def _end(self, pool, id, kind):
        _, start, _ = self.processes.pop((pool, id))
        if pool is self.home:
            pool.end(start, kind)
        elif stay := pool.core.guests.stays.live(pool.core.dispatch.workers["w"], id):
            pool.core.guests.stays.ended(stay, Outcome(kind, pool.now, exit_code=0), pool.now)

    def _hear_at_host(self, order):
        guests, now = self.host.core.guests, self.host.now
        home, lobby = guests.homes["home"], guests.lobby
        here = guests.stays.of_home[home]
        match order:
            case OfferOrder(_, cluster, proc, owner, _, shared, own, serial):
                job = lobby.job_of(home, owner, lobby.admit(home, owner, shared, own), now)
                lobby.offer(home, (cluster, proc), serial, job, now)
            case RetractOrder(_, cluster, proc):
                lobby.retract(home, (cluster, proc), now)
            case StartOrder(_, attempt, shared, own):
                guests.start(home, attempt.id, shared, own, attempt.lease, attempt.ticket, "", now, now)
            case StopOrder(_, attempt, mode, reason, code) if attempt in here:
                guests.stays.stop(here[attempt], mode, reason, code)
            case ForgetOrder(_, attempt) if attempt in here:
                guests.stays.forget(here[attempt])
            case AskRenewal(asked_at):
                home.renewed_at = asked_at

    def _hear_at_home(self, word):
        core, now = self.home.core, self.home.now
        match word:
            case AskRenewal():
                core.dispatch.leases.renew((OUTPOST, "instance"), now)
                self.to_host.append(word)
            case TakeGuest(cluster, proc, serial):
                take(self.home, cluster, proc, serial, is_leased=True)
            case GuestNews(attempt) if word.outcome:
                core.reports.ended(OUTPOST, attempt, word.outcome, now)


@pytest.mark.parametrize("seed", range(8))
def test_under_crashes_and_partitions_no_job_runs_twice_or_is_lost_and_the_host_keeps_nothing(seed):
    rng, pair = random.Random(seed), Pair()
    cluster = pair.home.submit(40, JobLeaseDuration=20)
    for step in range(5000):
        luck = rng.random() if step < 600 else 0.03
        if luck < 0.01:
            pair.crash(rng.choice([pair.home, pair.host]))
        elif luck < 0.025:
            pair.cut()
        elif luck < 0.06 and not pair.is_linked:
            pair.link()
        pair.step(rng, 1)
        if step > 600 and not (pair.home.core.queue.clusters or pair.host.core.guests.stays):
            break
    assert all(pair.home.codes(cluster, proc).count(5) == 1 for proc in range(40))
    assert {ad["LastRemoteHost"] for ad in pair.home.history().values()} >= {"there"}
    pair.host.settle()
    pair.crash(pair.host)
    assert not pair.host.core.guests.stays
    assert not pair.host.core.scheduler.state.ledger.bookings
