"""The daemons' logs. The master opens and rotates them, as the manager's account may not write in LOG."""

import os
import re
import shutil
from typing import BinaryIO

from kuntur.config import Config

MASTER_LOG = "MasterLog"


def open_log(config: Config, name: str) -> BinaryIO:
    return open(os.path.join(config.path("LOG"), name), "ab", opener=_not_through_a_link)


def log_limit(config: Config) -> int:
    text = config.string("MAX_DEFAULT_LOG").partition("#")[0].strip()
    found = re.fullmatch(r"(\d{1,18}) *(?:([kmgt])?b?)", text, re.IGNORECASE | re.ASCII)
    if not found:
        return config.integer("MAX_DEFAULT_LOG")
    return int(found[1]) << 10 * " kmgt".index((found[2] or " ").lower())


def rotate(config: Config, name: str) -> None:
    """Copy and truncate, which needs no help from the daemon that has the file open."""
    path, limit = os.path.join(config.path("LOG"), name), log_limit(config)
    if os.path.exists(path) and 0 < limit < os.path.getsize(path):
        with open(path, "r+b", opener=_not_through_a_link) as log:
            with open(f"{path}.old", "wb", opener=_not_through_a_link) as old:
                shutil.copyfileobj(log, old)
            log.truncate(0)


def _not_through_a_link(path: str, flags: int) -> int:
    """On a machine that had HTCondor, LOG belongs to an account other than root."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o644)
