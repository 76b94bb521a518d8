"""A large manager seldom looks for cycles among its old objects, so what ends must be freed without that."""

import os
import re
import signal
from pathlib import Path

from harness.dashboard import Visitor
from harness.pool import until

CENSUS = """
import gc, os, signal, sys

def count_cycles(*_):
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    kinds = {type(each).__module__ + "." + type(each).__name__ for each in gc.garbage}
    print("In cycles:", *sorted(kinds), file=sys.stderr, flush=True)

if "kuntur.manager" in sys.orig_argv:
    gc.disable()
    gc.enable = gc.disable
    signal.signal(signal.SIGUSR2, count_cycles)
"""


def daemons(pool):
    """The master's children, by the last word of their command."""
    children = [pid for pid, parent in pool.processes().items() if parent == pool.master.pid]
    return {Path(f"/proc/{pid}/cmdline").read_text().strip("\0").rpartition("\0")[2]: pid for pid in children}


def test_closed_links_finished_jobs_and_refused_submissions_leave_no_cycles(pool):
    pool.env["PYTHONPATH"] = str(pool.write("python/sitecustomize.py", CENSUS, "root").parent)
    pool.start("MAX_JOBS_PER_SUBMISSION = 3000")
    job = "executable = /bin/true\nlog = log\narguments = $(Process)\n"
    pool.finished(pool.submit(f"{job}queue 10"), "ExitCode")
    pool.write("many.sub", f"{job}queue 3001")
    assert "MAX_JOBS_PER_SUBMISSION" in pool.run("condor_submit", "many.sub", check=False).stderr
    visitor = Visitor(pool).sign_in(pool.out("kuntur", "dashboard"))
    assert (visitor.view("jobs").status, visitor.fetch("/metrics").status) == (200, 200)
    pids = daemons(pool)
    for module in ("kuntur.worker", "kuntur.access"):
        os.kill(pids[module], signal.SIGKILL)
    until(lambda: pool.run("condor_q", check=False).returncode == 0, "the access point to come back")
    pool.finished(pool.submit(f"{job}queue"), "ExitCode")

    os.kill(pids["kuntur.manager"], signal.SIGUSR2)
    log = pool.root / "local/log/ManagerLog"
    kinds = until(lambda: re.search(r"In cycles:(.*)\n", log.read_text()), "the count")[1].split()
    assert [kind for kind in kinds if kind.startswith(("kuntur", "ssl.", "uvloop", "aiohttp"))] == []
