"""A pilot's life on its node: it joins, runs a master and a worker in a folder of its own, and clears up."""

import logging
import math
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from kuntur.client.personal import running_master
from kuntur.client.remote import RemoteConnection
from kuntur.config import Config, load_config
from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.federation.pilots.allocation import Allocation
from kuntur.federation.pilots.terms import Timetable, lines_of, worker_config
from kuntur.protocol.message import Refusal
from kuntur.protocol.pilots import FAREWELL_FILE, Farewell, JoinAsPilot, PilotAdmitted, name_prefix
from kuntur.security.wallet import Held

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT}
_LOOK_SECONDS = 2.0
_START_SECONDS = 60
_MOST_CRASHES = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    manager: str
    held: Held
    allocation: Allocation
    idle: int
    grace: int
    retirement: int | None
    config: str


def serve(plan: Plan) -> bool:
    """Returns whether it may have run a job. The caller is a subreaper, so that nothing of the pilot outlasts it."""
    allocation = plan.allocation
    folder = Path(tempfile.mkdtemp(prefix="kuntur-", dir=allocation.scratch)).absolute()
    signal.pthread_sigmask(signal.SIG_BLOCK, {*_STOP_SIGNALS, signal.SIGCHLD})
    try:
        admitted = _join(plan)
        if admitted is None:
            return True
        now = time.time()
        times = Timetable.of(now, min(allocation.ends_at, now + admitted.seconds), plan.grace, plan.retirement)
        if times.retire_at <= now:
            raise KunturError(f"The {int(times.ends_at - now)} seconds that are left are too few to start a job in.")
        environment = _furnish(folder, plan, admitted, times)
        config = load_config(environ=environment)
        _log.info(
            "Offering %s core(s) and %s MB to the pool at %s, for the jobs of %s, until %s. Its folder is %s.",
            *(config.string("NUM_CPUS"), config.string("MEMORY"), plan.manager),
            *(", ".join(admitted.users), time.ctime(times.die_at), folder),
        )
        _Watch(config, environment, times).run()
        return _farewell(config)
    finally:
        _end_descendants()
        _remove(folder)


def _join(plan: Plan) -> PilotAdmitted | None:
    """A manager that is away gets as long as an idle pilot would wait. None if the pilot is stopped meanwhile."""
    deadline, nonce = time.monotonic() + plan.idle, secrets.token_hex(16)
    said = ""
    while True:
        left = plan.allocation.ends_at - time.time()
        connection = RemoteConnection(Config(), plan.manager, plan.held)
        try:
            return connection.call(JoinAsPilot(nonce, math.ceil(left) if math.isfinite(left) else None))
        except Refusal as refusal:
            if refusal.code != "unavailable" or time.monotonic() > deadline:
                raise
            if said != (said := str(refusal)):
                _log.warning("%s The pilot keeps trying for %d s.", said, math.ceil(deadline - time.monotonic()))
        finally:
            connection.close()
        if signal.sigtimedwait(_STOP_SIGNALS, _LOOK_SECONDS):
            return None


def _furnish(folder: Path, plan: Plan, admitted: PilotAdmitted, times: Timetable) -> dict[str, str]:
    """Write the config and the token, and return the daemons' variables."""
    if os.geteuid() == 0:
        folder.chmod(0o755)  # Its jobs have accounts of their own.
    (tokens := folder / "tokens.d").mkdir(0o700)
    write_whole(str(tokens / "worker"), admitted.token + "\n", 0o600)
    name = name_prefix(plan.held.claims.id) + secrets.token_hex(4)
    fixed = {
        "LOCAL_DIR": folder,
        "USER_CONFIG_FILE": "",
        "DAEMON_LIST": "MASTER STARTD",
        "COLLECTOR_HOST": plan.manager,
        "SEC_TOKEN_DIRECTORY": tokens,
        "SEC_TOKEN_SYSTEM_DIRECTORY": tokens,
        "MASTER_NAME": name,
        "STARTD_NAME": name,
        "MASTER_CHECK_NEW_EXEC_INTERVAL": 0,
        "STARTD_NOCLAIM_SHUTDOWN": max(plan.idle, 1),
        # Slurm signals every process of a job at once, and a job may die before its worker hears.
        "STARTD_DOUBT_FAILURES": 0.5,
    }
    text = worker_config(plan.allocation, times, admitted.users, plan.held.claims.id, plan.config)
    write_whole(str(folder / "config"), text + lines_of(fixed), 0o600)
    # An enclosing HTCondor job's variables would be read as knobs.
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("_CONDOR_")}
    if plan.allocation.gpus is not None:
        environment["CUDA_VISIBLE_DEVICES"] = plan.allocation.gpus
    return environment | {"CONDOR_CONFIG": str(folder / "config")}


