"""The work of each phase of an errand, and of a visit. Every command is run, and every file touched, as the owner."""

import asyncio
import logging
import os
import pwd
import sysconfig
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from kuntur.daemon import Daemon
from kuntur.errors import KunturError
from kuntur.federation.batch import BatchSystem, Commands, HTCondor, Refused, Slurm, Unreachable, take_stock
from kuntur.federation.router import fates
from kuntur.federation.router.effects import Result, Sighting, Visit
from kuntur.federation.router.errand import Errand
from kuntur.federation.router.pool_copy import pool_work
from kuntur.federation.router.sites import Site
from kuntur.federation.router.slurm_copy import NOTES, slurm_ending, slurm_work
from kuntur.protocol.work import DialChannel
from kuntur.slots import reasons
from kuntur.slots.outcome import Outcome
from kuntur.transfer.account import Account
from kuntur.transfer.courier import Courier
from kuntur.transfer.failure import OUTPUT_ERROR, TransferFailed
from kuntur.transfer.plan import Plan

_T = TypeVar("_T")

_COMMANDS_A_SITE = 4
_COMMANDS_AN_OWNER = 12
_MOST_THREADS = 128
_LARGE_FOLDER_SECONDS = 3600
_COLLECTIONS = 3
_REMOVE = 'rm -rf -- "$1" 2>/dev/null || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }'
_MAKE = f'{_REMOVE}; mkdir -m 700 -- "$1" "$1/sandbox"'
_LIST = 'find "$1/sandbox" -mindepth 1 -maxdepth 1 -printf "%f/"'
_READ_NOTES = f'[ ! -f "$1/{NOTES}" ] || head -c 65536 "$1/{NOTES}"'
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Place:
    """An errand's folder here, and the means to work on it."""

    folder: str
    plan: Plan
    system: BatchSystem

    def shell(self, script: str) -> str:
        commands = Commands("/bin", account=self.plan.account)
        return commands.output_of("sh", "-c", script, "sh", self.folder, patience=_LARGE_FOLDER_SECONDS)


