"""`python -m kuntur.federation.flock`, as a master starts it."""

import sys

from kuntur.daemon import run_daemon
from kuntur.federation.flock.flocking import Flocking

if __name__ == "__main__":
    sys.exit(run_daemon("SCHEDD", lambda daemon: Flocking(daemon).run()))
