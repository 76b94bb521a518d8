"""A blocking connection for commands: to this machine's access point or master, or over TLS to a manager."""

from __future__ import annotations

import _socket
import time

from kuntur.protocol.frames import ACCESS_SOCKET, HEADER_BYTES, Greeting, body_length, frame, socket_path, unframe
from kuntur.protocol.message import PROTOCOL_VERSION, Packed, Refusal, Reply, Request, pack, reply_to

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket

    from kuntur.config import Config

_INSIST_SECONDS = 60
REPLY_SECONDS = 300


class Connection:
    """It connects at its first call, and again after a loss."""

    _was_reached = False

    def call(self, request: Request[Reply]) -> Reply:
        """The reply. A Refusal has the code `unavailable` if the pool is down."""
        return reply_to(request, self._exchange(pack(request)))

    def insist(self, request: Request[Reply]) -> Reply:
        """Make a call that is safe to repeat, outlasting a restart of a pool that has been reached before."""
        deadline, pause = None, 0.02
        while True:
            try:
                return self.call(request)
            except Refusal as refusal:
                deadline = deadline or time.monotonic() + _INSIST_SECONDS
                if refusal.code != "unavailable" or not self._was_reached or time.monotonic() > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def detach(self) -> socket.socket:
        """Hand over the socket, which the last request has made a channel."""
        raise Refusal("This works only on the job's access point. Log in there.", "unsupported")

    def close(self) -> None:
        raise NotImplementedError

    def _exchange(self, packed: Packed) -> Packed:
        raise NotImplementedError


class LocalConnection(Connection):
    """To a Unix socket in RUN. It uses `_socket`, as `socket` takes longer to import than a query does to answer."""

    def __init__(self, config: Config, socket_name: str = ACCESS_SOCKET, daemon: str = "access point") -> None:
        self._config = config
        self._socket_name = socket_name
        self._daemon = daemon
        self._socket: _socket.socket | None = None

    def detach(self) -> socket.socket:
        import socket

        connected, self._socket = self._socket or self._open(), None
        detached = socket.socket(fileno=connected.detach())
        detached.setblocking(True)
        return detached

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _exchange(self, packed: Packed) -> Packed:
        request = frame(packed)
        connected = self._socket = self._socket or self._open()
        try:
            connected.sendall(request)
            return unframe(_read(connected, body_length(_read(connected, HEADER_BYTES))))
        except OSError as error:
            self.close()
            raise Refusal(
                f"The {self._daemon} did not answer ({error}). Try again in a moment.", "unavailable"
            ) from None
        except BaseException:
            # The reply may still come, and would be taken for that of the next request.
            self.close()
            raise

    def _open(self) -> _socket.socket:
        folder = self._config.path("RUN")
        connected = _socket.socket(_socket.AF_UNIX)
        try:
            with socket_path(folder, self._socket_name) as path:
                connected.connect(path)
            connected.settimeout(REPLY_SECONDS)
            connected.sendall(frame(pack(Greeting(PROTOCOL_VERSION))))
        except PermissionError:
            connected.close()
            raise Refusal(f"The pool in {folder} is closed to you: it is another user's.", "denied") from None
        except OSError:
            connected.close()
            raise Refusal(self._absence(), "unavailable") from None
        self._was_reached = True
        return connected

    def _absence(self) -> str:
        if self._config.is_personal:
            return "Your personal pool is not running. Start it with 'kuntur up', or submit with 'kuntur run FILE'."
        return (
            f"No {self._daemon} is running on this machine: nothing answers in {self._config.path('RUN')}. "
            f"'kuntur status' says why, and condor_master starts it. Its logs are in {self._config.path('LOG')}."
        )


def _read(connected: _socket.socket, length: int) -> bytes:
    parts = []
    while length:
        part = connected.recv(min(length, 2**20))
        if not part:
            raise ConnectionResetError("it closed the connection")
        parts.append(part)
        length -= len(part)
    return b"".join(parts)


def connect(config: Config, pool: str | None = None, name: str | None = None) -> Connection:
    """To the manager that `pool` names, or else to this machine's own pool.

    `name` is the access point to ask about. Any access point of the pool passes such a request on.
    """
    if pool is None and (not config.is_set("DAEMON_LIST") or "SCHEDD" in config.string("DAEMON_LIST").upper()):
        return LocalConnection(config)
    from kuntur.client.remote import RemoteConnection

    return RemoteConnection(config, pool)
