"""Empty jobs through four slots on Kuntur, xargs, HyperQueue and Slurm, in interleaved rounds. Needs root.

Usage: python benchmarks/peers.py [ROUNDS]

It needs `pip install hyperqueue`, and the Slurm that scripts/install-test-programs installs. Both peers listen on every
interface, so each runs in a network namespace that reaches nothing else.
"""

import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from importlib.util import find_spec
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.namespaces import Network
from harness.pool import Pool, until
from harness.slurm import Slurm
from measure import TRUE_JOB, run_to_end, timed

JOBS, SLOTS = 1000, 4
SLURM_JOBS = 100
"""Slurm gets fewer, to keep a round short. Every result is in time for each job."""

HYPERQUEUE = f"""
import time
from hyperqueue import Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

with LocalCluster(worker_config=WorkerConfig(cores={SLOTS})) as cluster:
    client = cluster.client()
    for size in (1, {JOBS}):
        began, job = time.perf_counter(), Job()
        for _ in range(size):
            job.program(["/bin/true"], stdout=None, stderr=None)
        client.wait_for_jobs([client.submit(job)])
    print(time.perf_counter() - began)
"""


def xargs():
    return timed(lambda: subprocess.run(f"seq {JOBS} | xargs -P{SLOTS} -n1 /bin/true", shell=True, check=True)) / JOBS


def kuntur(stack, transfer):
    pool, logs = stack.enter_context(closing(Pool())).start(f"NUM_CPUS = {SLOTS}"), map(str, count())

    def run():
        log = next(logs)
        return run_to_end(pool, f"{TRUE_JOB.format(log=log)}{transfer}\nqueue {JOBS}", log) / JOBS

    return run


def hyperqueue(network):
    machine = network.machine("localhost")
    argv = "env", f"TMPDIR={machine.work}", sys.executable, "-c", HYPERQUEUE
    return lambda: float(machine.out(*argv).split()[-1]) / JOBS


def slurm(network):
    machine = Slurm(
        network, cpus=SLOTS, config="MinJobAge=2\nProctrackType=proctrack/pgid\nSlurmctldDebug=error\nSlurmdDebug=error"
    ).machine

    def run():
        began = time.perf_counter()
        machine.run("sbatch", f"--array=1-{SLURM_JOBS}", "--output=/dev/null", "--wrap=/bin/true")
        until(lambda: not machine.out("squeue", "-h"), "Slurm's jobs", 900)
        return (time.perf_counter() - began) / SLURM_JOBS

    return run


def main():
    if not find_spec("hyperqueue"):
        raise SystemExit(f"HyperQueue is missing. Run: {sys.executable} -m pip install hyperqueue")
    with ExitStack() as stack:
        network = stack.enter_context(Network())
        runners = {
            "xargs": xargs,
            "Kuntur": kuntur(stack, "should_transfer_files = NO"),
            "Kuntur, sandboxed": kuntur(stack, "should_transfer_files = YES\ntransfer_executable = false"),
            "HyperQueue": hyperqueue(network),
            "Slurm": slurm(network),
        }
        rounds = [
            {name: run() for name, run in runners.items()} for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5)
        ]
    print(f"{'':<20}{'jobs/s':>8}  times as long as xargs: median (least to most); rounds: {len(rounds)}")
    for name in runners:
        ratios = [each[name] / each["xargs"] for each in rounds]
        rate = 1 / statistics.median(each[name] for each in rounds)
        print(f"{name:<20}{rate:>8.0f}  {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
