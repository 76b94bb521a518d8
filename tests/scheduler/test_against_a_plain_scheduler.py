"""Shapes, classes, indexes and marks are only caches: without them, the decisions are the same."""

import random

import pytest
from scheduler.bench import FITS, Bench, slot_specs, wire

from kuntur.classad import matches, parse
from kuntur.scheduler import waiting
from kuntur.slots.machine import Machine

CLAUSES = (
    *("true", "true", "TARGET.Speed >= Wants", "Wants * 2 < TARGET.Speed", "TARGET.SlotID == Wants"),
    *('TARGET.Site == "East"', 'TARGET.Site =?= "west"', "TARGET.Site isnt undefined", "Bonus > 2", "Speed <= 3"),
)
RANKS = ("0", "TARGET.Speed", "-TARGET.Memory", "TARGET.SlotID == Wants", "Bonus")
STARTS = ("true", "true", "TARGET.Wants < Speed + 2", 'Owner != "cy"', "Speed > 1 && TARGET.RequestCpus < 3")
SITE_RANKS = ("0", "TotalCpuBusy", "-TotalCpuBusy", "My.Rank", "Cpus * (RequestCpus > 1)", "SlotID % 3")
FACTORS = {"ana": 1000, "bo": 1700, "cy": 2900}
LIMIT, CEILING = 3, 9


class Plain:
    """Every job against every slot, for every match."""

    def __init__(self, pre, post):
        self.pre, self.post = parse(pre), parse(post)
        self.machines, self.idle, self.running = {}, [], {}

    def usage(self, user):
        return sum(claim.resources["Cpus"] for job, (_, claim) in self.running.items() if self.user(job) == user)

    def user(self, job):
        return job.cluster.owner.partition("@")[0]

    def settle(self):
        started = []
        while found := self.next_match():
            job, name, claim = found
            self.machines[name].occupy(claim, job.ad, 0)
            self.idle.remove(job)
            self.running[job] = name, claim
            started.append((job.id, name, claim))
        return started

    def next_match(self):
        for user in sorted(FACTORS, key=lambda user: ((self.usage(user) + 0.5) * FACTORS[user], FACTORS[user])):
            own = [job for job in self.idle if self.user(job) == user]
            for job in sorted(own, key=lambda job: (-job.priority, job.cluster.id, job.proc)):
                if offers := list(self.offers(job, user)):
                    return job, *min(offers, key=lambda offer: offer[0])[1:]
        return None

    def offers(self, job, user):
        ad = job.ad
        if "ConcurrencyLimits" in ad and sum("ConcurrencyLimits" in each.ad for each in self.running) >= LIMIT:
            return
        for name, machine in self.machines.items():
            for slot in machine.slots.values():
                claim = slot.propose(ad, 0)
                if not claim or not matches(ad, slot.ad, 0):
                    continue
                if user == "ana" and self.usage(user) + claim.resources["Cpus"] > CEILING:
                    continue
                ranks = self.pre.evaluate(slot.ad, ad), ad.evaluate("Rank", slot.ad), self.post.evaluate(slot.ad, ad)
                order = [-rank if isinstance(rank, int | float) else 0 for rank in ranks]
                yield (*order, slot.free["Cpus"], slot.free["Memory"], name, slot.spec.id), name, claim


def join(chance, bench, plain):
    name = f"m{chance.randrange(16)}"
    if name in plain.machines:
        change = wire({"Speed": chance.randrange(6), "Site": chance.choice(['"east"', '"west"', "undefined"])})
        slot = chance.randrange(2)
        bench.scheduler.machine_changed(name, slot, change, bench.now)
        plain.machines[name].set_attributes(slot, change)
        return
    size = {"static": chance.randrange(1, 9), "cpus": 1} if chance.random() < 0.5 else {"cpus": chance.randrange(2, 9)}
    policy = {"Start": chance.choice(STARTS), "Bonus": chance.choice(["Speed", "TARGET.Wants + SlotID", 3])}
    specs = slot_specs(name, memory=chance.choice([1024, 4096]), Speed=chance.randrange(6), **size, **policy)
    bench.scheduler.machine_joined(name, specs, bench.now)
    plain.machines[name] = Machine(name, specs, 0)


def submit(chance, bench, plain):
    shared = {"Requirements": f"{chance.choice(CLAUSES)} && {FITS}", "Rank": chance.choice(RANKS)}
    shared |= {"RequestCpus": chance.choice([1, 1, 1, 2, 4]), "JobPrio": chance.randrange(2), "Wants": 2}
    if chance.random() < 0.2:
        shared["ConcurrencyLimits"] = '"solver"'
    varied = lambda proc: {"Wants": chance.randrange(5), "RequestMemory": chance.choice([128, 900])}  # noqa: E731
    plain.idle += bench.submit(
        chance.randrange(1, 7), chance.choice([*FACTORS]), chance.choice([None, varied]), **shared
    )


def finish(chance, bench, plain):
    for match in chance.sample(bench.running, min(len(bench.running), chance.randrange(1, 6))):
        requeue = chance.random() < 0.3
        bench.end(match, requeue=requeue)
        name, claim = plain.running.pop(match.job)
        plain.machines[name].release(claim, 0)
        plain.idle += [match.job] * requeue


def withdraw(chance, bench, plain):
    if plain.idle:
        bench.scheduler.job_withdrawn(plain.idle.pop(chance.randrange(len(plain.idle))))


@pytest.mark.parametrize("lanes_apart", [0, 1, waiting._LANES_APART])
@pytest.mark.parametrize("seed", range(30))
def test_the_cached_scheduler_decides_as_a_plain_one_does(seed, lanes_apart, monkeypatch):
    monkeypatch.setattr(waiting, "_LANES_APART", lanes_apart)
    chance = random.Random(seed)
    pre, post = chance.choice(SITE_RANKS), chance.choice(SITE_RANKS)
    bench = Bench(f"""
        NEGOTIATOR_PRE_JOB_RANK = {pre}
        NEGOTIATOR_POST_JOB_RANK = {post}
        SOLVER_LIMIT = {LIMIT}
        STANDBY_JOBS = 0
        RESERVATION_DELAY = -1
    """)
    plain, accountant = Plain(pre, post), bench.scheduler.state.accountant
    for user, factor in FACTORS.items():
        accountant.named(f"{user}@x", bench.now).record.factor = factor
    accountant.accounts["ana@x"].record.ceiling = CEILING
    accountant.refresh_factors()
    started = 0
    for event in [join] * chance.randrange(12) + chance.choices([join, submit, finish, withdraw], [2, 4, 4, 1], k=70):
        event(chance, bench, plain)
        decided = [(match.job.id, match.machine, match.claim) for match in bench.settle()]
        assert decided == plain.settle()
        started += len(decided)
    assert started > 10