class _Watch:
    """Keeps the master running until it stops by itself, the time is up or a signal comes."""

    def __init__(self, config: Config, environment: dict[str, str], times: Timetable) -> None:
        self._config = config
        self._environment = environment
        self._times = times
        self._is_stopping = False
        self._trouble = ""
        self._well_at = time.monotonic()

    def run(self) -> None:
        for _ in range(_MOST_CRASHES):
            status = self._run_master()
            if status >= 0 or self._is_stopping:
                break
            _log.warning("The master was killed by signal %d. Its jobs go on.", -status)
        if self._trouble or (status and not self._is_stopping):
            raise KunturError(self._trouble or f"The pilot's master ended with status {status}.")

    def _run_master(self) -> int:
        master = subprocess.Popen(
            [sys.executable, "-P", "-m", "kuntur.cli.condor_master", "-f"],
            stdin=subprocess.DEVNULL,
            env=self._environment,
            cwd=self._config.path("LOCAL_DIR"),
            process_group=0,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, _STOP_SIGNALS),
        )
        while True:
            left = _LOOK_SECONDS if self._is_stopping else max(self._times.die_at - time.time(), 0)
            heard = signal.sigtimedwait({*_STOP_SIGNALS, signal.SIGCHLD}, min(left, _LOOK_SECONDS))
            _reap_orphans(master.pid)
            if (status := master.poll()) is not None:
                return status
            if heard and heard.si_signo == signal.SIGQUIT:
                self._stop(master, "It got SIGQUIT.")
                master.send_signal(signal.SIGQUIT)
            elif heard and heard.si_signo in _STOP_SIGNALS:
                self._stop(master, f"It got {signal.Signals(heard.si_signo).name}.")
            elif time.time() >= self._times.die_at:
                self._stop(master, "Its time is up.")
            elif not self._is_stopping and (trouble := self._worker_trouble()):
                self._trouble = f"The pilot's worker does not serve. {trouble}"
                self._stop(master, "Its worker does not serve.")

    def _stop(self, master: "subprocess.Popen[bytes]", reason: str) -> None:
        if not self._is_stopping:
            _log.info("The pilot vacates its jobs. %s", reason)
            self._is_stopping = True
            master.terminate()

    def _worker_trouble(self) -> str:
        facts = running_master(self._config)
        worker = facts.daemons[0] if facts and facts.daemons else None
        if worker and worker.state in ("running", "stopping"):
            self._well_at = time.monotonic()
        elif worker and worker.state == "off":
            return "It was turned off."
        elif worker and worker.failures >= _MOST_CRASHES:
            return worker.trouble
        # One that is only out of touch leaves by itself, once it has no jobs.
        is_late = time.monotonic() > self._well_at + _START_SECONDS
        return "It does not start." if is_late and not (worker and worker.trouble) else ""


def _reap_orphans(master: int) -> None:
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != master:
        os.waitpid(ended.si_pid, 0)


def _farewell(config: Config) -> bool:
    file = Path(config.path("SPOOL"), "worker", FAREWELL_FILE)
    farewell = msgspec.json.decode(file.read_bytes(), type=Farewell) if file.exists() else Farewell(1, "", True)
    _log.info("%s", f"The pilot has left. {farewell.reason}".strip())
    return farewell.has_worked


def _end_descendants() -> None:
    """A keeper that has results which no manager took would otherwise stay."""
    for end, seconds in ((psutil.Process.terminate, 3), (psutil.Process.kill, 10)):
        left = psutil.Process().children(recursive=True)
        for process in left:
            with suppress(psutil.NoSuchProcess):
                end(process)
        psutil.wait_procs(left, seconds)


def _remove(folder: Path) -> None:
    # A job may have closed its own folders.
    for parent, folders, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(path):
                os.chmod(path, 0o700)
    shutil.rmtree(folder)
