"""One real manager, and thousands of pretend workers on the real protocol over loopback. No job is a process.

Usage: python benchmarks/light_workers.py [WORKERS [SECONDS]]

It fills every core, and ends jobs at random as fast as the manager replaces them. Once half have been replaced, it
measures that for SECONDS, three times, and in between under 20 clients that loop on condor_q's requests, and under 20
that list every job. Then it ends a tenth of the jobs at once, and at last kills the manager. The manager has one core,
and all the rest share the others. The workers all dial from one address, as from behind a NAT.
"""

import asyncio
import functools
import gc
import json
import logging
import os
import random
import resource
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

from harness.pool import USER_A, Pool, until

from kuntur.classad import parse_ads
from kuntur.config import load_config
from kuntur.daemon.dialer import Dialer
from kuntur.protocol import work
from kuntur.scheduler.standby import SHORT_SECONDS
from kuntur.security import tls
from kuntur.slots.claim import SlotSpec
from kuntur.slots.outcome import Outcome

CORES = 64
OPEN_ENDS = 1000
"""How many ended jobs may be waiting for their replacements: 0.3% of the cores of 5,000 workers."""
MOST_STARTS_A_SECOND = 7500
"""The queue has jobs for two rounds at this rate, and is topped up after them."""
JOB = "executable = /bin/true\narguments = $(Process)\nshould_transfer_files = NO\nlog = jobs.log\n"
USAGE = {"RemoteUserCpu": 1.0, "RemoteSysCpu": 0.1, "ResidentSetSize": 9000, "ImageSize": 9000, "DiskUsage": 10}
MANAGER_CORE, *OTHER_CORES = os.sched_getaffinity(0)
# A client rests for as long as condor_q takes to start, which on its own machine costs the manager nothing.
CLIENTS = """
import json, sys, threading, time
from kuntur.cli.output.job_batches import BATCH_ATTRIBUTES
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.protocol.jobs import DescribeQueue, QueryJobs, Selection

class Timed(Session):
    def call(self, request):
        began = time.monotonic()
        reply = super().call(request)
        waits.append(time.monotonic() - began)
        return reply

def loop():
    while time.monotonic() < end:
        time.sleep(0.07)
        session, mine = Timed(connect(config)), Selection(mine=True)
        session.call(DescribeQueue())
        listing = session.ads(QueryJobs(mine, ["ProcId", "JobStatus", "RemoteHost"]))
        for _ in listing if sys.argv[2] == "listing" else session.groups(mine, BATCH_ATTRIBUTES):
            if time.monotonic() > end:
                break
        else:
            whole.append(1)

config, waits, whole, end = load_config(), [], [], time.monotonic() + float(sys.argv[1])
threads = [threading.Thread(target=loop) for _ in range(20)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(json.dumps({"commands": len(whole), "replies": len(waits), "slowest_reply_s": max(waits)}))
"""


class Fleet:
    def __init__(self):
        self.running = []
        self.starts = 0
        self.joined = set()

    def end_down_to(self, count):
        """Not jobs so young that others would be sent to wait behind them, which a pretend worker cannot do."""
        running, began_before = self.running, time.monotonic() - 2 * SHORT_SECONDS
        for _ in range(len(running) - count):
            place = random.randrange(len(running))
            if running[place][2] < began_before:
                running[place], running[-1] = running[-1], running[place]
                worker, attempt, _ = running.pop()
                worker.report(work.Ended(attempt, Outcome("exited", time.time(), 0, usage=USAGE)))


