"""Users, workers and crashes in a drawn order. The test keeps each worker's own list of attempts, as a keeper does."""

import random
from collections import Counter

import pytest
from harness.virtual import ACCESS_POINT, VirtualPool, expr

from kuntur.eventlog.event import ABORTED, SUBMIT, TERMINATED
from kuntur.job_terms import HELD
from kuntur.pool.orders import ForgetOrder, HangUpOrder, StartOrder
from kuntur.slots.outcome import Outcome

KINDS = [
    {},
    {"JobUniverse": 12},
    {"JobUniverse": 11, "MinHosts": 1, "MaxHosts": 1},
    {"JobMaterializeLimit": 1},
    {"LeaveJobInQueue": expr("time() - EnteredCurrentStatus < 5")},
    {"PeriodicRelease": True, "OnExitRemove": expr("NumJobCompletions > 1")},
    {"Args": "$$(Machine)", "ConcurrencyLimits": "licence"},
]
WORKERS = {"a": "", "b": "", "local": ACCESS_POINT}


class World:
    def __init__(self, seed):
        self.drawn = random.Random(seed)
        self.pool = VirtualPool("LICENCE_LIMIT = 1\nBLACK_HOLE_FAILURES = 2\nBLACK_HOLE_CLOSED_SECONDS = 20")
        self.held = {name: {} for name in WORKERS}
        """By worker and attempt: its order, and its outcome once it is over."""
        self.submitted = set()

    def settle(self, seconds=0):
        for order in self.pool.settle(seconds):
            if order.worker not in self.pool.core.dispatch.workers:
                continue
            held = self.held[order.worker]
            if isinstance(order, StartOrder):
                id = order.attempt.cluster, order.attempt.proc
                live = [each for worker in self.held.values() for each, outcome in worker.values() if not outcome]
                assert id not in [(each.attempt.cluster, each.attempt.proc) for each in live]
                held[order.attempt.id] = order, None
            elif isinstance(order, ForgetOrder):
                held.pop(order.attempt, None)
            assert not isinstance(order, HangUpOrder)

    def submit(self):
        self.settle()
        count = self.drawn.randint(1, 3)
        cluster = self.pool.submit(count, JobLeaseDuration=10**6, **self.drawn.choice(KINDS))
        self.submitted |= {(cluster, proc) for proc in range(count)}
        self.settle()

    def jobs(self):
        return [job for cluster in self.pool.core.queue.clusters.values() for job in cluster.jobs.values()]

    def steer(self):
        if jobs := self.jobs():
            job, actions, now = self.drawn.choice(jobs), self.pool.core.actions, self.pool.now
            self.drawn.choice(
                [
                    lambda: actions.hold(job, "why not", 1, 0, now),
                    lambda: actions.release(job, "go on", now),
                    lambda: actions.remove(job, "enough", now),
                    lambda: actions.force_remove(job, now),
                    lambda: actions.vacate(job, "vacate", "move", 1004),
                    lambda: actions.edit(job, {"JobPrio": self.drawn.randint(0, 3)}, "alice", now),
                ]
            )()

    def join(self, name=None):
        name = name or self.drawn.choice(list(WORKERS))
        self.pool.join(name, 2, self.held[name], access_point=WORKERS[name])
        for id in self.held[name]:
            self.report(name, id)

    def leave(self):
        self.pool.core.worker_left(self.drawn.choice(list(WORKERS)), self.pool.now)

    def report(self, name, id):
        if (outcome := self.held[name][id][1]) and name in self.pool.core.dispatch.workers:
            self.pool.core.reports.ended(name, id, outcome, self.pool.now)

    def end(self, name, id, kind, exit_code=0):
        self.held[name][id] = self.held[name][id][0], Outcome(kind, self.pool.now, exit_code, reason="because")
        self.report(name, id)

    def live(self):
        return [(name, id) for name, held in self.held.items() for id, (_, outcome) in held.items() if not outcome]

    def work(self):
        if live := self.live():
            name, id = self.drawn.choice(live)
            kind = self.drawn.choice(["executing"] * 4 + ["exited"] * 3 + ["evicted", "failed", "declined", "lost"])
            if kind != "executing":
                self.end(name, id, kind, self.drawn.choice([0, 0, 1]))
            elif name in self.pool.core.dispatch.workers:
                self.pool.execute(self.held[name][id][0])

    def wait(self):
        self.settle(self.drawn.choice([0, 0, 1, 15]))

    def drain(self):
        for name in WORKERS:
            self.join(name)
        for _ in range(200):
            for job in self.jobs():
                if job.status == HELD:
                    self.pool.core.actions.release(job, "go on", self.pool.now)
            for name, id in self.live():
                self.end(name, id, "exited")
            self.settle(5)
            if not self.jobs():
                return


@pytest.mark.parametrize("seed", range(40))
def test_every_job_ends_once_and_nothing_is_left_behind(seed):
    world = World(seed)
    steps = (
        [world.submit, world.leave, world.pool.restart] + [world.join, world.steer] * 3 + [world.work, world.wait] * 6
    )
    for _ in range(300):
        world.drawn.choice(steps)()
    world.drain()
    pool = world.pool
    assert set(pool.history()) == world.submitted
    assert not pool.core.queue.clusters
    for id in world.submitted:
        codes = Counter(pool.codes(*id))
        assert (codes[SUBMIT], codes[TERMINATED] + codes[ABORTED]) == (1, 1), id
    ledger = pool.core.scheduler.state.ledger
    assert not (pool.core.dispatch.runs or ledger.bookings or any(ledger.running.values()))
    assert not any(map(any, pool.core.queue.counts.values()))
