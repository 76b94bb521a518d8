"""Listening, and learning who calls."""

import asyncio
import os
import socket
import struct
from contextlib import suppress

from kuntur.protocol.addresses import Address
from kuntur.protocol.frames import socket_path

_CREDENTIALS = struct.Struct("iII")


def listen_at(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    return socket.create_server(address, family=family, backlog=4096, dualstack_ipv6=address[0] == "::")


def bind_local(folder: str, name: str, is_shared: bool) -> socket.socket:
    """A Unix socket, in place of any that a crash has left. In a personal pool only its owner can reach it."""
    listener = socket.socket(socket.AF_UNIX)
    with socket_path(folder, name) as path:
        with suppress(FileNotFoundError):
            os.unlink(path)
        listener.bind(path)
        os.chmod(path, 0o666 if is_shared else 0o600)
    return listener


def peer_uid(writer: asyncio.StreamWriter) -> int:
    """Whom the kernel names as the caller on a Unix socket."""
    credentials = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    uid: int = _CREDENTIALS.unpack(credentials)[1]
    return uid
