"""Reading a running job's files through its worker."""

import socket

from kuntur.client.connection import Connection, LocalConnection
from kuntur.errors import KunturError
from kuntur.protocol.files import OpenChannel, ReadTails, Tails
from kuntur.protocol.frames import HEADER_BYTES, body_length, frame, unframe
from kuntur.protocol.message import pack, reply_to


def open_tail(connection: Connection, job: tuple[int, int]) -> socket.socket:
    """The connection becomes the channel, or is closed."""
    if not isinstance(connection, LocalConnection):
        raise KunturError("A job's output is shown only on its access point. Log in there, and leave out -pool.")
    try:
        connection.call(OpenChannel(*job, "tail"))
        return connection.detach()
    finally:
        connection.close()


def ask_tails(channel: socket.socket, request: ReadTails) -> Tails | None:
    """None once the job has ended."""
    try:
        channel.sendall(frame(pack(request)))
        header = channel.recv(HEADER_BYTES, socket.MSG_WAITALL)
        body = channel.recv(length := body_length(header), socket.MSG_WAITALL)
    except ConnectionError:
        return None
    return reply_to(request, unframe(body)) if body and len(body) == length else None
