"""Hands each user's events to their helper, in order and in groups, and tells the manager what is on disk."""

import asyncio
import errno
import logging
import os
import re
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial

import msgspec

from kuntur.access.accounts import Accounts
from kuntur.access.site_log import append_to_site_log
from kuntur.access.uplink import Uplink
from kuntur.daemon import Daemon
from kuntur.eventlog.event import Event
from kuntur.eventlog.journal import Mark
from kuntur.eventlog.writer import Failures, Group, Piece
from kuntur.protocol.access import Delivered, Undeliverable
from kuntur.protocol.message import Refusal
from kuntur.queue.outbox import SITE, LogEvents
from kuntur.transfer.files import SPOOLED_LOGS
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.line import HelperCrashed
from kuntur.transfer.wire import Severed

# A parcel's pieces are numbered in the journal, so changing how they are cut is a change of its version.
_PIECE_EVENTS = 1000
_PIECE_BYTES = 2**20
_GROUP_EVENTS = 4000
_GROUP_BYTES = 4 * 2**20
_GROUP_LOGS = 200
_BUSY_EVENTS = 4
_PAUSE_AN_EVENT, _LEAST_PAUSE, _MOST_PAUSE = 0.001, 0.01, 0.04
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 30.0
_GIVE_UP_SECONDS = 7 * 86400
_SPOOLED = re.compile(re.escape(SPOOLED_LOGS) + r"([0-9]{1,18})\.([0-9]{1,18})")
_log = logging.getLogger(__name__)


class _Queued(msgspec.Struct):
    piece: Piece
    events: int
    size: int
    is_last: bool = False


class _Stuck:
    """A log that has failed. Its pieces wait here, out of the way of the user's other logs."""

    def __init__(self) -> None:
        self.queue: deque[_Queued] = deque()
        self.retry_at = 0.0
        self.pause = _FIRST_RETRY


class Logs:
    def __init__(self, daemon: Daemon, uplink: Uplink, accounts: Accounts, helpers: Helpers, site_journal: str) -> None:
        self._daemon = daemon
        self._uplink = uplink
        self._accounts = accounts
        self._helpers = helpers
        self._site_journal = site_journal
        self._scribes: dict[str, _Scribe] = {}

    def take(self, parcel: LogEvents) -> None:
        if parcel.owner == SITE:
            name, config = SITE, self._daemon.config
            parcel.path, parcel.is_xml = config.path("EVENT_LOG") or os.devnull, config.boolean("EVENT_LOG_USE_XML")
        else:
            name = self._accounts.local_name(parcel.owner)
        if spooled := _SPOOLED.fullmatch(parcel.path):
            parcel.path = self._accounts.job_folder(name, int(spooled[1]), int(spooled[2])) + ".log"
        # A user's scribe is never the site's, whatever the user's name.
        key = parcel.owner and f"/{name}"
        if key not in self._scribes:
            folder = self._site_journal if key == SITE else self._accounts.folder(name)
            append = self._append_for_site if key == SITE else partial(self._append_as, name)
            self._scribes[key] = _Scribe(name or "the pool", folder, self._uplink, append)
        self._scribes[key].take(parcel)

    async def _append_for_site(self, group: Group) -> Failures:
        return await asyncio.to_thread(append_to_site_log, self._daemon.config, group)

    async def _append_as(self, name: str, group: Group) -> Failures:
        async with self._helpers.line(await self._accounts.account(name)) as line:
            return await line.perform(group, Failures)

    def is_writing(self, local_name: str, path: str) -> bool:
        scribe = self._scribes.get(f"/{local_name}")
        return scribe is not None and path in scribe.pending.values()

    async def settle(self) -> None:
        """Returns once all that can be written now has been."""
        await asyncio.gather(*[scribe.is_at_rest.wait() for scribe in self._scribes.values()])


