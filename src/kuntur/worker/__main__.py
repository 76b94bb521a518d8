"""`python -m kuntur.worker`, as a master starts it. With --local it runs an access point's own jobs, in no slot."""

import sys

from kuntur.daemon import run_daemon
from kuntur.worker.worker import Worker

if __name__ == "__main__":
    sys.exit(run_daemon("STARTD", lambda daemon: Worker(daemon, is_local="--local" in sys.argv[1:]).run()))
