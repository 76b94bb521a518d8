"""The worker's end of the socket to its keeper, which it finds, starts or upgrades."""

import logging
import marshal
import os
import socket
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from kuntur.errors import KunturError
from kuntur.protocol.frames import socket_path

Event = tuple[Any, ...]

_FORMAT = 4
_HANDOVER_FORMAT = 1
"""A keeper with another is not asked to upgrade. It stays until its jobs have gone, so its commands must still work."""
_PATIENCE = 90.0
_PACKAGE = Path(__file__).resolve().parents[1]
_START = "import sys; sys.path.append(sys.argv[1]); from kuntur.keeper.main import main; main(*sys.argv[2:])"
_log = logging.getLogger(__name__)


class Kept(NamedTuple):
    """What the keeper knows of an attempt."""

    id: int
    order: bytes
    note: bytes
    started_at: float
    pid: int
    is_expired: bool
    result: dict[str, Any] | None


class Confinement(NamedTuple):
    version: int
    """Of cgroups; 0 without them, for the reason in `problem`."""
    controllers: list[str]
    problem: str
    may_mount: bool


def _build() -> str:
    """Tells this installation's keeper from any other. Two can hand over if they agree after the slash."""
    sources = b"".join(path.read_bytes() for path in sorted((_PACKAGE / "keeper").glob("*.py")))
    return f"{zlib.crc32(sources + sys.version.encode()):08x}/{_HANDOVER_FORMAT}"


def _handover_format(build: str) -> str:
    return build.partition("/")[2] or "1"


class KeeperLink:
    """Sending blocks, which is safe: a keeper always reads, and buffers what its worker has not."""

    def __init__(self, folder: str, log_file: str, build: str | None = None) -> None:
        self._folder = os.path.realpath(folder)
        self._log_file = log_file
        self._build = build or _build()
        self.pid = 0
        self.is_outdated = False
        """The keeper is another version's, and could not become this one's."""
        self._argv = [sys.executable, "-I", "-S", "-c", _START, str(_PACKAGE.parent), self._folder, self._build]
        self._socket: socket.socket | None = None
        self._unsent: list[Event] = []
        self._is_urgent = False
        self._received = bytearray()
        self.backlog: list[Event] = []
        """Events that arrived while `ask` waited."""

    def open(self) -> list[Kept]:
        """Blocks. If it had to start a keeper, every process of the last one is dead by the time that it returns."""
        deadline, may_upgrade = time.monotonic() + _PATIENCE, True
        while time.monotonic() < deadline:
            try:
                self._connect()
                build, pid, records = self.ask("welcome", "hello")
                if build != self._build and may_upgrade and _handover_format(build) == _handover_format(self._build):
                    may_upgrade = False
                    _log.info("The keeper, process %d, is replacing itself with this version.", pid)
                    build, pid, records = self.ask("welcome", "upgrade", self._argv)
            except (FileNotFoundError, ConnectionRefusedError):
                self._start()
            except ConnectionError:
                continue  # It has died, or has replaced itself.
            else:
                self.pid, self.is_outdated = pid, build != self._build
                _log.info("The keeper is process %d, with %d attempts.", pid, len(records))
                return [Kept(*record[: len(Kept._fields)]) for record in records]
        raise KunturError(f"No keeper answers in {self._folder}. See {self._log_file}.")

    def fileno(self) -> int:
        return self._socket.fileno() if self._socket else -1

    def ask(self, answer: str, *command: object) -> Event:
        self.send(*command)
        self.flush()
        events: list[Event] = []
        while not (found := [event for event in events if event[0] == answer]):
            events += self._read()
        self.backlog += [event for event in events if event[0] != answer]
        return found[0][1:]

    def send(self, *command: object) -> None:
        self._unsent.append(command)
        self._is_urgent = True

    def send_with_next(self, *command: object) -> None:
        """For what is not worth waking the keeper."""
        self._unsent.append(command)

    def flush(self) -> None:
        """All that was sent since the last flush takes effect together, or not at all."""
        if self._is_urgent and self._socket:
            commands, self._unsent, self._is_urgent = self._unsent, [], False
            body = marshal.dumps(commands, _FORMAT)
            try:
                self._socket.sendall(len(body).to_bytes(4) + body)
            except ConnectionError:
                _log.warning("The keeper has gone.")  # Reading from it says so too, and starts the recovery.

    def receive(self) -> list[Event]:
        """For when the socket is readable. Raises ConnectionError once the keeper has gone."""
        assert self._socket
        try:
            return self._unframe(os.read(self._socket.fileno(), 262144))
        except BlockingIOError:
            return []

    def dismiss(self) -> None:
        """Blocks until the keeper has killed what is left and removed its cgroups."""
        try:
            self.ask("never", "leave")
        except (ConnectionError, TimeoutError):
            self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._unsent, self._received, self.backlog = None, [], bytearray(), []

    def _read(self) -> list[Event]:
        if self._socket is None:
            raise ConnectionResetError
        return self._unframe(self._socket.recv(262144))

    def _unframe(self, data: bytes) -> list[Event]:
        if not data:
            raise ConnectionResetError
        received, events = self._received, []
        received += data
        while len(received) >= (end := 4 + int.from_bytes(received[:4])):
            events += marshal.loads(received[4:end])
            del received[:end]
        return events

    def _connect(self) -> None:
        self.close()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(_PATIENCE)
        with socket_path(self._folder, "socket") as path:
            self._socket.connect(path)

    def _start(self) -> None:
        with open(self._log_file, "ab") as log:
            null = subprocess.DEVNULL
            if subprocess.run(self._argv, stdin=null, stdout=null, stderr=log, start_new_session=True).returncode:
                raise KunturError(f"The keeper did not start. See {self._log_file}.")