class _Scribe:
    """One user's events."""

    def __init__(self, name: str, folder: str, uplink: Uplink, append: Callable[[Group], Awaitable[Failures]]) -> None:
        self._name = name
        self._folder = folder
        self._uplink = uplink
        self._append = append
        self._fresh: deque[_Queued] = deque()
        self._stuck: dict[str, _Stuck] = {}
        self.pending: dict[int, str] = {}
        """The log of each parcel that is not yet written."""
        self._reported: set[int] = set()
        self._seen: Mark = (0, 0)
        self._has_news = asyncio.Event()
        self.is_at_rest = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    def take(self, parcel: LogEvents) -> None:
        # One that comes again has come from a manager that may have forgotten our complaint.
        self._reported.discard(parcel.serial)
        if parcel.serial not in self.pending:
            self.pending[parcel.serial] = parcel.path
            self._fresh.extend(_cut(parcel))
            self._fresh[-1].is_last = True
        self.is_at_rest.clear()
        self._has_news.set()

    async def _run(self) -> None:
        while True:
            self._has_news.clear()
            batch = self._next_batch()
            if not batch:
                await self._rest()
                continue
            self._account_for(batch, await self._write(batch))
            # Each group costs two syncs, so in a burst of jobs it pays to let the next one grow.
            if not self._fresh and (events := sum(len(queued.piece.events) for queued in batch)) >= _BUSY_EVENTS:
                await asyncio.sleep(min(max(events * _PAUSE_AN_EVENT, _LEAST_PAUSE), _MOST_PAUSE))

    async def _rest(self) -> None:
        self.is_at_rest.set()
        retry_at = min((stuck.retry_at for stuck in self._stuck.values()), default=None)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if retry_at is None else retry_at - time.monotonic()):
                await self._has_news.wait()

    def _next_batch(self) -> list[_Queued]:
        """For each log, the oldest pieces that are not yet written."""
        batch = _Batch()
        while self._fresh and not batch.is_full:
            queued = self._fresh.popleft()
            self._seen = max(self._seen, queued.piece.mark)
            if stuck := self._stuck.get(queued.piece.path):
                # The event may be a release, by an owner who has just mended the log.
                stuck.queue.append(queued)
                stuck.retry_at = 0
            else:
                batch.add(queued)
        now = time.monotonic()
        for stuck in self._stuck.values():
            while stuck.retry_at <= now and stuck.queue and not batch.is_full:
                batch.add(stuck.queue.popleft())
        return batch.queued

    async def _write(self, batch: list[_Queued]) -> dict[str, tuple[int, str]]:
        """The errno and the reason for each log that fails. Trouble that is no log's fault is waited out."""
        pieces = [queued.piece for queued in batch]
        held_back = [path for path, stuck in self._stuck.items() if stuck.queue]
        group = Group(self._folder, pieces, self._seen, held_back)
        pause = _FIRST_RETRY / 8
        while True:
            try:
                failures = await self._append(group)
                return {path: (number, os.strerror(number)) for path, number in failures.items()}
            except (Severed, HelperCrashed, Refusal, OSError) as error:
                if isinstance(error, Refusal) and error.code != "unavailable":
                    return {piece.path: (errno.EACCES, str(error).rstrip(".")) for piece in pieces}
                _log.warning("The events of %s must wait: %s", self._name, error)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY / 4)

    def _account_for(self, batch: list[_Queued], failures: dict[str, tuple[int, str]]) -> None:
        done = [queued for queued in batch if queued.piece.path not in failures]
        for queued in reversed(batch):
            if queued.piece.path in failures:
                self._stuck.setdefault(queued.piece.path, _Stuck()).queue.appendleft(queued)
        for path in failures.keys() & self._stuck.keys():
            done += self._postpone(path, *failures[path])
        self._stuck = {path: stuck for path, stuck in self._stuck.items() if stuck.queue}
        if serials := [queued.piece.mark[0] for queued in done if queued.is_last]:
            for serial in serials:
                del self.pending[serial]
            self._reported.difference_update(serials)
            self._uplink.send(Delivered(serials))

    def _postpone(self, path: str, number: int, reason: str) -> list[_Queued]:
        """Report a failed log, and return the pieces that have waited too long to be kept."""
        stuck = self._stuck[path]
        if stuck.pause == _FIRST_RETRY:
            _log.warning("The event log %s of %s cannot be written: %s.", path, self._name, reason)
        stuck.retry_at, stuck.pause = time.monotonic() + stuck.pause, min(2 * stuck.pause, _LONGEST_RETRY)
        for serial in sorted({queued.piece.mark[0] for queued in stuck.queue} - self._reported):
            self._reported.add(serial)
            self._uplink.send(Undeliverable(serial, f"Cannot write the event log {path}: {reason}.", number))
        expired = []
        while stuck.queue and all(event.at < time.time() - _GIVE_UP_SECONDS for event in stuck.queue[0].piece.events):
            expired.append(stuck.queue.popleft())
        if expired:
            _log.warning("Giving up on the events that have waited a week for %s.", path)
        return expired


class _Batch:
    def __init__(self) -> None:
        self.queued: list[_Queued] = []
        self.is_full = False
        self._events = self._size = 0
        self._paths: set[str] = set()

    def add(self, queued: _Queued) -> None:
        self.queued.append(queued)
        self._events += queued.events
        self._size += queued.size
        self._paths.add(queued.piece.path)
        self.is_full = self._events >= _GROUP_EVENTS or self._size >= _GROUP_BYTES or len(self._paths) >= _GROUP_LOGS


def _cut(parcel: LogEvents) -> Iterator[_Queued]:
    """At least one piece. One event may stand for a million jobs."""
    piece = Piece((parcel.serial, 0), parcel.path, [], parcel.is_xml)
    queued = _Queued(piece, 0, 0)
    for event in parcel.events:
        size = len(msgspec.msgpack.encode(event.fields))
        for first in range(0, event.count, _PIECE_EVENTS):
            count = min(_PIECE_EVENTS, event.count - first)
            if queued.events >= _PIECE_EVENTS or queued.size >= _PIECE_BYTES:
                yield queued
                piece = Piece((parcel.serial, piece.mark[1] + 1), parcel.path, [], parcel.is_xml)
                queued = _Queued(piece, 0, 0)
            piece.events.append(Event(event.code, event.cluster, event.proc + first, event.at, event.fields, count))
            queued.events += count
            queued.size += count * size
    yield queued
