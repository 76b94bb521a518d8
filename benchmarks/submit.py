"""What submission costs before the pool is involved. Run: python benchmarks/submit.py

Many jobs: CPU time to build each job's differences, against a loop that only formats the same two strings.
One job: a whole `condor_submit -dry-run`, against a bare Python start.
"""

import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from itertools import count
from pathlib import Path

from kuntur.config import Config
from kuntur.submit import Context, Description

JOBS = 100_000
STARTS = 20
JOB = "executable = /bin/echo\narguments = $(Process)\noutput = out.$(Process)\n"


def build(jobs):
    context = Context(Config.from_text("", "SUBMIT"), "ada", "/tmp", {}, time.time(), count(1).__next__)
    plans = Description.from_text(f"{JOB}queue {jobs}").clusters(context)
    assert sum(1 for plan in plans for _ in plan.procs) == jobs


def only_format(jobs):
    assert sum(1 for _ in ({"Args": f"{number}", "Out": f"out.{number}"} for number in range(jobs))) == jobs


def cpu_seconds(work):
    def once():
        start = time.process_time()
        work(JOBS)
        return time.process_time() - start

    return min(once() for _ in range(3))


def peak_kilobytes(jobs):
    tracemalloc.start()
    build(jobs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak // 1024


def command_seconds(*argv):
    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, env={"CONDOR_CONFIG": "/dev/null"})
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return sorted(once() for _ in range(STARTS))[STARTS // 2]


def main():
    built, formatted = cpu_seconds(build), cpu_seconds(only_format)
    print(f"{JOBS:,} jobs: {built:.2f} s of CPU, {built / formatted:.0f} times the bare loop")
    print(f"peak memory: {peak_kilobytes(1000)} KB for 1,000 jobs, {peak_kilobytes(JOBS)} KB for {JOBS:,}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.sub").write_text(f"{JOB}queue\n")
        command = Path(sys.executable).with_name("condor_submit")
        one = command_seconds(command, "-dry-run", "/dev/null", f"{folder}/job.sub")
    print(f"one job: {one * 1000:.0f} ms, {one / command_seconds(sys.executable, '-c', ''):.1f} bare Python starts")


if __name__ == "__main__":
    main()
