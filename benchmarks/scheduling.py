"""The CPU time of the scheduler's core for one match, beside that of setting one job against every slot."""

import random
import time

from kuntur.classad import matches
from kuntur.config import Config
from kuntur.job_terms import IDLE
from kuntur.queue.job import Cluster, Job, encode_ad
from kuntur.scheduler import Match, Scheduler
from kuntur.simulator.workload import job_ad, machine

REQUIREMENTS = '(TARGET.Arch == "X86_64") && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus)'
ROUNDS = 2000
POOLS = ((50, 4, 1), (5000, 4, 4), (500, 8, 200))
"""Machines, the cores of each, and users."""


def jobs_of(user: int, count: int) -> list[Job]:
    ad = job_ad(1, 1024) | {"Requirements": (REQUIREMENTS,)}
    cluster = Cluster(user + 1, f"user{user}@example.org", "ap", encode_ad(ad))
    return [Job(cluster, proc, IDLE, 0, b"{}", is_pristine=True) for proc in range(count)]


def settle(scheduler: Scheduler, now: float) -> list[Match]:
    started = []
    while (wake := scheduler.next_wake) is not None and wake <= now:
        started += [decision for decision in scheduler.decide(now) if isinstance(decision, Match)]
    return started


def measure(machines: int, cores: int, users: int) -> tuple[float, float, float]:
    """Microseconds for a match in an empty pool, for an end and a match in a full one, and for a plain scan."""
    chance, now = random.Random(1), 1e9
    scheduler = Scheduler(Config.from_text("STANDBY_JOBS = 0"), {}, now)
    for name in (f"m{number}" for number in range(machines)):
        scheduler.machine_joined(name, machine(name, cores, 4096 * cores, False, {"KFlops": chance.random()}), now)
    job, began = jobs_of(0, 1)[0].ad, time.process_time()
    for _ in range(20):
        for each in scheduler.machines.values():
            assert matches(job, each.slots[1].ad, now) and each.slots[1].propose(job, now)
    scan = (time.process_time() - began) / 20

    for user in range(users):
        scheduler.jobs_idle(jobs_of(user, 2 * (machines * cores + ROUNDS) // users), now)
    began = time.process_time()
    running = settle(scheduler, now)
    filling = (time.process_time() - began) / len(running)

    began = time.process_time()
    for _ in range(ROUNDS):
        now += 0.001
        place = chance.randrange(len(running))
        scheduler.ended(running[place], now)
        (running[place],) = settle(scheduler, now)
    return filling * 1e6, (time.process_time() - began) / ROUNDS * 1e6, scan * 1e6


if __name__ == "__main__":
    print("machines  users  filling, us  end and match, us  plain scan, us  scan / filling")
    for machines, cores, users in POOLS:
        filling, busy, scan = measure(machines, cores, users)
        print(f"{machines:8} {users:6} {filling:12.0f} {busy:18.0f} {scan:15.0f} {scan / filling:15.1f}")
