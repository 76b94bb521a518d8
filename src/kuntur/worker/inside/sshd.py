"""An ssh server for one connection, on standard input. It runs inside a job, as the job's user.

It asks for no key: the access point has already proved who is at the other end, and nothing else can reach it.
"""

import asyncio
import os
import socket
import tempfile
import traceback
from functools import partial

import asyncssh
import msgspec

from kuntur.protocol.frames import HEADER_BYTES
from kuntur.worker.inside.lobby import Lobby
from kuntur.worker.inside.shell import run_shell

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Files(asyncssh.SFTPServer):
    def exit(self) -> None:
        """Without a status, OpenSSH's scp takes a copy for failed."""
        self.channel.exit(0)


class _Server(asyncssh.SSHServer):
    def connection_lost(self, exc: Exception | None) -> None:
        if exc and not isinstance(exc, (asyncssh.ConnectionLost, ConnectionError)):
            traceback.print_exception(exc)

    def begin_auth(self, username: str) -> bool:
        return False

    def connection_requested(self, dest_host: str, dest_port: int, orig_host: str, orig_port: int) -> bool:
        return True

    def server_requested(self, listen_host: str, listen_port: int) -> bool:
        return listen_host in _LOOPBACK

    def unix_connection_requested(self, dest_path: str) -> bool:
        return True

    def unix_server_requested(self, listen_path: str) -> bool:
        return True


async def _serve(channel: socket.socket, lobby: Lobby) -> None:
    authority = f"{lobby.scratch}/_condor_xauthority"
    connection = await asyncssh.run_server(
        channel,
        server_factory=_Server,
        server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
        process_factory=partial(run_shell, lobby, authority),
        sftp_factory=_Files,
        x11_forwarding=True,
        x11_auth_path=authority,
        encoding=None,
        line_editor=False,
        gss_host=None,
        encryption_algs=["aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes256-ctr"],
    )
    await connection.wait_closed()


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    length = int.from_bytes(channel.recv(HEADER_BYTES, socket.MSG_WAITALL))
    lobby = msgspec.msgpack.decode(channel.recv(length, socket.MSG_WAITALL), type=Lobby)
    tempfile.tempdir = lobby.environment.get("TMPDIR")
    asyncio.run(_serve(channel, lobby))


if __name__ == "__main__":
    main()
