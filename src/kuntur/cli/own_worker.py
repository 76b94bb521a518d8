"""How a command that runs inside a job calls that job's worker."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kuntur.errors import KunturError
from kuntur.protocol.frames import socket_path, unframe
from kuntur.protocol.inside import DOOR_VARIABLE, KEY_VARIABLE
from kuntur.protocol.message import Refusal, Reply, Request, pack, reply_to
from kuntur.transfer import wire
from kuntur.transfer.records import refusal_in
from kuntur.transfer.wire import Severed, Wire


class OwnWorker:
    """Calls outlast a daemon that is away for less than `patience` seconds."""

    def __init__(self, command: str, patience: float) -> None:
        if not (os.environ.get(DOOR_VARIABLE) and os.environ.get(KEY_VARIABLE)):
            raise KunturError(f"{command} works only inside a job, with its {DOOR_VARIABLE} and {KEY_VARIABLE}.")
        self.door, self._key = os.environ[DOOR_VARIABLE], os.fsencode(os.environ[KEY_VARIABLE])
        self._patience = patience
        if not os.path.isdir(os.path.dirname(self.door)):
            raise KunturError(f"{command} cannot see {self.door}. A container must have that folder bound into it.")

    def call(self, request: Request[Reply]) -> Reply:
        with self.open(request) as (reply, _):
            return reply

    @contextmanager
    def open(self, request: Request[Reply]) -> Iterator[tuple[Reply, Wire]]:
        """The reply, and the line that it came on."""
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            with socket.socket(socket.AF_UNIX) as connection:
                line = Wire(_Stream(connection))
                try:
                    reply = self._ask(connection, line, request)
                except Refusal as refusal:
                    if refusal.code != "unavailable" or time.monotonic() > deadline:
                        raise
                else:
                    yield reply, line
                    return
            time.sleep(pause := min(2 * pause, 2))

    def _ask(self, connection: socket.socket, line: Wire, request: Request[Reply]) -> Reply:
        try:
            with socket_path(*os.path.split(self.door)) as path:
                connection.connect(path)
            with suppress(Severed):  # A worker that hangs up early has said why.
                line.send(wire.OPEN, self._key)
                line.send(wire.TASK, wire.encode(pack(request)))
            kind, payload = line.receive()
        except PermissionError:
            raise Refusal(f"{self.door} is closed to this user.", "denied") from None
        except (OSError, Severed) as error:
            raise Refusal(f"The job's worker does not answer at {self.door}: {error}.", "unavailable") from None
        if kind == wire.REFUSED:
            raise refusal_in(payload)
        return reply_to(request, unframe(payload))


class _Stream:
    """Unbuffered, so that closing it never fails."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def read(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (more := self._connection.recv(size - len(data), socket.MSG_WAITALL)):
            data += more
        return data

    def write(self, data: bytes) -> None:
        self._connection.sendall(data)

    def flush(self) -> None:
        return
