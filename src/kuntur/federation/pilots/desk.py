"""The factory's folder: its lock, what it last said, and its pilots' output."""

import fcntl
import os
import re
from pathlib import Path
from typing import Literal

import msgspec

from kuntur.durable import write_whole
from kuntur.errors import KunturError

_KEPT_OUTPUTS = 20
_TAIL_BYTES = 2000


class SiteStatus(msgspec.Struct):
    lines: list[str]
    failures: int
    paused_until: float
    last_failure: str
    settings: str = ""
    """The fingerprint of those under which the pilots failed."""


class Status(msgspec.Struct):
    format: Literal[1]
    at: float
    sites: dict[str, SiteStatus]


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._status = folder / "status.json"

    def take(self) -> bool:
        """Hold the folder until this process ends. False if another has it."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(self.folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return False
        return True

    def read(self) -> Status | None:
        try:
            return msgspec.json.decode(self._status.read_bytes(), type=Status)
        except FileNotFoundError:
            return None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise KunturError(f"{self._status} is damaged: {error}. Remove it; no pilot is lost by that.") from None

    def write(self, status: Status) -> None:
        write_whole(str(self._status), msgspec.json.encode(status).decode(), 0o600)

    def clear(self, token_id: str, has_failed: bool) -> str:
        """Remove what a pilot left. Of the last few that failed the output stays, and its last line is returned."""
        (self.folder / f"{token_id}.sh").unlink(missing_ok=True)
        output = self.folder / f"{token_id}.out"
        if not (has_failed and output.exists()):
            output.unlink(missing_ok=True)
            return ""
        kept = output.replace(output.with_suffix(".failed"))
        with kept.open("rb") as file:
            file.seek(max(kept.stat().st_size - _TAIL_BYTES, 0))
            lines = file.read().decode(errors="replace").strip().splitlines()
        for old in sorted(self.folder.glob("*.failed"), key=os.path.getmtime)[:-_KEPT_OUTPUTS]:
            old.unlink()
        return f"Its output, in {kept}, ends: " + re.sub(r"[\x00-\x1f\x7f]", " ", lines[-1]) if lines else ""
