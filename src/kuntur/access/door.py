"""The Unix socket that users' commands call. The kernel says who calls, and the manager decides the rest."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kuntur.access.accounts import Accounts
from kuntur.access.channels import Channels
from kuntur.access.uplink import Uplink
from kuntur.daemon import Daemon
from kuntur.daemon.sockets import bind_local, peer_uid
from kuntur.protocol.files import OpenChannel
from kuntur.protocol.frames import ACCESS_SOCKET, HEADER_BYTES, Greeting, body_length, frame, unframe
from kuntur.protocol.message import MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Caller, Packed, Refusal, Refused, pack, unpack

MAX_CONNECTIONS_PER_USER = 1000
MAX_BYTES_PER_USER = 2 * MAX_MESSAGE_BYTES
_REQUESTS_AT_ONCE = 4
# A request that takes longer is waiting for something, not working, and gives up its turn.
_TURN_SECONDS = 0.1
_STALL_SECONDS = 60
_GREETING_BYTES = 256


class _Share:
    """What one user is using of the access point."""

    def __init__(self) -> None:
        self.connections = 0
        self.bytes = 0
        self.turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        if self.bytes + size > MAX_BYTES_PER_USER:
            raise Refusal(
                f"Your commands have over {MAX_BYTES_PER_USER >> 20} MiB in flight. Try again.", "unavailable"
            )
        self.bytes += size
        try:
            yield
        finally:
            self.bytes -= size


class Door:
    def __init__(self, daemon: Daemon, uplink: Uplink, accounts: Accounts, channels: Channels) -> None:
        self._daemon = daemon
        self._uplink = uplink
        self._accounts = accounts
        self._channels = channels
        self._shares: dict[int, _Share] = {}

    async def open(self) -> asyncio.Server:
        """The socket takes its name only when it is ready, in place of any that a crash has left."""
        folder, unready = self._daemon.config.path("RUN"), ACCESS_SOCKET + ".new"
        listener = bind_local(folder, unready, self._daemon.is_shared)
        server = await asyncio.start_unix_server(self._attend, sock=listener, backlog=4096)
        os.rename(os.path.join(folder, unready), os.path.join(folder, ACCESS_SOCKET))
        return server

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = peer_uid(writer)
        share = self._shares.setdefault(uid, _Share())
        share.connections += 1
        try:
            with closing(writer):
                await self._converse(uid, share, reader, writer)
        except (OSError, EOFError):
            writer.transport.abort()
        finally:
            share.connections -= 1
            if not share.connections:
                del self._shares[uid]

    async def _converse(
        self, uid: int, share: _Share, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            if share.connections > MAX_CONNECTIONS_PER_USER:
                raise Refusal(f"You have {MAX_CONNECTIONS_PER_USER} connections open, the limit.", "unavailable")
            await _hear_greeting(reader)
            caller = await self._caller(uid)
            while True:
                length = body_length(await reader.readexactly(HEADER_BYTES))
                with share.holding(length):
                    async with asyncio.timeout(_STALL_SECONDS):
                        packed = unframe(await reader.readexactly(length))
                    reply = (
                        None if packed[0] == OpenChannel.__name__ else frame(await self._relay(packed, caller, share))
                    )
                if reply is None:
                    await self._channels.connect(packed, caller, reader, writer)
                    return
                with share.holding(len(reply)):
                    await _answer(writer, reply)
        except Refusal as refusal:
            await _answer(writer, frame(pack(Refused(str(refusal), refusal.code))))
            if share.connections <= MAX_CONNECTIONS_PER_USER:
                await _hear_out(reader)

    async def _caller(self, uid: int) -> Caller:
        daemon = self._daemon
        is_own = uid == os.geteuid()
        if not (daemon.is_shared or is_own):
            owner = await self._accounts.name_of(os.geteuid())
            raise Refusal(f"This is the personal pool of {owner}. Start your own with 'kuntur up'.", "denied")
        name = await self._accounts.name_of(uid)
        if name is None:
            raise Refusal(f"Your user id, {uid}, has no name on this machine, so it can own no job.", "denied")
        return Caller(f"{name}@{daemon.config.string('UID_DOMAIN')}", daemon.access_point, is_administrator=is_own)

    async def _relay(self, packed: Packed, caller: Caller, share: _Share) -> Packed:
        """A user's requests take turns, so that one user's flood waits here and not in front of others'."""
        try:
            link = await self._uplink.link()
            async with share.turns:
                reply = asyncio.ensure_future(link.relay(packed, caller))
                await asyncio.wait([reply], timeout=_TURN_SECONDS)
            return await reply
        except Refusal as refusal:
            return pack(Refused(str(refusal), refusal.code))


async def _hear_greeting(reader: asyncio.StreamReader) -> None:
    async with asyncio.timeout(_STALL_SECONDS):
        length = body_length(await reader.readexactly(HEADER_BYTES))
        packed = unframe(await reader.readexactly(length)) if length <= _GREETING_BYTES else None
    greeting = unpack(packed) if packed and packed[0] == Greeting.__name__ else None
    if not isinstance(greeting, Greeting):
        raise Refusal("A connection must open with a greeting.")
    if greeting.version != PROTOCOL_VERSION:
        versions = f"This command speaks protocol {greeting.version}, and the access point {PROTOCOL_VERSION}."
        raise Refusal(f"{versions} Use the commands that were installed with it.", "unsupported")


async def _answer(writer: asyncio.StreamWriter, reply: bytes) -> None:
    if writer.is_closing():
        raise ConnectionResetError
    writer.write(reply)
    async with asyncio.timeout(_STALL_SECONDS):
        await writer.drain()


async def _hear_out(reader: asyncio.StreamReader) -> None:
    """A caller reads its refusal only once it has sent its whole request."""
    while await asyncio.wait_for(reader.read(2**16), 1):
        pass
