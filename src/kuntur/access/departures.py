"""When jobs leave the queue: their spool folders are freed, and PER_JOB_HISTORY_DIR gets their records."""

import asyncio
import logging
import os
from contextlib import suppress

from kuntur.access.accounts import Accounts
from kuntur.access.logs import Logs
from kuntur.access.tasks import FreeSpool
from kuntur.access.uplink import Uplink
from kuntur.classad import ClassAd
from kuntur.daemon import Daemon
from kuntur.durable import sync_folder_if_possible
from kuntur.eventlog.journal import open_journal
from kuntur.protocol.access import Delivered
from kuntur.protocol.message import Refusal
from kuntur.queue.outbox import Departures
from kuntur.transfer.delivery import create
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.line import HelperCrashed
from kuntur.transfer.wire import Severed

_RETRY_SECONDS = 5
_LOG_SECONDS = 0.5
_log = logging.getLogger(__name__)


class Farewells:
    def __init__(
        self, daemon: Daemon, uplink: Uplink, accounts: Accounts, helpers: Helpers, logs: Logs, folder: str
    ) -> None:
        """`folder` holds the journal of the records."""
        self._daemon = daemon
        self._uplink = uplink
        self._accounts = accounts
        self._helpers = helpers
        self._logs = logs
        self._folder = folder
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._unrecorded: list[Departures] = []
        self._recording = asyncio.Lock()

    def take(self, parcel: Departures) -> None:
        if parcel.serial not in self._tasks:
            self._unrecorded.append(parcel)
            self._tasks[parcel.serial] = asyncio.create_task(self._see_off(parcel))

    async def _see_off(self, parcel: Departures) -> None:
        await self._record()
        await self._free(parcel)
        del self._tasks[parcel.serial]
        self._uplink.send(Delivered([parcel.serial]))

    async def _record(self) -> None:
        """Whoever gets the lock writes for all who wait."""
        async with self._recording:
            parcels, self._unrecorded = self._unrecorded, []
            while parcels and (records := self._daemon.config.get("PER_JOB_HISTORY_DIR")):
                try:
                    await asyncio.to_thread(write_records, parcels, records, self._folder)
                    return
                except OSError as error:
                    _log.warning("PER_JOB_HISTORY_DIR must wait for its records: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _free(self, parcel: Departures) -> None:
        name = self._accounts.local_name(parcel.owner)
        folders = []
        for wire in parcel.ads:
            ad = ClassAd.from_wire({key: wire[key] for key in ("ClusterId", "ProcId")})
            folders.append(self._accounts.job_folder(name, ad.integer("ClusterId"), ad.integer("ProcId")))
            if "SUBMIT_UserLog" in wire:
                folders.append(folders[-1] + ".log")
                while self._logs.is_writing(name, folders[-1]):
                    await asyncio.sleep(_LOG_SECONDS)
        while folders := list(filter(os.path.lexists, folders)):
            try:
                async with self._helpers.line(await self._accounts.account(name)) as line:
                    await line.perform(FreeSpool(folders), type(None))
            except Severed:
                await asyncio.sleep(_RETRY_SECONDS)
            except (HelperCrashed, Refusal) as error:
                _log.warning("The spool folder %s stays: %s", folders[0], error)
                return


def write_records(parcels: list[Departures], folder: str, journal_folder: str) -> None:
    """Each job's file appears once and whole, even if a probe takes it away and the parcel comes again.

    The files wait under hidden names until the journal says that they are written. From then on, a hidden name that
    is missing has been renamed already.
    """
    os.makedirs(folder, exist_ok=True)
    names = []
    with open_journal(journal_folder) as journal:
        for parcel in parcels:
            for wire in parcel.ads:
                ad = ClassAd.from_wire(wire)
                names.append(f"history.{ad.integer('ClusterId')}.{ad.integer('ProcId')}")
                if (parcel.serial, 0) > journal.state.through:
                    _write_hidden(f"{folder}/.{names[-1]}", ad)
        sync_folder_if_possible(folder)
        journal.state.through = max(journal.state.through, *[(parcel.serial, 0) for parcel in parcels])
        journal.save()
    for name in names:
        with suppress(FileNotFoundError):
            os.rename(f"{folder}/.{name}", f"{folder}/{name}")
    sync_folder_if_possible(folder)


def _write_hidden(path: str, ad: ClassAd) -> None:
    with open(create(os.fsencode(path), 0o644), "w", encoding="utf-8") as file:
        file.write(ad.to_text())
        file.flush()
        os.fsync(file.fileno())
