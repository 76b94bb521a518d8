"""The manager's core and its real store under a virtual clock, with the test playing the workers."""

import itertools

import msgspec

from kuntur.classad import parse, to_wire
from kuntur.config import Config
from kuntur.pool.core import Pool
from kuntur.pool.dispatch import Worker
from kuntur.pool.orders import StartOrder
from kuntur.queue.job import decode_ad
from kuntur.queue.outbox import LogEvents
from kuntur.queue.selection import Selector
from kuntur.slots.claim import SlotSpec
from kuntur.slots.outcome import Outcome
from kuntur.store.hints import Hints
from kuntur.store.leadership import Leadership
from kuntur.store.reader import ALL_SERIALS, Reader
from kuntur.store.sqlite import Sqlite
from kuntur.store.writer import Writer

ACCESS_POINT, ALICE = "ap.example.org", "alice@example.org"
JOB = {
    "Cmd": "/bin/true",
    "Iwd": "/home/alice",
    "UserLog": "log",
    "JobUniverse": 5,
    "RequestCpus": 1,
    "RequestMemory": 128,
    "RequestDisk": 1024,
    "Requirements": True,
    "JobLeaseDuration": 100,
}


def expr(text):
    return to_wire(parse(text))


class VirtualPool:
    def __init__(self, config="", database=None):
        self.config = Config.from_text(f"UID_DOMAIN = example.org\n{config}")
        self.database = database or Sqlite(":memory:")
        self.database.migrate()
        self.leadership = Leadership(self.database)
        assert self.leadership.claim()
        self.writer = Writer(self.database, self.leadership.fence)
        self.now = 1_800_000_000.0
        self.events = []
        self.orders = []
        self._tickets = map(str, itertools.count())
        self.restart()
        self.core.access_point_joined(ACCESS_POINT, "127.0.0.1:1", self.config.to_wire(), False)
        self.settle()

    def restart(self):
        """Lose all that is not committed, as a crash does."""
        self.core = Pool(self.config, self.writer.load(), self.now, self.now, lambda: next(self._tickets))

    def settle(self, seconds=0):
        """Let time pass, and do all the work that falls due. Returns the orders given meanwhile."""
        end, orders = self.now + seconds, []
        for _ in range(100_000):
            self.core.settle(self.now, self.now)
            changes, given = self.core.take_effects()
            self.writer.commit(changes)
            msgspec.msgpack.encode([given, changes.parcels])  # It fails for what no link could carry.
            orders += given
            self.events += [e for parcel in changes.parcels if isinstance(parcel, LogEvents) for e in parcel.events]
            wait = self.core.seconds_to_wake(self.now, self.now)
            if self.now + wait > end:
                self.now = end
                self.orders += orders
                return orders
            self.now += wait and wait + 0.001
        raise AssertionError("the core never comes to rest")

    def starts(self, seconds=0):
        return [order for order in self.settle(seconds) if isinstance(order, StartOrder)]

    def join(self, name="w", cpus=1, attempts=(), instance="first", access_point="", **attributes):
        ad = {"Name": f"slot1@{name}", "Machine": name, "Start": True, "Requirements": expr("Start"), **attributes}
        slots = [SlotSpec(1, ad, {"Cpus": cpus, "Memory": 4096 * cpus, "Disk": 10**8}, is_partitionable=True)]
        worker = Worker(name, instance, "127.0.0.1", access_point)
        self.core.worker_joined(worker, [] if access_point else slots, list(attempts), self.now, self.now)

    def stage(self, procs, owner=ALICE, **attributes):
        admission, rules = self.core.admission, self.core.access_points[ACCESS_POINT].rules
        cluster = admission.reserve(owner, ACCESS_POINT, self.now)
        admission.begin(cluster, JOB | attributes, rules, "<host>", self.now)
        admission.add(cluster, 0, procs, rules, self.now).is_complete = True
        return cluster

    def submit(self, count=1, owner=ALICE, procs=None, **attributes):
        """Returns the cluster's id."""
        cluster = self.stage(procs or [{} for _ in range(count)], owner, **attributes)
        self.core.queue_clusters([cluster], self.now)
        return cluster

    def job(self, cluster, proc=0):
        return self.core.queue.find(cluster, proc)

    def execute(self, start):
        self.core.reports.executing(start.worker, start.attempt.id, self.now, "/scratch", self.now)

    def end(self, start, kind="exited", **outcome):
        outcome = ({"exit_code": 0} if kind == "exited" else {}) | outcome
        self.core.reports.ended(start.worker, start.attempt.id, Outcome(kind, self.now, **outcome), self.now)

    def run_one(self, **attributes):
        """Submit a job and see it executing on a worker of its own. Returns its cluster and its order."""
        self.join()
        cluster = self.submit(**attributes)
        (start,) = self.starts()
        self.execute(start)
        self.settle()
        return cluster, start

    def codes(self, cluster, proc=0):
        return [e.code for e in self.events if e.cluster == cluster and e.proc <= proc < e.proc + e.count]

    def history(self):
        """Each job that has left the queue, by (cluster, proc)."""
        page = Reader(self.database).history(Selector(), Hints(), ALL_SERIALS, True, 10**6)
        return {(c, p): decode_ad(page.clusters[c].ad) | decode_ad(own) for _, c, p, own in page.rows}
