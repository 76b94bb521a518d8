"""The dashboard's pages with a long queue and many machines: python benchmarks/dashboard.py [JOBS [WORKERS]]

It needs root. The workers are pretend ones, with every core in use. The baseline is condor_q on the same queue.
"""

import asyncio
import logging
import resource
import sys
import time

import uvloop
from light_workers import CORES, Fleet, PretendWorker, reach, share_one_machine

from kuntur.classad import parse_ads
from kuntur.config import load_config
from kuntur.daemon.dialer import Dialer

# isort: split
from harness.dashboard import Visitor
from harness.pool import Pool, until

JOB = "executable = /bin/true\narguments = $(Process)\nshould_transfer_files = NO\n"


def median_seconds(action):
    action()
    times = []
    for _ in range(3):
        # As a page is asked for again. A survey that took over a ninth of this is then served as it was.
        time.sleep(1)
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return sorted(times)[1]


def report(pool, cluster):
    visitor = Visitor(pool).sign_in(pool.out("kuntur", "dashboard"))

    def fetch(path):
        response = visitor.fetch(path)
        if response.status != 200 or "being counted" in response.text:
            raise SystemExit(f"{path}: {response.text}")

    baseline = median_seconds(lambda: pool.run("condor_q"))
    print(f"{'condor_q':<44} {baseline:6.3f} s")
    views = ("pool", "machines", "jobs", "jobs?state=held", "jobs?q=ProcId<0", "holds", f"job?id={cluster}.0")
    for path in (*(f"/dashboard/view/{view}" for view in views), "/metrics"):
        seconds = median_seconds(lambda path=path: fetch(path))
        print(f"{path:<44} {seconds:6.3f} s = {seconds / baseline:5.2f} of that")


async def measure(pool, jobs, count, slot_ad):
    config, fleet = load_config(environ=pool.env), Fleet()
    share_one_machine()
    workers = [PretendWorker(fleet, f"node{number}", slot_ad) for number in range(count)]
    tasks = [asyncio.create_task(Dialer("worker", lambda: config, len).stay_connected(w.converse)) for w in workers]
    await reach(lambda: len(fleet.joined) == count, "the workers")
    await asyncio.to_thread(pool.submit, f"{JOB}request_cpus = {CORES}\nqueue {count}")
    await reach(lambda: fleet.starts >= count, "every core to fill")
    cluster = await asyncio.to_thread(pool.submit, f"{JOB}queue {jobs - jobs // 10}")
    await asyncio.to_thread(pool.submit, f"{JOB}hold = true\nqueue {jobs // 10}")
    await asyncio.to_thread(report, pool, cluster)
    for task in tasks:
        task.cancel()


def main():
    jobs, workers = [*map(int, sys.argv[1:]), *(1_000_000, 1000)[len(sys.argv) - 1 :]]
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    pool = Pool()
    try:
        (slot,) = parse_ads(pool.start().out("condor_status", "-long"))
        pool.stop()
        pool.launch("DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD")
        until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")
        (pool.root / "tokens.d").mkdir(exist_ok=True)
        pool.run("kuntur", "token", "worker", "--output", str(pool.root / "tokens.d/worker"), user="root")
        uvloop.run(measure(pool, jobs, workers, slot.to_wire()))
    finally:
        pool.close()


if __name__ == "__main__":
    main()
