"""Many real jobs through a real pool, which must then be no larger than after the first of them. It needs root.

Usage: python benchmarks/soak.py [JOBS]

The jobs go in twenty rounds of several kinds, beside queries, holds and removals. The pool is sampled when each round
has ended. Caches fill at first, so the last quarter of the rounds is judged against the second.
"""

import os
import sys
import sysconfig
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

from harness.pool import USER_A, USER_B, Pool, until

ROUNDS = 20
ROLES = ("master", "manager", "access", "worker", "keeper")
GROWTH_ALLOWED = {"MB": 2.0, "fds": 2, "cgroups": 2, "processes": 1, "log MB": 1.0}
"""By the end of a column's heading. The allocator and the timing of a sample move each figure by about this much."""
KINDS = (
    (USER_A, 0.45, "executable = /bin/true\nshould_transfer_files = NO"),
    (USER_B, 0.25, "executable = /bin/true\nshould_transfer_files = YES\ntransfer_executable = false"),
    (
        USER_A,
        0.1,
        "executable = /bin/echo\narguments = $(Process)\noutput = out.$(Process)\nshould_transfer_files = YES",
    ),
    (USER_B, 0.1, "executable = /bin/false\nmax_retries = 1\nperiodic_remove = time() - QDate > 86400"),
    (USER_A, 0.08, "executable = /bin/true\nrequirements = TARGET.Odd$(Process) =?= undefined"),
    (USER_B, 0.02, "executable = /bin/true\nuniverse = local"),
)
QUERIES = (["condor_q", "-allusers"], ["condor_q", "-nobatch"], ["condor_status"], ["condor_history", "-limit", "5"])


def run_round(pool, jobs):
    """Returns how many jobs ran to their end."""
    counts = {
        pool.submit(f"{kind}\nlog = log.$(Cluster)\nqueue {count}", user=user): count
        for user, share, kind in KINDS
        if (count := round(share * jobs))
    }
    doomed = pool.submit(f"executable = /bin/sleep\narguments = 900\nlog = doomed\nqueue {1 + jobs // 100}")
    for argv in (*QUERIES, *([command, doomed] for command in ("condor_hold", "condor_release", "condor_rm"))):
        pool.run(*argv)
    deadline = time.monotonic() + 120 + jobs / 10
    while pool.lines("condor_q", "-allusers", "-limit", "1", "-af", "ProcId"):
        if time.monotonic() > deadline:
            raise SystemExit(f"The jobs did not all end:\n{pool.out('condor_q', '-allusers')}")
        time.sleep(0.5)
    for cluster, count in counts.items():
        log = pool.work / f"log.{cluster}"
        until(lambda log=log, count=count: log.read_bytes().count(b"Job terminated.") == count, f"the events of {log}")
        log.unlink()
    return sum(counts.values())


def sample(pool):
    figures = Counter()
    for pid in pool.processes():
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            command = " ".join(process.cmdline())
            role = next((role for role in ROLES if f"kuntur.{role}" in command), "master")
            memory = process.memory_info()
            figures[f"{role} MB"] += (memory.rss - memory.shared) / 2**20
            figures[f"{role} fds"] += process.num_fds()
            figures["processes"] += 1
    figures["cgroups"] = sum(f"/{pool.root.name}/" in folder for folder, _, _ in os.walk("/sys/fs/cgroup"))
    figures["write-ahead log MB"] = next(pool.root.rglob("queue.sqlite-wal")).stat().st_size / 2**20
    return figures


def growth(samples):
    """A sentence for each column that grew."""
    quarter, grown = len(samples) // 4, []
    for column in samples[0]:
        early, late = ([each[column] for each in part] for part in (samples[quarter : 2 * quarter], samples[-quarter:]))
        allowed = max((ending for ending in GROWTH_ALLOWED if column.endswith(ending)), key=len)
        if min(late) > max(early) + GROWTH_ALLOWED[allowed]:
            grown.append(f"{column} grew from {max(early):.1f} to {min(late):.1f}")
    return grown


def main():
    jobs, pool, samples, done = int(sys.argv[1]) if sys.argv[1:] else 500_000, Pool(), [], 0
    try:
        pool.start(f"BASE_CGROUP = {pool.root.name}")
        began = time.monotonic()
        for _ in range(ROUNDS):
            done += run_round(pool, jobs // ROUNDS)
            samples.append(sample(pool))
            columns = sorted(samples[0], key=lambda column: (column.split()[-1], column))
            if len(samples) == 1:
                print("    jobs  seconds", *columns, sep="  ")
            cells = (f"{round(samples[-1][column], 1):{len(column)}}" for column in columns)
            print(f"{done:8} {time.monotonic() - began:8.0f}", *cells, sep="  ", flush=True)
    finally:
        pool.close()
    if grown := growth(samples):
        raise SystemExit("\n".join(grown))
    print("Nothing grew.")


if __name__ == "__main__":
    main()
