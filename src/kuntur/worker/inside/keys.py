"""How a job finds its worker, and shows which job it is."""

import hashlib
import os
import sys
import sysconfig
from functools import lru_cache

from kuntur.config import Config
from kuntur.protocol.inside import DOOR_VARIABLE, KEY_VARIABLE, REMOTE_SPOOL
from kuntur.protocol.work import Start


def _commands() -> str:
    folders = [sysconfig.get_path("scripts", scheme) for scheme in (sysconfig.get_default_scheme(), "posix_user")]
    return next((each for each in folders if os.path.exists(f"{each}/condor_chirp")), os.path.dirname(sys.executable))


COMMANDS = _commands()
"""The folder of this installation's commands."""


def key_of(start: Start) -> str:
    """It does not give away the ticket, and opens nothing for another account."""
    return f"{start.attempt}:{hashlib.blake2s(start.ticket.encode(), digest_size=16).hexdigest()}"


@lru_cache(maxsize=2)
def door_path(config: Config, is_local: bool) -> str:
    return os.path.join(config.path("RUN"), "local-jobs.sock" if is_local else "jobs.sock")


def door_variables(start: Start, config: Config) -> dict[str, str]:
    variables = {
        DOOR_VARIABLE: door_path(config, start.claim is None),
        KEY_VARIABLE: key_of(start),
        "_CONDOR_BIN": COMMANDS,
        # Wrappers find condor_chirp with `condor_config_val libexec`.
        "_CONDOR_LIBEXEC": COMMANDS,
    }
    if start.nodes:
        variables["_CONDOR_REMOTE_SPOOL_DIR"] = REMOTE_SPOOL
    return variables
