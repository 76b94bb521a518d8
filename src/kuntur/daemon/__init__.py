"""What every daemon has from its master: config, keys, a log, orders to stop, and a link to the manager."""

from kuntur.daemon._daemon import Daemon, StopMode
from kuntur.daemon._run import run_daemon

__all__ = ["Daemon", "StopMode", "run_daemon"]
