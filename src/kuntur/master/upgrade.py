"""Noticing a newly installed version, and restarting onto it once it is known to start."""

import asyncio
import logging
import os
import sys

from kuntur import version
from kuntur.errors import KunturError
from kuntur.master.supervisor import Supervisor

_TRIAL_SECONDS = 120
_LONGEST_RETRY_SECONDS = 3600
_IDLE_SECONDS = 60
_log = logging.getLogger(__name__)


async def try_installed_version() -> None:
    """Raise KunturError unless what is on disk now could take over from this process."""
    pipe = asyncio.subprocess.PIPE
    trial = await asyncio.create_subprocess_exec(sys.executable, "-P", "-m", "kuntur.master.trial", stderr=pipe)
    try:
        _, said = await asyncio.wait_for(trial.communicate(), _TRIAL_SECONDS)
    except TimeoutError:
        trial.kill()
        raise KunturError(f"A trial start did not end in {_TRIAL_SECONDS} seconds.") from None
    if trial.returncode:
        last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise KunturError(f"A trial start failed. {last_line}")


def installation_stamp() -> tuple[int, int] | None:
    """An installer writes every file anew, this one too. In the middle of that there may be none."""
    try:
        status = os.stat(version.__file__)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns


async def follow_installations(supervisor: Supervisor, running: tuple[int, int] | None) -> None:
    loop = asyncio.get_running_loop()
    tried, failures, retry_at = running, 0, 0.0
    while True:
        interval = supervisor.config.integer("MASTER_CHECK_NEW_EXEC_INTERVAL")
        await asyncio.sleep(interval if interval > 0 else _IDLE_SECONDS)
        is_wanted = interval > 0 and supervisor.config.string("MASTER_NEW_BINARY_RESTART").upper() != "NEVER"
        stamp = installation_stamp()
        if not is_wanted or stamp in (None, running) or (stamp == tried and loop.time() < retry_at):
            continue
        await asyncio.sleep(supervisor.config.integer("MASTER_NEW_BINARY_DELAY"))
        try:
            await try_installed_version()
        except (KunturError, OSError) as error:
            supervisor.trouble = f"A new version is installed, but the old one goes on. {error}"
            _log.error("%s", supervisor.trouble)
            # What it lacked, such as a library, may be installed later.
            tried, failures = stamp, failures + 1
            retry_at = loop.time() + min(interval * 2**failures, _LONGEST_RETRY_SECONDS)
            continue
        # A restart would make a worker that is waiting for its jobs forget that it is to stop.
        if installation_stamp() == stamp and not supervisor.is_stopping_any():
            _log.info("A new version is installed, and passed a trial start.")
            supervisor.restart(keeps_off=True)
            return