class PretendWorker:
    def __init__(self, fleet, name, slot_ad):
        self.fleet, self.name, self.link = fleet, name, None
        ad = slot_ad | {"Name": f"slot1@{name}", "Machine": name}
        self.slots = [SlotSpec(1, ad, {"Cpus": CORES, "Memory": CORES * 4096, "Disk": 10**10}, is_partitionable=True)]
        self.attempts = {}

    async def converse(self, link):
        self.link = link
        link.send(work.WorkerHello(self.name, self.name, self.slots, list(self.attempts)))
        for report in self.attempts.values():
            link.send(report)
        renewing = asyncio.create_task(self.renew())
        try:
            await link.serve(self.hear)
        finally:
            renewing.cancel()
            self.fleet.joined.discard(self)

    async def renew(self):
        while True:
            self.link.send(work.Renew(time.monotonic()))
            await asyncio.sleep(random.uniform(50, 60))

    def hear(self, messages):
        for message in messages:
            if isinstance(message, work.Start):
                self.report(work.Executing(message.attempt, time.time(), "/scratch"))
                self.fleet.running.append((self, message.attempt, time.monotonic()))
                self.fleet.starts += 1
            elif isinstance(message, work.Stored):
                for attempt in message.attempts:
                    self.attempts.pop(attempt, None)
            elif isinstance(message, work.Renewed):
                self.fleet.joined.add(self)

    def report(self, report):
        self.attempts[report.attempt] = report
        self.link.send(report)


class ManagerProcess:
    """The pool's manager, kept on one core from the moment that it is found."""

    def __init__(self, pool, predecessor=None):
        def find():
            children = psutil.Process(pool.master.pid).children()
            living = [each for each in children if each != predecessor and each.status() != psutil.STATUS_ZOMBIE]
            return next((each for each in living if "kuntur.manager" in each.cmdline()), None)

        self.process = until(find, "the manager")
        for thread in self.process.threads():
            os.sched_setaffinity(thread.id, [MANAGER_CORE])

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def peak_megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def say(stage, **figures):
    rounded = {name: round(value, 2) for name, value in figures.items()}
    print(json.dumps({"measure": f"light_workers: {stage}"} | rounded), flush=True)


async def reach(condition, what):
    began = time.monotonic()
    while not condition():
        if time.monotonic() > began + 900:
            raise SystemExit(f"Gave up waiting for {what}.")
        await asyncio.sleep(0.05)
    return time.monotonic() - began


