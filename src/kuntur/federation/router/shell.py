"""Feeds the router's core from the manager's link, and carries out its effects."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Coroutine
from typing import Any

from kuntur.config.user_maps import load_user_maps
from kuntur.daemon import Daemon
from kuntur.errors import KunturError
from kuntur.federation.router.core import Router
from kuntur.federation.router.effects import Drop, Interrupt, Save, Step, Tell, Visit
from kuntur.federation.router.errand import Errand
from kuntur.federation.router.journal import Journal
from kuntur.federation.router.routes import Table
from kuntur.federation.router.steps import Steps
from kuntur.protocol import away, work
from kuntur.protocol.link import Link
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request

_log = logging.getLogger(__name__)


class Shell:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._journal = Journal(os.path.join(daemon.config.path("SPOOL"), "router"))
        self._table = self._read_table()
        self._router = Router(self._table, self._journal.instance, self._journal.load(), time.time())
        self._steps = Steps(daemon, self._router.prefix)
        self._link: Link | None = None
        self._has_news = asyncio.Event()
        self._tasks = asyncio.TaskGroup()
        self._running: set[asyncio.Task[None]] = set()
        self._troubles: dict[object, str] = {}
        self._phases: dict[int, str] = {}
        self._said: str | None = None
        daemon.on_reconfig(self._reconfigure)

    async def run(self) -> None:
        """Copies go on in the other systems while the router is stopped."""
        try:
            async with self._tasks:
                self._start(self._daemon.stay_connected(self._converse))
                self._start(self._serve())
                await self._daemon.stopped()
                for task in self._running:
                    task.cancel()
        finally:
            await self._steps.close()

    def _read_table(self) -> Table:
        load_user_maps(self._daemon.config)
        table = Table(self._daemon.config)
        for finding in (*table.mistakes, *table.advice):
            _log.warning("%s", finding)
        return table

    def _reconfigure(self) -> None:
        """A start goes on without a broken route, as copies need looking after. A reconfig may not break one."""
        table, known = self._read_table(), {finding.problem for finding in self._table.mistakes}
        for finding in table.mistakes:
            if finding.problem not in known:
                raise KunturError(str(finding))
        self._table = table
        self._router.configure(table)
        self._has_news.set()
        self._say_ready()

    def _say_ready(self) -> None:
        """`kuntur status` shows the note beside the daemon."""
        notes = [f"A route is off. {finding}" for finding in self._table.mistakes[:1]]
        notes += [f"No answer from {subject}: {trouble}" for subject, trouble in self._router.silences()[:1]]
        if self._link and (note := " ".join(notes)) != self._said:
            self._daemon.ready(note)
            self._said = note

    async def _converse(self, link: Link) -> None:
        self._carry_out()
        access_point, attempts = self._daemon.access_point, self._router.attempts()
        name = f"router@{access_point}"
        link.send(work.WorkerHello(name, self._journal.instance, [], attempts, access_point, time.time(), True))
        self._link = link
        self._router.linked(time.time())
        self._has_news.set()
        self._say_ready()
        try:
            await link.serve(self._hear, self._answer)
        finally:
            self._link = None
            self._router.unlinked()

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            self._router.hear(message, time.time())
            if isinstance(message, work.DialChannel) and message.attempt in self._router.errands:
                self._start(self._steps.serve_channel(self._router.errands[message.attempt], message))
        self._has_news.set()

    async def _answer(self, _: Caller | None, request: Request[Any]) -> Message:
        if isinstance(request, away.CheckChannel):
            return _check_channel(self._router.errands.get(request.attempt), request.purpose)
        if not isinstance(request, away.AskProspects):
            raise Refusal(f"The router does not answer {type(request).__name__}.", "unsupported")
        return self._router.prospects(request, time.time())

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._has_news.clear()
            self._carry_out()
            self._say_ready()
            wake = self._router.next_wake
            alarm = loop.call_later(max(wake - time.time(), 0.01), self._has_news.set) if wake < math.inf else None
            await self._has_news.wait()
            if alarm:
                alarm.cancel()

    def _carry_out(self) -> None:
        saved = set()
        for effect in self._router.settle(time.time()):
            match effect:
                # An errand is written as it is now, so once in a turn is enough.
                case Save(errand) if errand.attempt not in saved:
                    saved.add(errand.attempt)
                    self._save(errand)
                case Drop(attempt):
                    self._journal.drop(attempt)
                    self._phases.pop(attempt, None)
                case Tell(message) if self._link:
                    self._link.send(message)
                case Step(errand):
                    self._start(self._step(errand))
                case Interrupt(attempt):
                    self._steps.interrupt(attempt)
                case Visit():
                    self._start(self._visit(effect))

    def _save(self, errand: Errand) -> None:
        self._journal.save(errand)
        if self._phases.get(errand.attempt) != errand.phase:
            self._phases[errand.attempt] = errand.phase
            level = logging.INFO if errand.phase in ("placed", "over") else logging.DEBUG
            ending = errand.outcome and (errand.outcome.reason or errand.outcome.kind)
            place = f"{errand.site.resource} {errand.copy_id}".strip()
            _log.log(level, "Job %d.%d is %s: %s. %s", *errand.job, errand.phase, place, ending or "")

    async def _step(self, errand: Errand) -> None:
        result = await self._steps.perform(errand)
        self._note("Job {}.{}".format(*errand.job), result.trouble)
        self._router.finished(errand.attempt, result, time.time())
        self._has_news.set()

    async def _visit(self, visit: Visit) -> None:
        sighting = await self._steps.visit(visit)
        self._note(f"{visit.site.resource}, as {visit.site.owner}", sighting.trouble)
        self._router.visited(visit, sighting, time.time())
        self._has_news.set()

    def _note(self, subject: str, trouble: str) -> None:
        """A trouble is logged once for as long as it lasts."""
        if self._troubles.pop(subject, "") != trouble:
            _log.warning("%s: %s", subject, trouble or "The trouble is over.")
        if trouble:
            self._troubles[subject] = trouble

    def _start(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._running.add(task := self._tasks.create_task(coroutine))
        task.add_done_callback(self._running.discard)


def _check_channel(errand: Errand | None, purpose: str) -> Done:
    if errand is None:
        raise Refusal("The job's copy has ended.", "unavailable")
    site, copy = errand.site, errand.copy_id
    if site.is_slurm and purpose == "tail":
        return Done()
    problem = f"The job runs in {site.title}, as job {copy} there, and cannot be reached from here."
    if site.is_slurm:
        raise Refusal(f"{problem} Try: srun --jobid {copy} --overlap --pty bash", "unsupported")
    command = "condor_tail" if purpose == "tail" else "condor_ssh_to_job"
    raise Refusal(f"{problem} On that access point, run: {command} {copy}", "unsupported")
