"""With every feature at work and events in any order, the books balance and every job that can run does."""

import random
from collections import Counter

import pytest
from scheduler.bench import FITS, Bench

from kuntur.config import Config
from kuntur.job_terms import PARALLEL_UNIVERSE
from kuntur.scheduler import administration
from kuntur.scheduler.budget import Budget
from kuntur.scheduler.why.idle import why_idle
from kuntur.scheduler.why.machine import slots_named, why_empty

CONFIGS = (
    "PREEMPTION_REQUIREMENTS = true\nPRIORITY_HALFLIFE = 60",
    "RESERVATION_DELAY = 0",
    "GROUP_NAMES = g, g.h\nGROUP_QUOTA_g = 16\nGROUP_QUOTA_g.h = 3\nGROUP_ACCEPT_SURPLUS_g.h = true",
    "NEGOTIATOR_POST_JOB_RANK = random(3) - TotalCpuBusy",
    "NEGOTIATOR_USE_SLOT_WEIGHTS = false",
    "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true",
)
ODD_VALUES = ('"text"', "undefined", "error", "-1", 'real("INF")', 'real("NaN")', "{1}", "[a = 1]", 2**62, 0, 0.5)
ODD_NAMES = ("RequestCpus", "RequestMemory", "Rank", "Requirements", "ConcurrencyLimits", "AccountingGroup", "MinHosts")


class World:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.bench = Bench(self.config())
        self.idle, self.odd = set(), set()

    def config(self):
        return "\n".join(["SOLVER_LIMIT = 8", *self.chance.sample(CONFIGS, 3)])

    def join(self):
        chance = self.chance
        size = chance.choice([{"cpus": 4}, {"cpus": 8}, {"cpus": 1, "static": 4}])
        rank = chance.choice([0, 'TARGET.Owner == "cy"', "TARGET.JobUniverse == 11"])
        name = f"m{size['cpus']}-{chance.randrange(2)}"
        self.bench.machine(name, Rank=rank, MaxJobRetirementTime=chance.choice([0, 20]), **size)

    def leave(self):
        if names := list(self.bench.scheduler.machines):
            self.bench.scheduler.machine_left(self.chance.choice(names), self.bench.now)

    def reconfigure(self):
        self.bench.scheduler.reconfigure(Config.from_text(self.config()), self.bench.now)

    def forget_a_user(self):
        state = self.bench.scheduler.state
        if names := list(state.accountant.accounts):
            administration.change(state, self.chance.choice(names), "delete", 0, self.bench.now)
            self.bench.scheduler.priorities_changed()

    def submit(self):
        chance, count = self.chance, self.chance.randrange(1, 12)
        attributes = {"RequestCpus": chance.choice([1, 1, 1, 2, 4]), "JobPrio": chance.randrange(2)}
        for extra in ({"ConcurrencyLimits": '"solver"'}, {"AccountingGroup": '"g.h.someone"'}, {"NiceUser": True}):
            attributes |= extra if chance.random() < 0.15 else {}
        if chance.random() < 0.1:
            attributes |= {"Requirements": f"time() > 0 && {FITS}", "AllowedExecuteDuration": 30}
        if chance.random() < 0.25:
            attributes |= {"JobUniverse": PARALLEL_UNIVERSE, "MinHosts": chance.randrange(1, 4), "RequestCpus": 1}
            count = chance.randrange(1, 3)
        odd = {chance.choice(ODD_NAMES): chance.choice(ODD_VALUES)} if chance.random() < 0.2 else {}
        jobs = self.bench.submit(count, chance.choice(["ana", "bo", "cy"]), **attributes | odd)
        self.idle.update(jobs)
        self.odd.update(jobs if odd else ())

    def fellows(self, job):
        return list(job.cluster.jobs.values()) if job.cluster.universe == PARALLEL_UNIVERSE else [job]

    def any_idle(self):
        return self.chance.choice(sorted(self.idle, key=lambda job: job.id))

    def withdraw(self):
        for job in self.fellows(self.any_idle()) if self.idle else ():
            self.bench.scheduler.job_withdrawn(job)
            self.idle.remove(job)

    def end(self, match, requeue, declined=""):
        if match in self.bench.running:
            jobs = self.fellows(match.job)
            self.bench.end(
                *[each for each in self.bench.running if each.job in jobs], requeue=requeue, declined=declined
            )
            self.idle.update(jobs if requeue else ())

    def finish(self):
        for match in self.chance.sample(self.bench.running, min(3, len(self.bench.running))):
            fate = self.chance.random()
            self.end(match, requeue=fate < 0.2, declined="Not now." * (fate < 0.1))

    def obey(self):
        bench = self.bench
        for order in [*bench.preemptions, *bench.recalls]:
            self.end(order.match, requeue=True)
        bench.preemptions, bench.recalls = [], []

    def ask_why(self):
        state, now = self.bench.scheduler.state, self.bench.now
        if self.idle:
            list(why_idle(state, job := self.any_idle(), Budget(1), now))
            self.bench.scheduler.could_ever_run(job, now)
        for name in state.inventory.machines:
            list(why_empty(state, slots_named(state, name), Budget(1), now))
        administration.accounting_ads(state, True, now)

    def wait(self, seconds):
        started = self.bench.wait(seconds)
        nodes = Counter(match.job for match in started)
        for job, count in nodes.items():
            is_parallel = job.cluster.universe == PARALLEL_UNIVERSE
            assert count == (max(1, job.ad.integer("MinHosts", 1)) if is_parallel else 1)
            assert all(fellow in nodes for fellow in self.fellows(job))
            self.idle.remove(job)

    def check(self):
        state = self.bench.scheduler.state
        holders = [match for match in self.bench.running if match.booking.matches[0] is match]
        accounts = state.accountant.accounts.values()
        assert sum(account.usage for account in accounts) == sum(match.booking.weight for match in holders)
        assert state.accountant.groups.root.usage == sum(account.usage for account in accounts)
        assert sum(each.leaving for each in accounts) == sum(m.booking.weight for m in holders if m.booking.is_leaving)
        assert state.limits.in_use.get("solver", 0) <= 8
        for name, machine in state.inventory.machines.items():
            assert machine.cpu_busy == sum(m.claim.resources["Cpus"] for m in holders if m.machine == name)
            assert all(free >= 0 for slot in machine.slots.values() for free in slot.free.values())


@pytest.mark.parametrize("seed", range(40))
def test_the_books_balance_and_no_job_is_left_behind(seed):
    world = World(seed)
    events = [world.join, world.leave, world.reconfigure, world.forget_a_user, world.submit, world.withdraw]
    events += [world.finish, world.obey, world.ask_why]
    for event in world.chance.choices(events, [3, 0.5, 0.3, 0.3, 5, 1, 10, 4, 1], k=150):
        event()
        if world.chance.random() < 0.8:
            world.wait(world.chance.choice([0, 0.01, 0.01, 2, 30]))
            world.check()

    world.bench.machine("large", cpus=8)
    for _ in range(2000):
        world.wait(70)
        if not world.bench.running:
            break
        for match in list(world.bench.running):
            world.end(match, requeue=False)
    assert world.idle <= world.odd
    world.wait(2)
    assert not world.bench.scheduler.state.reservations.all()