async def churn(fleet, manager, total, seconds):
    began, starts, cpu, stolen = time.monotonic(), fleet.starts, manager.cpu_seconds(), stolen_seconds()
    while (elapsed := time.monotonic() - began) < seconds:
        fleet.end_down_to(max(total - OPEN_ENDS, total // 2))
        await asyncio.sleep(0.01)
    starts, cpu, stolen = fleet.starts - starts, manager.cpu_seconds() - cpu, stolen_seconds() - stolen
    return {
        "starts_per_s": starts / elapsed,
        "manager_us_each": cpu / starts * 1e6,
        "stolen_percent": 100 * stolen / elapsed,
    }


def stolen_seconds():
    """For how long a virtual machine's host has given the manager's core to others."""
    return psutil.cpu_times(percpu=True)[MANAGER_CORE].steal


def share_one_process():
    """Real workers each have a process for their side of TLS. These share one, and so they share its contexts."""
    trusting, serving = tls.client_context(), tls.server_context()
    tls.client_context, tls.server_context = lambda: trusting, lambda: serving
    tls.trust_pool = functools.cache(tls.trust_pool)
    gc.disable()


async def measure(pool, slot_ad, count=5000, seconds=20):
    config, fleet, total, manager = load_config(environ=pool.env), Fleet(), count * CORES, ManagerProcess(pool)
    share_one_process()
    workers = [PretendWorker(fleet, f"node{number}", slot_ad) for number in range(count)]
    tasks = [asyncio.create_task(Dialer("worker", lambda: config, len).stay_connected(w.converse)) for w in workers]
    waited = await reach(lambda: len(fleet.joined) == count, "the workers")
    say("join", workers=count, seconds=waited, manager_cpu_s=manager.cpu_seconds(), peak_mb=manager.peak_megabytes())

    waiting, began = 2 * seconds * MOST_STARTS_A_SECOND, time.monotonic()
    await asyncio.to_thread(pool.submit, f"{JOB}queue {(submitted := total + waiting)}")
    await reach(lambda: fleet.starts >= total, "every core to fill")
    say("fill", running=total, waiting=waiting, seconds=time.monotonic() - began, peak_mb=manager.peak_megabytes())

    async def refill():
        return await reach(lambda: len(fleet.running) >= total, "every core to fill again")

    async def top_up():
        nonlocal submitted
        await refill()
        await asyncio.to_thread(pool.submit, f"{JOB}queue {fleet.starts + waiting - submitted}")
        submitted = fleet.starts + waiting

    async def alone():
        say("alone", **(figures := await churn(fleet, manager, total, seconds)))
        await top_up()
        return figures["starts_per_s"]

    async def clients(kind):
        argv = sys.executable, "-c", CLIENTS, str(seconds), kind
        return json.loads(await asyncio.to_thread(pool.out, *argv, user=USER_A))

    async def storm():
        await asyncio.sleep(2 * SHORT_SECONDS)
        fleet.end_down_to(total - total // 10)
        return {"ended": total - len(fleet.running), "seconds": await refill()}

    await asyncio.sleep(3)
    # Until then the store puts off deleting the rows of ended jobs, which would flatter it.
    while fleet.starts < 1.5 * total:
        say("warming up", **await churn(fleet, manager, total, seconds))
        if submitted - fleet.starts < waiting / 2 or fleet.starts >= 1.5 * total:
            await top_up()
    before = await alone()
    for kind in ("condor_q", "listing"):
        loaded, replies = await asyncio.gather(churn(fleet, manager, total, seconds), clients(kind))
        # The machine's speed drifts, so the comparison is with the rounds on both sides.
        after = await alone()
        fall, before = 100 * (1 - 2 * loaded["starts_per_s"] / (before + after)), after
        say(f"20 clients on {kind}", **loaded, fall_percent=fall, **replies)
    figures, replies = await asyncio.gather(storm(), clients("condor_q"))
    say("a tenth end at once", **figures, **replies)
    await asyncio.sleep(2)
    if (unlogged := fleet.starts - total - (pool.work / "jobs.log").read_bytes().count(b"Job terminated.")) != 0:
        raise SystemExit(f"The event log is {unlogged} jobs behind.")

    peak, starts, began = manager.peak_megabytes(), fleet.starts, time.monotonic()
    manager.process.send_signal(signal.SIGKILL)
    await reach(lambda: not fleet.joined, "the links to close")
    manager = await asyncio.to_thread(ManagerProcess, pool, manager.process)
    await reach(lambda: len(fleet.joined) == count, "the workers to come back")
    figures = {"seconds": time.monotonic() - began, "manager_cpu_s": manager.cpu_seconds()}
    kept = int(await asyncio.to_thread(running_jobs, pool))
    say("restart", **figures, running=kept, peak_mb_before=peak, peak_mb=manager.peak_megabytes())
    if kept != total or fleet.starts != starts:
        raise SystemExit("Jobs were lost in the restart.")
    for task in tasks:
        task.cancel()


def running_jobs(pool):
    def answer():
        return pool.run("condor_status", "-schedd", "-af", "TotalRunningJobs", check=False).stdout

    return until(answer, "the access point to come back")


def main():
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, OTHER_CORES or [MANAGER_CORE])
    pool = Pool()
    try:
        # A real worker's ad, so that the manager carries as much for each pretend one.
        (slot,) = parse_ads(pool.start().out("condor_status", "-long"))
        pool.stop()
        pool.launch("DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n")
        until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")
        (pool.root / "tokens.d").mkdir(exist_ok=True)
        pool.run("kuntur", "token", "worker", "--output", str(pool.root / "tokens.d/worker"), user="root")
        uvloop.run(measure(pool, slot.to_wire(), *map(int, sys.argv[1:])))
    except subprocess.TimeoutExpired as error:
        raise SystemExit(str(error)) from None
    finally:
        pool.close()


if __name__ == "__main__":
    main()
