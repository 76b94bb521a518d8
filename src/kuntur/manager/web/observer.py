"""What the manager keeps for those who watch it: the samples, and the latest of each survey."""

import asyncio
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from kuntur.manager.web.census import Census, take_census
from kuntur.manager.web.holds import Holds
from kuntur.manager.web.latest import Latest
from kuntur.manager.web.samples import Samples
from kuntur.protocol.usage import Usage
from kuntur.scheduler.groups import NO_GROUP

if TYPE_CHECKING:
    from kuntur.manager.manager import Manager

_RECORDS = "samples"
_SAMPLE_SECONDS = 10
_SAVE_SECONDS = 600


class Observer:
    """It checks no permission. All that it holds is for those who have READ."""

    def __init__(self, manager: "Manager") -> None:
        self._manager = manager
        self._census: Latest[Census] = Latest()
        self._sampled_at = time.monotonic()
        self.samples = Samples(manager.pool.records(_RECORDS))
        self.holds = Holds()
        self.usage: Latest[Usage] = Latest()
        manager.daemon.on_stop(lambda _: self._save())

    async def census(self) -> Census:
        return await self._census.get(lambda: take_census(self._manager.pool))

    async def keep_samples(self) -> None:
        while True:
            for _ in range(_SAVE_SECONDS // _SAMPLE_SECONDS):
                await asyncio.sleep(_SAMPLE_SECONDS)
                self.sample()
            self._save()

    def sample(self) -> None:
        """Each is weighted by the time since the last, so an extra one skews nothing."""
        seconds, self._sampled_at = time.monotonic() - self._sampled_at, time.monotonic()
        if not self._manager.daemon.config.boolean("ENABLE_DASHBOARD"):
            return
        state = self._manager.pool.scheduler.state
        users: dict[str, float] = {}
        groups: dict[str, float] = defaultdict(float)
        for account in state.accountant.accounts.values():
            if account.usage:
                users[account.name] = account.usage
                groups["(no group)" if account.group.name == NO_GROUP else account.group.name] += account.usage
        self.samples.add(time.time(), seconds, state.inventory.total_weight, {"user": users, "group": groups})

    def _save(self) -> None:
        if not self._manager.engine.fault:
            self.samples.save(self._manager.pool.records(_RECORDS))
            self._manager.engine.wake()
