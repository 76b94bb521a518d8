"""Empty jobs through four slots on Kuntur, xargs, HyperQueue and Slurm, in interleaved rounds. Needs root.

Usage: python benchmarks/peers.py [ROUNDS]

It needs `pip install hyperqueue`, and Debian's slurmctld, slurmd, slurm-client and munge. Both peers listen on every
interface, so each runs in a network namespace that reaches nothing else.
"""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness.namespaces import Network
from harness.pool import Pool, until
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

# The settings after the blank line follow Slurm's guide to high-throughput computing.
SLURM_CONF = """
ClusterName=peers
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName=localhost CPUs={slots}
PartitionName=all Nodes=localhost Default=YES

AccountingStorageType=accounting_storage/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/none
TaskPlugin=task/none
PriorityType=priority/basic
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MinJobAge=2
SlurmctldDebug=error
SlurmdDebug=error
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
    return lambda: float(machine.out(sys.executable, "-c", HYPERQUEUE).split()[-1]) / JOBS


def slurm(stack, network):
    machine = network.machine("localhost")
    root = machine.root
    machine.env["SLURM_CONF"] = str(machine.write("slurm.conf", SLURM_CONF.format(root=root, slots=SLOTS), "root"))
    (root / "munge.key").touch(0o600)
    (root / "munge.key").write_bytes(os.urandom(128))
    munge = [
        f"--{name}={root}/munge.{name.partition('-')[0]}" for name in ("socket", "key-file", "pid-file", "seed-file")
    ]
    for command in (["munged", "--foreground", "--force", *munge], ["slurmctld", "-D"], ["slurmd", "-D"]):
        daemon = stack.enter_context(machine.spawn(*command))
        stack.callback(daemon.terminate)
        until((root / "munge.socket").exists, "munge")
    until(lambda: machine.run("sinfo", "-h", "-o%t", check=False).stdout == "idle\n", "Slurm's node")

    def run():
        began = time.perf_counter()
        machine.run("sbatch", f"--array=1-{SLURM_JOBS}", "--output=/dev/null", "--wrap=/bin/true")
        until(lambda: not machine.out("squeue", "-h"), "Slurm's jobs", 900)
        return (time.perf_counter() - began) / SLURM_JOBS

    return run


def main():
    with ExitStack() as stack:
        network = stack.enter_context(Network())
        runners = {
            "xargs": xargs,
            "Kuntur": kuntur(stack, "should_transfer_files = NO"),
            "Kuntur, sandboxed": kuntur(stack, "should_transfer_files = YES\ntransfer_executable = false"),
            "HyperQueue": hyperqueue(network),
            "Slurm": slurm(stack, network),
        }
        rounds = [
            {name: run() for name, run in runners.items()} for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5)
        ]
    print(f"{'':<20}{'jobs/s':>8}  times as long as xargs: median (least to most)")
    for name in runners:
        ratios = [each[name] / each["xargs"] for each in rounds]
        rate = 1 / statistics.median(each[name] for each in rounds)
        print(f"{name:<20}{rate:>8.0f}  {statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
