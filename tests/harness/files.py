"""Steps for tests of files and logs, many of which share one pool and each have a folder of their own in it."""

import os
import tempfile
from pathlib import Path

import psutil

from harness.pool import USER_A, Pool, account

# Any import by a process that has left root fails, as if its user could not read the Python installation.
NO_LATE_IMPORTS = """
import os, sys
if os.geteuid() == 0 and {"kuntur.access.helper", "kuntur.transfer.sandbox"} & set(sys.orig_argv):
    class Closed:
        def find_spec(self, name, *_):
            if os.geteuid() != 0:
                raise SystemError(f"{name} was imported too late")
    sys.meta_path.insert(0, Closed())
"""


def running_pool(config=""):
    """The body of a fixture that outlasts one test."""
    pool = Pool()
    pool.env["PYTHONPATH"] = str(pool.write("python/sitecustomize.py", NO_LATE_IMPORTS, "root").parent)
    try:
        yield pool.start(config(pool) if callable(config) else config)
    finally:
        pool.close()


def in_new_folder(pool):
    pool.work = Path(tempfile.mkdtemp(dir=pool.root))
    os.chown(pool.work, account(USER_A).pw_uid, -1)
    pool.work.chmod(0o777)
    return pool


def sandboxed(pool, script, commands="", *flags, count=1, user=USER_A):
    """Submit shell code as a job with file transfer. In it, `pause` lasts until the file `gate` exists."""
    pause = f"pause() {{ until [ -e {pool.work}/${{1:-gate}} ] || [ ! -d {pool.work} ]; do sleep 0.05; done; }}"
    pool.write("job.sh", f"#!/bin/sh\n{pause}\n{script}\n", user)
    description = (
        f"executable = job.sh\nshould_transfer_files = YES\noutput = out\nlog = log\n{commands}\nqueue {count}"
    )
    return pool.submit(description, *flags, user=user)


def outcome(pool, job):
    """Wait for a job of `sandboxed` to end, and return its output."""
    done = pool.run("condor_wait", "-wait", "60", "log", job, check=False)
    assert done.returncode == 0, pool.read("log")
    return pool.read("out")


def hold_of(pool, job):
    pool.run("condor_wait", "-wait", "60", "-event-id", "12", "log", job)
    code, subcode, reason = pool.queued(job, "HoldReasonCode", "HoldReasonSubCode", "HoldReason")[0].split(" ", 2)
    return int(code), int(subcode), reason


def daemon(pool, module):
    """The process that the master started as `python -m module`, or None between two lives."""
    for child in psutil.Process(pool.master.pid).children():
        try:
            if child.cmdline()[-1:] == [module]:
                return child
        except psutil.Error:
            continue
    return None


def helpers(process):
    """The helpers of a daemon: the children of its nursery."""
    found = []
    for child in process.children():
        if {"kuntur.access.helper", "kuntur.transfer.sandbox"} & set(child.cmdline()):
            found += child.children()
    return found
