"""How long condor_q takes on a personal pool, in bare Python starts: python benchmarks/listing.py [JOBS]"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path


def best_of(runs, argv, env):
    """The least time by the clock, and the least CPU time of the command itself."""
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{' '.join(argv)} failed")
        samples.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime))
    return tuple(map(min, zip(*samples, strict=True)))


def report(what, runs, argv, env):
    bare_clock, bare_cpu = best_of(15, [sys.executable, "-c", "pass"], env)
    clock, cpu = best_of(runs, argv, env)
    print(f"{what:<40} {clock:6.3f} s = {clock / bare_clock:5.1f} starts; CPU {cpu:6.3f} s = {cpu / bare_cpu:5.1f}")


def main():
    jobs = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as home:
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        env = {"PATH": path, "HOME": home, "PYTHONPYCACHEPREFIX": f"{home}/bytecode"}
        Path(home, "held.sub").write_text(f"executable = /bin/true\narguments = $(Process)\nhold = true\nqueue {jobs}")
        master = subprocess.Popen(["condor_master", "-f"], env=env, stderr=subprocess.DEVNULL)
        try:
            while not subprocess.run(["condor_status"], env=env, capture_output=True).stdout:
                if master.poll() is not None:
                    raise SystemExit("The pool did not start.")
            report("condor_q, no jobs", 15, ["condor_q"], env)
            subprocess.run(["condor_submit", "held.sub"], env=env, cwd=home, check=True, stdout=subprocess.DEVNULL)
            for flags in ([], ["-af", "ProcId", "Args"], ["-nobatch"]):
                report(f"{' '.join(['condor_q', *flags])}, {jobs} jobs", 2, ["condor_q", *flags], env)
        finally:
            master.terminate()
            master.wait()


if __name__ == "__main__":
    main()
