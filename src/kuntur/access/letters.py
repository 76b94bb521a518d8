"""Sends the mail that jobs ask for, as their owners. A crash in the middle may send one twice."""

import asyncio
import logging

from kuntur.access.accounts import Accounts
from kuntur.access.uplink import Uplink
from kuntur.daemon import Daemon
from kuntur.daemon.mail import addresses_in, send_mail
from kuntur.protocol.access import Delivered
from kuntur.protocol.message import Refusal
from kuntur.queue.outbox import Letter

_AT_ONCE = 2
_log = logging.getLogger(__name__)


class Letters:
    def __init__(self, daemon: Daemon, uplink: Uplink, accounts: Accounts) -> None:
        self._daemon = daemon
        self._uplink = uplink
        self._accounts = accounts
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def take(self, letter: Letter) -> None:
        if letter.serial not in self._tasks:
            self._tasks[letter.serial] = asyncio.create_task(self._send(letter))

    async def _send(self, letter: Letter) -> None:
        config, (name, _, domain) = self._daemon.config, letter.owner.rpartition("@")
        domain = config.string("EMAIL_DOMAIN") or domain
        to = " ".join(each if "@" in each else f"{each}@{domain}" for each in addresses_in(letter.to) or [name])
        try:
            account = await self._accounts.account(self._accounts.local_name(letter.owner))
            ids = {"user": account.uid, "group": account.gid, "extra_groups": account.groups}
            async with self._turns:
                await send_mail(config, to, letter.subject, letter.body, **ids if self._daemon.is_shared else {})
        except Refusal as refusal:
            _log.warning("The mail to %s was not sent: %s", letter.owner, refusal)
        del self._tasks[letter.serial]
        self._uplink.send(Delivered([letter.serial]))
