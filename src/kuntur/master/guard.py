"""A parent that starts the master again when it crashes.

systemd cannot: on cgroup v2, no new process may enter a service's cgroup while those beneath it hold jobs.
"""

import os
import signal
import sys
import time

STOP_SIGNALS = {signal.SIGTERM: "graceful", signal.SIGQUIT: "fast", signal.SIGINT: "fast"}
SIGNALS = frozenset({*STOP_SIGNALS, signal.SIGHUP})
"""Those that a master acts on."""
_START_SECONDS = 30
_PAUSE_AFTER_CRASH, _PAUSE_AFTER_REFUSAL = 1, 5


def guard_master(command: list[str]) -> int:
    """Run the master until it stops as asked, or refuses its very first start. Returns the status to exit with."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {*SIGNALS, signal.SIGCHLD})
    may_have_jobs = False
    while True:
        began = time.monotonic()
        status, is_stopping = _run(command)
        has_refused = status > 0 and time.monotonic() - began < _START_SECONDS
        if not status or is_stopping or (has_refused and not may_have_jobs):
            return status if status >= 0 else 128 - status
        may_have_jobs = True
        pause = _PAUSE_AFTER_REFUSAL if has_refused else _PAUSE_AFTER_CRASH
        ending = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        print(f"The master {ending}. It starts again in {pause} s.", file=sys.stderr, flush=True)
        # A signal that comes meanwhile waits for the next master, which can stop the jobs.
        time.sleep(pause)


def _run(command: list[str]) -> tuple[int, bool]:
    """Run one master and pass signals on to it. Returns its status, and whether one of them told it to stop."""
    master = os.posix_spawn(command[0], command, os.environ, setsigmask=SIGNALS)
    is_stopping = False
    while True:
        number = signal.sigwait({*SIGNALS, signal.SIGCHLD})
        if number != signal.SIGCHLD:
            is_stopping |= number in STOP_SIGNALS
            os.kill(master, number)
        elif (ended := os.waitpid(master, os.WNOHANG))[0]:
            return os.waitstatus_to_exitcode(ended[1]), is_stopping
