"""`python -m kuntur.federation.router`, as a master starts it."""

import os

from kuntur.daemon import run_daemon
from kuntur.federation.router.shell import Shell

if __name__ == "__main__":
    # An ordinary exit would wait for every thread, and so for the commands of a system that is down.
    os._exit(run_daemon("JOB_ROUTER", lambda daemon: Shell(daemon).run()))
