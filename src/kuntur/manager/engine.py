"""The manager's one loop: let the core work, commit what it changed, then send its orders and release the replies.

A commit starts as soon as the last has ended, so under load each one carries all that arrived meanwhile. A full
disk is sat out. Any other failure of the store ends the process, as it leaves unknown what was committed.
"""

import asyncio
import logging
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from kuntur.config import Config
from kuntur.daemon.mail import Alerts
from kuntur.manager import garbage
from kuntur.manager.reading_line import ReadingLine
from kuntur.pool.core import Pool
from kuntur.pool.orders import Order
from kuntur.protocol.message import Refusal
from kuntur.queue.admission import RESERVATION_SECONDS
from kuntur.queue.changes import Changes
from kuntur.queue.outbox import AnyParcel
from kuntur.store.database import StoreFull
from kuntur.store.store import Store

_PROBE_SECONDS = 1.0
_PROBE = b'"' + b"0" * 2**18 + b'"'
_PRUNE_SECONDS = 600
_MOST_SHARES = 20
_TICKET_BYTES = 16
_SLICES_A_COMMIT, _SLICES_BEFORE_A_REPLY = 6, 3
"""While slots are being filled. Each commit has a cost of its own, which its starts share."""
_log = logging.getLogger(__name__)


def ticks() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _tickets() -> Iterator[str]:
    """Many to a system call, as each call lets the store's thread take the interpreter's lock."""
    while True:
        yield from secrets.token_bytes(_TICKET_BYTES * 256).hex(" ", _TICKET_BYTES).split()


class Outlet(Protocol):
    """Where the effects of a commit go."""

    def address(self, orders: list[Order], parcels: list[AnyParcel]) -> Callable[[], None]:
        """Bind effects to the links that are open now. The result is called once they are committed."""

    def start_over(self, parcels: list[AnyParcel]) -> None:
        """The core was loaded afresh, with these parcels in its outbox."""


class Engine:
    def __init__(self, config: Callable[[], Config], store: Store, outlet: Outlet) -> None:
        self._config = config
        self._store = store
        self._outlet = outlet
        self._woken = asyncio.Event()
        self._waiting: list[asyncio.Future[None]] = []
        self._watching: set[asyncio.Future[None]] = set()
        self._readers = self._readers_before = 0
        self._alerts = Alerts()
        self._garbage = garbage.Garbage(ticks())
        self.lines: dict[str, ReadingLine] = defaultdict(ReadingLine)
        """By the role of their links."""
        self.mark = time.time_ns()
        """Changes at each commit."""
        self.fault = ""
        """Why the store cannot be written. Meanwhile the core shows what is stored, and nothing may change it."""
        self._load()

    def _load(self) -> None:
        with garbage.making_lasting_objects():
            snapshot = self._store.load()
            self.pool = Pool(self._config(), snapshot, time.time(), ticks(), _tickets().__next__)
        self._outlet.start_over(list(snapshot.parcels))

    @property
    def is_leading(self) -> bool:
        return self._store.leadership.is_certain

    def wake(self) -> None:
        self._woken.set()

    async def committed(self) -> None:
        """Returns when all that the core has done so far is durable."""
        if not self.fault:
            self.wake()
            self._waiting.append(commit := asyncio.get_running_loop().create_future())
            await commit

    def share_of_page(self, is_continued: bool) -> float:
        """How much of a full page a query gets. Those that read on and on share one for each turn of the core."""
        self._readers += is_continued
        return 1 / min(_MOST_SHARES, max(1, self._readers, self._readers_before))

    async def next_change(self, patience: float) -> None:
        """Returns after the next commit, or after `patience` seconds."""
        self._watching.add(change := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([change], timeout=patience)
        finally:
            self._watching.remove(change)

    def refusal(self) -> Refusal:
        return Refusal(
            f"The queue cannot be stored, so it takes no new work ({self.fault}). No job is lost. "
            "Ask the administrator to free space in SPOOL, and try again.",
            "full",
        )

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._woken.clear()
            self._garbage.tend(await self._turn(), ticks())
            delay = self.pool.seconds_to_wake(time.time(), ticks())
            if delay == 0 or self._woken.is_set():
                await asyncio.sleep(0)
                continue
            alarm = None if delay == math.inf else loop.call_later(delay + 0.001, self.wake)
            await self._woken.wait()
            if alarm:
                alarm.cancel()

    async def _turn(self) -> int:
        """Returns how many jobs it changed."""
        self._readers_before, self._readers = max(self._readers, self._readers_before - 1), 0
        self._do_slice()
        for done in range(1, _SLICES_A_COMMIT):
            if not self.pool.is_filling_slots or (self._waiting and done >= _SLICES_BEFORE_A_REPLY):
                break
            await asyncio.sleep(0)
            self._do_slice()
        changes, orders = self.pool.take_effects()
        for line in self.lines.values():
            line.commit_begins()
        send = self._outlet.address(orders, changes.parcels)
        waiting, self._waiting = self._waiting, []
        if changes:
            try:
                await self._store.commit(changes)
            except StoreFull as error:
                self._waiting += waiting
                await self._sit_out(error)
                return 0
            self.mark += 1
            _release(self._watching)
        send()
        _release(waiting)
        return len(changes.jobs)

    def _do_slice(self) -> None:
        unread_seconds = max([line.longest_wait for line in self.lines.values()], default=0)
        self.pool.settle(time.time(), ticks(), unread_seconds)

    async def _sit_out(self, error: StoreFull) -> None:
        """The core is ahead of the store. Go back to what is stored, and wait until the store takes writes again."""
        _log.error("The store cannot be written, so no job starts and none is accepted: %s", error)
        self.fault = str(error)
        self._alerts.send(self._config(), "the store is full", str(self.refusal()))
        for waiter in self._waiting:
            if not waiter.done():
                waiter.set_exception(self.refusal())
        self._waiting = []
        self._load_again()
        while not await self._takes_writes():
            await asyncio.sleep(_PROBE_SECONDS)
        _log.info("The store can be written again.")
        self.fault = ""
        self._load_again()

    def _load_again(self) -> None:
        self._load()
        garbage.collect_all()  # The former core is full of cycles.

    async def _takes_writes(self) -> bool:
        try:
            for body in (_PROBE, None):
                await self._store.commit(Changes(records={("probe", ""): body}))
        except StoreFull as error:
            self.fault = str(error)
            return False
        return True

    async def prune(self) -> None:
        while True:
            now = time.time()
            kept = self._config().number("HISTORY_RETENTION_DAYS") * 86400
            try:
                while await self._store.prune(now - kept, now - 2 * RESERVATION_SECONDS):
                    await asyncio.sleep(0.1)
            except StoreFull as error:
                _log.warning("Old history was not deleted: %s", error)
            await asyncio.sleep(_PRUNE_SECONDS)

    async def finish(self) -> None:
        self.pool.scheduler.save(time.time())
        await self.committed()


def _release(waiters: Iterable[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)
