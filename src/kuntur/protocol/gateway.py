"""HTCondor's clients look for a collector at the manager's port, which passes their connections to the gateway."""

import asyncio
import logging
import socket

from kuntur.protocol.addresses import is_loopback
from kuntur.protocol.frames import socket_path

GATEWAY_SOCKET = "cedar.sock"
"""In the folder that RUN names. Each datagram carries one connection."""

_CEDAR_OPENINGS = (b"\0", b"\1")
_log = logging.getLogger(__name__)


async def passed_to_gateway(connection: socket.socket, folder: str) -> bool:
    """Wait for the connection's first byte. If that is CEDAR's, the connection is disposed of."""
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection.fileno(), is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(connection.fileno())
    if connection.recv(1, socket.MSG_PEEK) not in _CEDAR_OPENINGS:
        return False
    with connection:
        peer = connection.getpeername()[0]
        if peer == connection.getsockname()[0] or is_loopback(peer):
            _pass(connection, folder)
        else:
            _log.warning("Refused one of HTCondor's programs at %s: the gateway serves this machine alone.", peer)
    return True


def _pass(connection: socket.socket, folder: str) -> None:
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, socket_path(folder, GATEWAY_SOCKET) as path:
            channel.settimeout(0)
            channel.connect(path)
            socket.send_fds(channel, [b"."], [connection.fileno()])
    except OSError as error:
        _log.warning("Refused one of HTCondor's programs, as the gateway takes no calls: %s", error)
