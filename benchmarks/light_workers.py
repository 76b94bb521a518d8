"""One real manager, and thousands of pretend workers on the real protocol over loopback. No job is a process.

Usage: python benchmarks/light_workers.py [WORKERS]

It fills every core, ends jobs as fast as the manager replaces them, does so again under 20 clients that loop on
condor_q's requests, and then kills the manager.
"""

import asyncio
import functools
import logging
import os
import random
import resource
import signal
import subprocess
import sys
import sysconfig
import time
from collections import deque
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
from kuntur.security import tls
from kuntur.slots.claim import SlotSpec
from kuntur.slots.outcome import Outcome

CORES = 64
CHURN_SECONDS = 15
DIALS = 200
OPEN_ENDS = 1000
"""How many ended jobs may be waiting for their replacements."""
USAGE = {"RemoteUserCpu": 1.0, "RemoteSysCpu": 0.1, "ResidentSetSize": 9000, "ImageSize": 9000, "DiskUsage": 10}
CLIENTS = """
import sys, threading, time
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import load_config
from kuntur.protocol.jobs import DescribeQueue, Selection

class Timed(Session):
    def call(self, request):
        began = time.monotonic()
        reply = super().call(request)
        waits.append(time.monotonic() - began)
        return reply

def loop():
    session = Timed(connect(config))
    while time.monotonic() < end:
        session.call(DescribeQueue())
        for _ in session.groups(Selection(mine=True), ["Owner", "JobBatchName"]):
            if time.monotonic() > end:
                break

config, waits, end = load_config(), [], time.monotonic() + float(sys.argv[1])
threads = [threading.Thread(target=loop) for _ in range(20)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(f"{len(waits)} replies, the slowest after {max(waits):.2f} s")
"""


class Fleet:
    def __init__(self):
        self.running = deque()
        self.starts = 0
        self.joined = set()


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
                self.fleet.running.append((self, message.attempt))
                self.fleet.starts += 1
            elif isinstance(message, work.Stored):
                for attempt in message.attempts:
                    self.attempts.pop(attempt, None)
            elif isinstance(message, work.Renewed):
                self.fleet.joined.add(self)

    def report(self, report):
        self.attempts[report.attempt] = report
        self.link.send(report)


async def reach(condition, what):
    began = time.monotonic()
    while not condition():
        if time.monotonic() > began + 900:
            raise SystemExit(f"Gave up waiting for {what}.")
        await asyncio.sleep(0.05)
    return time.monotonic() - began


async def churn(fleet, manager, total):
    began, starts, cpu = time.monotonic(), fleet.starts, sum(manager.cpu_times()[:2])
    while time.monotonic() < began + CHURN_SECONDS:
        while fleet.running and len(fleet.running) > total - OPEN_ENDS:
            worker, attempt = fleet.running.popleft()
            worker.report(work.Ended(attempt, Outcome("exited", time.time(), 0, usage=USAGE)))
        await asyncio.sleep(0.01)
    starts, cpu = fleet.starts - starts, sum(manager.cpu_times()[:2]) - cpu
    return (
        f"{starts / (time.monotonic() - began):.0f} starts and ends a second, {cpu / starts * 1e6:.0f} us of CPU each"
    )


def manager_of(pool):
    return next(child for child in psutil.Process(pool.master.pid).children() if "kuntur.manager" in child.cmdline())


def share_one_machine():
    """Real workers each have a core for their side of TLS. These share one, so they share contexts and take turns."""
    trusting, serving, turns, dial = tls.client_context(), tls.server_context(), asyncio.Semaphore(DIALS), Dialer.open
    tls.client_context, tls.server_context = lambda: trusting, lambda: serving
    tls.trust_pool = functools.cache(tls.trust_pool)

    async def dial_in_turn(*arguments):
        async with turns:
            return await dial(*arguments)

    Dialer.open = dial_in_turn


async def measure(pool, count, slot_ad):
    config, fleet, total = load_config(environ=pool.env), Fleet(), count * CORES
    share_one_machine()
    workers = [PretendWorker(fleet, f"node{number}", slot_ad) for number in range(count)]
    tasks = [asyncio.create_task(Dialer("worker", lambda: config, len).stay_connected(w.converse)) for w in workers]
    print(f"{count} workers joined in {await reach(lambda: len(fleet.joined) == count, 'the workers'):.0f} s")

    description = f"executable = /bin/true\narguments = $(Process)\nshould_transfer_files = NO\nqueue {total + 200_000}"
    await asyncio.to_thread(pool.submit, description)
    seconds, manager = await reach(lambda: fleet.starts >= total, "every core to fill"), manager_of(pool)
    print(f"{total} jobs running after {seconds:.0f} s; the manager has {manager.memory_info().rss >> 20} MB")
    await asyncio.sleep(3)
    print(f"alone: {await churn(fleet, manager, total)}")
    clients = asyncio.to_thread(pool.out, sys.executable, "-c", CLIENTS, str(CHURN_SECONDS), user=USER_A)
    print("with 20 clients: {}; {}".format(*await asyncio.gather(churn(fleet, manager, total), clients)))

    manager.send_signal(signal.SIGKILL)
    seconds = await reach(lambda: not fleet.joined, "the links to close")
    seconds += await reach(lambda: len(fleet.joined) == count, "the workers to come back")
    megabytes = manager_of(pool).memory_info().rss >> 20
    print(f"all had come back {seconds:.0f} s after a SIGKILL; the manager has {megabytes} MB")
    for task in tasks:
        task.cancel()


def main():
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    pool = Pool()
    try:
        # A real worker's ad, so that the manager carries as much for each pretend one.
        (slot,) = parse_ads(pool.start().out("condor_status", "-long"))
        pool.stop()
        pool.launch("DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n")
        until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")
        (pool.root / "tokens.d").mkdir(exist_ok=True)
        pool.run("kuntur", "token", "worker", "--output", str(pool.root / "tokens.d/worker"), user="root")
        uvloop.run(measure(pool, int(sys.argv[1]) if sys.argv[1:] else 5000, slot.to_wire()))
    except subprocess.TimeoutExpired as error:
        raise SystemExit(str(error)) from None
    finally:
        pool.close()


if __name__ == "__main__":
    main()
