"""What the tests of routes, grid jobs and entry points share."""

import os
import signal
from contextlib import suppress

import psutil

from harness.pool import USER_A, until

ROUTER = "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD JOB_ROUTER\nMASTER_BACKOFF_CEILING = 0\n"
TO_SLURM = 'JOB_ROUTER_ROUTE_NAMES = Far\nJOB_ROUTER_ROUTE_Far @=end\nGridResource = "batch slurm"\n{}\n@end\n'


def staged(machine):
    """Config for a staging folder that a test can look into, and for quick looks at the other queue."""
    (machine.root / "staging").mkdir(exist_ok=True)
    (machine.root / "staging").chmod(0o1777)
    return f"JOB_ROUTER_STAGING_DIR = {machine.root}/staging\nJOB_ROUTER_POLLING_PERIOD = 0.5\n"


def is_tidy(machine):
    return not any((machine.root / "staging").iterdir()) and not any(machine.root.glob("local/spool/router/errands/*"))


def router_of(machine):
    for process in psutil.Process(machine.master.pid).children():
        with suppress(psutil.Error):
            if "kuntur.federation.router" in process.cmdline():
                return process.pid
    return None


def kill_router(machine):
    """Its master starts another."""
    os.kill(killed := until(lambda: router_of(machine), "the router"), signal.SIGKILL)
    until(lambda: router_of(machine) != killed, "the router to die")


def token_for(machine, manager, name=USER_A):
    """Config under which USER_A, on `machine`, holds a user's token of the pool of `manager`."""
    token = manager.out("kuntur", "token", "user", name, user="root")
    machine.write(f"tokens/{manager.name}", token).chmod(0o600)
    return f"SEC_TOKEN_DIRECTORY = {machine.work}/tokens\n"


def script(machine, name, body):
    return machine.write(name, f"#!/bin/sh\n{body}\n")


def hold_reason(machine, job):
    machine.reaches(job, "5")
    reason = machine.queued(job, "HoldReasonCode", "HoldReason")[0]
    machine.run("condor_rm", job)
    return reason
