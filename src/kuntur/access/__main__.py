import sys

from kuntur.access.point import AccessPoint
from kuntur.daemon import run_daemon

if __name__ == "__main__":
    sys.exit(run_daemon("SCHEDD", lambda daemon: AccessPoint(daemon).run()))
