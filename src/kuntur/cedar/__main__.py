import sys

from kuntur.cedar.listener import serve
from kuntur.daemon import run_daemon

sys.exit(run_daemon("SCHEDD", serve))
