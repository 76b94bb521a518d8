"""What file transfer costs on a personal pool: python benchmarks/transfer.py [jobs|file|folder] [COUNT]

jobs     CPU time for each job of the access point and the worker, with their helpers, beside a job with no transfer
file     one file of COUNT MB (5,000) into a sandbox and back, beside cp
folder   COUNT files (50,000) into a sandbox and back, beside cp
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROLES = ("kuntur.access", "kuntur.access.helper", "kuntur.worker", "kuntur.transfer.sandbox")


class Pool:
    def __init__(self, home):
        self.home = Path(home)
        self.env = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"], "HOME": home}
        self.master = psutil.Popen(["condor_master", "-f"], env=self.env, stderr=subprocess.DEVNULL)

    def run(self, *argv, check=True):
        return subprocess.run(argv, env=self.env, cwd=self.home, check=check, capture_output=True, text=True).stdout

    def jobs(self, commands, count=1):
        """Seconds until they have all ended."""
        (self.home / "log").unlink(missing_ok=True)
        (self.home / "job.sub").write_text(
            f"log = log\nrequest_memory = 1\nrequest_disk = 1\n{commands}\nqueue {count}"
        )
        start = time.perf_counter()
        self.run("condor_submit", "job.sub")
        self.run("condor_wait", "-wait", "1800", "log")
        return time.perf_counter() - start

    def measure(self, read):
        """`read` of each process that takes part in a transfer, summed by its role."""
        totals = dict.fromkeys(ROLES, 0)
        for process in self.master.children(recursive=True):
            with suppress(psutil.Error):
                command = process.cmdline()
                for role in set(ROLES) & set(command) if "--local" not in command else ():
                    totals[role] += read(process)
        return totals

    @contextmanager
    def peak_memory(self):
        peaks, done = [], threading.Event()

        def sample():
            while not done.wait(0.2):
                peaks.append(sum(self.measure(lambda process: process.memory_full_info().pss).values()))

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield peaks
        finally:
            done.set()
            sampler.join()


def script(pool, text):
    (pool.home / "job.sh").write_text(f"#!/bin/sh\n{text}\n")
    (pool.home / "job.sh").chmod(0o755)
    return "executable = job.sh\nshould_transfer_files = YES\n"


def jobs(pool, count=1000):
    kinds = {
        "no transfer": "executable = /bin/true\nshould_transfer_files = NO",
        "empty sandbox": "executable = /bin/true\nshould_transfer_files = YES\ntransfer_executable = false",
        "script and stdout": script(pool, "echo hello") + "output = out.$(Process)",
    }
    print(f"{'CPU ms a job':<18}", *(f"{role.removeprefix('kuntur.'):>17}" for role in ROLES), "   to the first")
    totals = []
    for kind, commands in kinds.items():
        pool.jobs(commands, 10)
        before = pool.measure(lambda process: sum(process.cpu_times()[:2]))
        pool.jobs(commands, count)
        after = pool.measure(lambda process: sum(process.cpu_times()[:2]))
        costs = [1000 * (after[role] - before[role]) / count for role in ROLES]
        totals.append(sum(costs))
        print(f"{kind:<18}", *(f"{cost:17.2f}" for cost in costs), f"{totals[-1] / totals[0]:15.2f}")


def file(pool, megabytes=5000):
    block = os.urandom(10**6)
    with open(pool.home / "in", "wb") as big:
        for _ in range(megabytes):
            big.write(block)
    there_and_back(pool, f"a file of {megabytes} MB")


def folder(pool, count=50_000):
    for number in range(count):
        path = pool.home / f"in/{number // 1000}/{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(1000))
    there_and_back(pool, f"{count} files of 1 KB")


def there_and_back(pool, what):
    start = time.perf_counter()
    pool.run("sh", "-c", "cp -r in copy && sync -f copy")
    copying = time.perf_counter() - start
    pool.run("rm", "-r", "copy")
    with pool.peak_memory() as peaks:
        seconds = pool.jobs(script(pool, "mv in back") + "transfer_input_files = in\ntransfer_output_files = back")
    pool.run("diff", "-r", "in", "back")
    print(f"{what}, there and back: {seconds:.1f} s = {seconds / copying / 2:.1f} times two synced copies")
    print(f"peak memory (PSS) of the access point, the worker and their helpers together: {max(peaks) / 1e6:.0f} MB")


def main():
    benchmarks = {"jobs": jobs, "file": file, "folder": folder}
    for name in sys.argv[1:2] or benchmarks:
        with tempfile.TemporaryDirectory() as home:
            pool = Pool(home)
            try:
                while not pool.run("condor_status", check=False):
                    if pool.master.poll() is not None:
                        raise SystemExit("The pool did not start.")
                    time.sleep(0.1)
                benchmarks[name](pool, *map(int, sys.argv[2:]))
            finally:
                pool.master.terminate()
                pool.master.wait()


if __name__ == "__main__":
    main()
