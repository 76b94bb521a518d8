"""The CPU that each daemon spends on an empty job, beside xargs spawning the same program. It needs root.

Usage: python benchmarks/spawn.py [JOBS] [SUBMIT COMMAND...]
"""

import json
import os
import resource
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

from harness.pool import Pool


def xargs_seconds(jobs: int) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(f"seq {jobs} | xargs -P4 -n1 /bin/true", shell=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def cpu_seconds(pool: Pool) -> dict[str, float]:
    """`jobs` is the keeper's children: each from its fork to its exit."""
    spent = dict.fromkeys(("manager", "access", "worker", "keeper", "jobs"), 0.0)
    for process in map(psutil.Process, pool.processes()):
        command, times = " ".join(process.cmdline()), process.cpu_times()
        role = next((role for role in spent if f"kuntur.{role}" in command), None)
        if role:
            spent[role] += times.user + times.system
        if role == "keeper":
            spent["jobs"] += times.children_user + times.children_system
    return spent


def main() -> None:
    jobs, commands = int(sys.argv[1]) if sys.argv[1:] else 2000, "\n".join(sys.argv[2:])
    floor, pool = xargs_seconds(jobs), Pool()
    try:
        before, began = cpu_seconds(pool.start()), time.perf_counter()
        pool.submit(f"executable = /bin/true\nlog = log\nshould_transfer_files = NO\n{commands}\nqueue {jobs}")
        while pool.read("log").count("Job terminated.") < jobs:
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        spent = {role: after - before[role] for role, after in cpu_seconds(pool).items()}
    finally:
        pool.close()
    figures = {f"{role}_ms": 1000 * seconds / jobs for role, seconds in (spent | {"xargs": floor}).items()}
    figures["machine_side_times_xargs"] = (spent["worker"] + spent["keeper"] + spent["jobs"]) / floor
    print(json.dumps({name: round(figure, 2) for name, figure in (figures | {"wall_s": seconds}).items()}))


if __name__ == "__main__":
    main()
