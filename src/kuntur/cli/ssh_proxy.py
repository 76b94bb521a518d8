"""OpenSSH's ProxyCommand for a job: it opens a channel to an ssh server inside, and hands ssh the socket."""

from __future__ import annotations

import socket
import sys

from kuntur.classad.wire import WireAd
from kuntur.client.connection import connect
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.protocol.files import OpenChannel
from kuntur.protocol.frames import HEADER_BYTES, body_length, unframe
from kuntur.protocol.message import Refusal, reply_to

Node = tuple[int, int, int]
"""Cluster, proc and node."""


def open_channel(config: Config, node: Node, options: WireAd) -> socket.socket:
    connection, request = connect(config), OpenChannel(node[0], node[1], "ssh", options, node[2])
    try:
        connection.call(request)
        channel = connection.detach()
    finally:
        connection.close()
    try:
        length = body_length(channel.recv(HEADER_BYTES, socket.MSG_WAITALL))
        if not length:
            raise Refusal("The job's worker hung up.", "unavailable")
        reply_to(request, unframe(channel.recv(length, socket.MSG_WAITALL)))
    except BaseException:
        channel.close()
        raise
    return channel


def main(cluster: str, proc: str, node: str, shells: str) -> int:
    try:
        channel = open_channel(load_config(), (int(cluster), int(proc), int(node)), {"shells": shells})
    except (KunturError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    with channel, socket.socket(fileno=1) as ssh:
        socket.send_fds(ssh, [b"\0"], [channel.fileno()])
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
