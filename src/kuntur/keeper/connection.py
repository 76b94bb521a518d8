"""The keeper's end of its worker's socket.

A frame is four bytes of length and a marshalled list of tuples, each a name and its arguments. A frame counts whole
or not at all, so a worker that is killed never leaves half a step behind.
"""

import marshal
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FORMAT = 4


class Connection:
    def __init__(self, channel: socket.socket) -> None:
        channel.setblocking(False)
        self.socket = channel
        self.is_open = True
        self.is_greeted = False
        self._received = bytearray()
        self._unsent = bytearray()

    def receive(self) -> "list[tuple[Any, ...]]":
        try:
            data = self.socket.recv(65536)
        except BlockingIOError:
            return []
        except ConnectionError:
            data = b""
        self.is_open = bool(data)
        received, commands = self._received, []
        received += data
        while len(received) >= (end := 4 + int.from_bytes(received[:4])):
            commands += marshal.loads(received[4:end])
            del received[:end]
        return commands

    def send(self, events: list[tuple[object, ...]]) -> bool:
        """Whether all has left; if not, call it again once the socket is writable."""
        if events:
            body = marshal.dumps(events, _FORMAT)
            self._unsent += len(body).to_bytes(4) + body
        try:
            while self._unsent:
                del self._unsent[: self.socket.send(self._unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            return False
        except ConnectionError:
            self._unsent.clear()  # The worker has died, but its last commands are still to be read.
        return True
