"""Puts an access point together, and runs it."""

import asyncio
import os
from contextlib import closing, suppress
from typing import Any

import msgspec

from kuntur.access.accounts import Accounts, make_open_folder
from kuntur.access.channels import Channels
from kuntur.access.departures import Farewells
from kuntur.access.door import Door
from kuntur.access.fileserver import FileServer
from kuntur.access.letters import Letters
from kuntur.access.logs import Logs
from kuntur.access.port import listen
from kuntur.access.uplink import Uplink
from kuntur.daemon import Daemon
from kuntur.identity import raise_file_limit
from kuntur.protocol.access import AccessHello, Deliver
from kuntur.protocol.addresses import show_address
from kuntur.protocol.dashboard import PeekAtOutput
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Message, Refusal, Request
from kuntur.protocol.supervision import GridJobsWait
from kuntur.queue.outbox import Letter, LogEvents
from kuntur.transfer.helpers import Helpers

_HELPER_IDLE_SECONDS = 60
_SETTLE_SECONDS = 2


class AccessPoint:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        folder = os.path.join(daemon.config.path("SPOOL"), "access")
        make_open_folder(folder)
        self._listener = listen(daemon.config, daemon.listen_host, folder)
        self._files_at = show_address((daemon.public_host, self._listener.getsockname()[1]))
        self._uplink = uplink = Uplink()
        self._helpers = helpers = Helpers("kuntur.access.helper", _HELPER_IDLE_SECONDS)
        self._channels = channels = Channels(uplink)
        accounts = Accounts(daemon, folder)
        self._door = Door(daemon, uplink, accounts, channels)
        self._files = FileServer(daemon, uplink, accounts, helpers, channels)
        self._logs = Logs(daemon, uplink, accounts, helpers, os.path.join(folder, "site-log"))
        self._letters = Letters(daemon, uplink, accounts)
        self._farewells = Farewells(daemon, uplink, accounts, helpers, self._logs, folder)
        daemon.on_reconfig(lambda: uplink.send(self._hello()))

    async def run(self) -> None:
        raise_file_limit()
        self._helpers.prepare()
        with closing(self._helpers), closing(await self._door.open()), closing(await self._files.open(self._listener)):
            async with asyncio.TaskGroup() as group:
                connecting = group.create_task(self._daemon.stay_connected(self._converse))
                await self._daemon.stopped()
                await self._settle()
                connecting.cancel()

    async def _settle(self) -> None:
        """Write the last events if that is quick. The manager keeps those that are not, for the next start."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._logs.settle(), _SETTLE_SECONDS)

    async def _converse(self, link: Link) -> None:
        link.send(self._hello())
        self._uplink.attach(link)
        self._daemon.ready()
        await link.serve(self._hear, self._answer)

    async def _answer(self, caller: Caller | None, request: Request[Any]) -> Message:
        if not (caller and isinstance(request, PeekAtOutput)):
            raise Refusal(f"An access point does not answer {type(request).__name__}.", "unsupported")
        return await self._channels.peek(request, caller)

    def _hello(self) -> AccessHello:
        config = self._daemon.config
        packed = msgspec.Raw(msgspec.msgpack.encode(config.to_wire()))
        return AccessHello(self._daemon.access_point, self._files_at, packed, bool(config.get("PER_JOB_HISTORY_DIR")))

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            if isinstance(message, GridJobsWait):
                self._daemon.master.send(message)
            for parcel in message.parcels if isinstance(message, Deliver) else ():
                if isinstance(parcel, LogEvents):
                    self._logs.take(parcel)
                elif isinstance(parcel, Letter):
                    self._letters.take(parcel)
                else:
                    self._farewells.take(parcel)
