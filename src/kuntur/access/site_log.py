"""EVENT_LOG: the events of all this access point's jobs, in one file that belongs to the pool."""

import os
from contextlib import suppress
from itertools import pairwise

from kuntur.config import Config
from kuntur.eventlog.writer import Failures, Group, append_group


def append_to_site_log(config: Config, group: Group) -> Failures:
    """The log is rotated only after a write that left nothing half done."""
    os.makedirs(group.folder, 0o700, exist_ok=True)
    failures = append_group(group)
    knob = "EVENT_LOG_MAX_SIZE" if config.integer("EVENT_LOG_MAX_SIZE") >= 0 else "MAX_EVENT_LOG"
    most_bytes, kept = config.integer(knob), config.integer("EVENT_LOG_MAX_ROTATIONS")
    for path in {piece.path for piece in group.pieces} - failures.keys():
        with suppress(FileNotFoundError):
            if kept > 0 and 0 < most_bytes < os.path.getsize(path):
                _rotate(path, kept)
    return failures


def _rotate(path: str, kept: int) -> None:
    names = [path, f"{path}.old"] if kept == 1 else [path, *(f"{path}.{number}" for number in range(1, kept + 1))]
    for newer, older in reversed(list(pairwise(names))):
        with suppress(FileNotFoundError):
            os.replace(newer, older)
