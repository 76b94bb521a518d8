"""A parent that starts the master again when it crashes.

systemd cannot: on cgroup v2, no new process may enter a service's cgroup while those beneath it hold jobs.
"""

import logging
import os
import signal
import time

from kuntur.exit_status import ending_in_words, shell_status

STOP_SIGNALS = {signal.SIGTERM: "graceful", signal.SIGQUIT: "fast", signal.SIGINT: "fast"}
SIGNALS = frozenset({*STOP_SIGNALS, signal.SIGHUP})
"""Those that a master acts on."""
_STARTED = signal.SIGUSR1
_AWAITED = {*SIGNALS, _STARTED, signal.SIGCHLD}
_GUARD_VARIABLE = "KUNTUR_GUARD_PID"
_PAUSE_AFTER_CRASH, _PAUSE_AFTER_REFUSAL = 1, 5
_log = logging.getLogger(__name__)


def tell_guard_of_start() -> None:
    """For a master to call. From then on there may be jobs, so its guard, if it has one, does not give up."""
    if os.environ.get(_GUARD_VARIABLE) == str(parent := os.getppid()):
        os.kill(parent, _STARTED)


class Guard:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._may_have_jobs = self._is_stopping = False

    def run(self) -> int:
        """Until the master stops as asked, or fails before it has ever started. Returns the status to exit with."""
        signal.pthread_sigmask(signal.SIG_BLOCK, {*_AWAITED, signal.SIGPIPE})
        while (status := self._run_master()) and self._may_have_jobs and not self._is_stopping:
            pause = _PAUSE_AFTER_REFUSAL if status > 0 else _PAUSE_AFTER_CRASH
            _log.error("The master %s. It starts again in %d s.", ending_in_words(status), pause)
            # A signal that comes meanwhile waits for the next master, which can stop the jobs.
            time.sleep(pause)
        if status and self._may_have_jobs:
            _log.error("The master failed to stop in order. Any jobs that it left go on until their leases end.")
        return shell_status(status)

    def _run_master(self) -> int:
        environ = os.environ | {_GUARD_VARIABLE: str(os.getpid())}
        try:
            master = os.posix_spawn(self._command[0], self._command, environ, setsigmask=SIGNALS)
        except OSError as error:
            _log.error("Cannot run the master: %s", error)
            self._is_stopping = not signal.sigpending().isdisjoint(STOP_SIGNALS)
            return 1
        while True:
            number = signal.sigwait(_AWAITED)
            if number == _STARTED:
                self._may_have_jobs = True
            elif number in SIGNALS:
                self._is_stopping |= number in STOP_SIGNALS
                os.kill(master, number)
            elif (ended := os.waitpid(master, os.WNOHANG))[0]:
                return os.waitstatus_to_exitcode(ended[1])