class Steps:
    def __init__(self, daemon: Daemon, prefix: str) -> None:
        self._daemon = daemon
        self._prefix = prefix
        self._courier = Courier(daemon, looks_into_sandboxes=False)
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._turns: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self._transfers: dict[int, asyncio.Future[Any]] = {}
        self._failed_collections: dict[int, int] = {}

    async def close(self) -> None:
        await self._courier.close()

    async def perform(self, errand: Errand) -> Result:
        if not errand.is_out and not errand.has_folder:
            return Result()
        work = {"staging": self._stage, "submitting": self._submit, "returning": self._return}
        try:
            return await work.get(errand.phase, self._clear)(errand, await self._place(errand))
        except Unreachable as error:
            return Result(trouble=str(error))
        except Exception as error:
            # The errand is stored, so a fault that ended the router would end it again at each start, for every user.
            if not isinstance(error, KunturError):
                _log.exception("Job %d.%d could not be handled.", *errand.job)
            if not errand.is_out:
                return Result(trouble=str(error))
            return Result(outcome=_failure_of(errand, error))

    def interrupt(self, attempt: int) -> None:
        """Only a transfer can be cut short."""
        if transfer := self._transfers.get(attempt):
            transfer.cancel()

    async def visit(self, visit: Visit) -> Sighting:
        try:
            async with self._turn(("visits", visit.site.owner), _COMMANDS_AN_OWNER):
                return await self._in_thread(lambda: _visit(self._system(visit.site), visit, self._prefix))
        except KunturError as error:
            return Sighting(None, str(error))

    async def serve_channel(self, errand: Errand, dial: DialChannel) -> None:
        """Only a job in Slurm writes where it can be read from here. For any other, the user is hung up on."""
        with suppress(KunturError, ConnectionError):
            plan = (await self._place(errand)).plan
            if dial.purpose == "tail" and errand.site.is_slurm:
                await self._courier.serve_tail(plan, dial)
            else:
                (await self._courier.open_channel(plan, dial.secret))[1].close()

    async def _stage(self, errand: Errand, place: _Place) -> Result:
        try:
            await self._in_turn(errand, partial(place.shell, _MAKE))
        except Unreachable as error:
            reason = f"its folder cannot be made in JOB_ROUTER_STAGING_DIR: {error}"
            return Result(outcome=fates.failure(errand, reason, time.time(), reasons.BAD_WORKING_FOLDER))
        return Result(manifest=await self._transfer(errand, lambda: self._courier.fetch_inputs(place.plan)))

    async def _submit(self, errand: Errand, place: _Place) -> Result:
        def submit() -> str:
            if errand.outcome:
                return ""
            if errand.site.is_slurm:
                return place.system.submit(slurm_work(errand, place.plan, place.folder))
            arrived = sorted(place.shell(_LIST).split("/")[:-1]) if place.plan.uses_transfer else []
            return place.system.submit(pool_work(errand, place.plan, arrived))

        return Result(copy_id=await self._in_turn(errand, submit))

    async def _return(self, errand: Errand, place: _Place) -> Result:
        plan = place.plan
        if errand.site.is_slurm:
            notes = await self._in_turn(errand, partial(place.shell, _READ_NOTES))
            outcome, began_at = slurm_ending(errand, plan, notes, time.time())
            has_streams = bool(began_at)
        else:
            outcome, has_streams = fates.verdict_on_ended(errand, time.time()), False
            began_at = fates.time_in(errand.seen, "JobCurrentStartDate", errand, outcome.at) * (
                outcome.kind == "exited"
            )
        try:
            if outcome.kind == "exited":
                await self._collect(errand, place)
            if outcome.kind == "exited" or (outcome.kind == "failed" and has_streams):
                occasion = plan.occasion_of_exit(outcome.exit_code) if outcome.kind == "exited" else "failure"
                send = partial(self._courier.send_outputs, plan, errand.manifest, occasion)
                outcome.usage = outcome.usage | await self._transfer(errand, send)
        except TransferFailed as error:
            if outcome.kind == "exited":
                failed = _failure_of(errand, error)
                failed.reason, failed.usage = reasons.with_crash(failed.reason, outcome), outcome.usage
                outcome = failed
        return Result(outcome=outcome, executed_at=began_at)

    async def _collect(self, errand: Errand, place: _Place) -> None:
        """Output that a system which answers will not give is given up after a few tries."""
        try:
            await self._in_turn(errand, partial(place.system.collect, errand.copy_id))
        except Unreachable as error:
            await self._in_turn(errand, partial(place.system.survey, errand.tag))
            failures = self._failed_collections[errand.attempt] = self._failed_collections.get(errand.attempt, 0) + 1
            if failures < _COLLECTIONS:
                raise
            raise TransferFailed(
                f"Its output cannot be fetched from {errand.site.title}: {error}", OUTPUT_ERROR
            ) from None

    async def _clear(self, errand: Errand, place: _Place) -> Result:
        self._failed_collections.pop(errand.attempt, None)
        await self._in_turn(errand, partial(place.shell, _REMOVE))
        return Result()

    async def _transfer(self, errand: Errand, begin: Callable[[], Awaitable[_T]]) -> _T:
        if errand.outcome is None:
            transfer: asyncio.Future[_T] = asyncio.ensure_future(begin())
            self._transfers[errand.attempt] = transfer
            await asyncio.wait([transfer])
            del self._transfers[errand.attempt]
            if not transfer.cancelled():
                return transfer.result()
        raise Unreachable("The job was stopped.")

    async def _place(self, errand: Errand) -> _Place:
        account, home = await self._in_thread(partial(self._account, errand.site.owner))
        within = home + errand.staging[1:] if errand.staging.partition("/")[0] == "~" else errand.staging
        folder, ad = os.path.join("/", within, f".{errand.tag}"), errand.ad
        uses_transfer = ad.string("ShouldTransferFiles", "YES").upper() != "NO"
        plan = Plan(errand.start, ad, f"{folder}/sandbox", account, uses_transfer)
        return _Place(folder, plan, _system(errand.site, account, uses_transfer))

    def _system(self, site: Site) -> BatchSystem:
        return _system(site, self._account(site.owner)[0], False)

    def _account(self, owner: str) -> tuple[Account, str]:
        """With its home. A directory service may be slow."""
        if not self._daemon.is_shared:
            return Account(os.geteuid(), os.getegid(), (), owner), os.path.expanduser("~")
        name, _, domain = owner.rpartition("@")
        with suppress(KeyError, ValueError):
            entry = pwd.getpwnam(name)
            if entry.pw_uid and domain.lower() == self._daemon.config.string("UID_DOMAIN").lower():
                groups = tuple(os.getgrouplist(name, entry.pw_gid))
                return Account(entry.pw_uid, entry.pw_gid, groups, name), entry.pw_dir
        raise Unreachable(f"{owner} has no account on the access point.")

    async def _in_turn(self, errand: Errand, work: Callable[[], _T]) -> _T:
        """One user's slow systems take few threads, however many their jobs name."""
        async with self._turn(errand.site, _COMMANDS_A_SITE), self._turn(errand.site.owner, _COMMANDS_AN_OWNER):
            return await self._in_thread(work)

    def _turn(self, whose: object, most: int) -> asyncio.Semaphore:
        return self._turns.setdefault(whose, asyncio.Semaphore(most))

    async def _in_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)


def _system(site: Site, account: Account, uses_transfer: bool) -> BatchSystem:
    if site.is_slurm:
        return Slurm(Commands(site.commands, {"SLURM_CONF": site.config} if site.config else {}, account))
    folder = site.commands or sysconfig.get_path("scripts")
    commands = Commands(folder, {"CONDOR_CONFIG": site.config} if site.config else {}, account)
    _, name, pool = site.resource
    return HTCondor(commands, name, pool, spools=uses_transfer and site.spools)


def _visit(system: BatchSystem, visit: Visit, prefix: str) -> Sighting:
    trouble = ""
    pause, resume = partial(system.pause, is_paused=True), partial(system.pause, is_paused=False)
    acts: list[Callable[[list[str]], None]] = [system.cancel, system.forget, system.admit, pause, resume]
    for act, ids in zip(acts, (visit.cancel, visit.forget, visit.admit, visit.pause, visit.resume), strict=True):
        try:
            act(ids)
        except Unreachable as error:
            trouble = str(error)
    expected = {tag: job for tag, job in visit.expected.items() if job and job not in visit.cancel}
    return Sighting(take_stock(system, prefix, expected), trouble)


def _failure_of(errand: Errand, error: Exception) -> Outcome:
    now = time.time()
    if not isinstance(error, TransferFailed):
        verb = f"{errand.site.title} does not take it" if isinstance(error, Refused) else "it cannot be sent on"
        return fates.failure(errand, f"{verb}: {error}", now)
    if error.is_stale:
        return fates.setback(errand, error.reason, now)
    return Outcome("failed", now, reason=error.reason, code=error.code, subcode=error.subcode)
