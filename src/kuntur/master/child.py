"""One daemon, as its master sees it: started, restarted when it fails, and stopped."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Coroutine
from typing import Any, Protocol

from kuntur.config import Config
from kuntur.daemon.mail import Alerts
from kuntur.errors import KunturError
from kuntur.master.logfiles import open_log
from kuntur.master.roles import Role
from kuntur.protocol.admin import DaemonFacts
from kuntur.protocol.frames import body_of
from kuntur.protocol.link import Link, OnAsk, Peer
from kuntur.protocol.message import Message, pack
from kuntur.protocol.stream import StreamTransport
from kuntur.protocol.supervision import CHANNEL_VARIABLE, DaemonReady, DaemonTrouble, GridJobsWait, Setup, StopDaemon

MODES = ("", "peaceful", "graceful", "fast")
_HEALTHY_SECONDS = 30
_TRIES_TO_EVICT = 3
_log = logging.getLogger(__name__)


class Parent(Protocol):
    answer_manager: OnAsk

    @property
    def config(self) -> Config: ...
    def descriptors_for(self, role: Role) -> list[int]: ...
    async def setup_for(self, role: Role) -> Setup: ...
    def child_changed(self) -> None: ...
    def in_background(self, work: Coroutine[Any, Any, Any]) -> None: ...
    async def summon_router(self) -> None: ...


class Child:
    def __init__(self, role: Role, parent: Parent) -> None:
        self.role = role
        self.link: Link | None = None
        self.state = "off"
        self.failures = 0
        self.trouble = ""
        self._last_trouble = ""
        self._note = ""
        self._parent = parent
        self._alerts = Alerts()
        self._is_wanted = False
        self._stop_mode = ""
        self._process: asyncio.subprocess.Process | None = None
        self._keeping: asyncio.Task[None] | None = None
        self._is_due = asyncio.Event()
        self._deadline: asyncio.TimerHandle | None = None

    def facts(self) -> DaemonFacts:
        pid = self._process.pid if self._process else 0
        log = os.path.join(self._parent.config.path("LOG"), self.role.log)
        trouble = self.trouble or self._last_trouble * (self.state == "starting")
        note = self._note * (self.state == "running")
        return DaemonFacts(self.role.name, self.state, pid, self.failures, trouble, log, note)

    def start(self) -> None:
        """One that is stopping starts again when it has stopped, and one that waits to be restarted starts now."""
        self._is_wanted = True
        self._is_due.set()
        if self._keeping is None or self._keeping.done():
            self.state, self.failures = "starting", 0
            self._keeping = asyncio.create_task(self._keep_running())

    def stop(self, mode: str) -> None:
        """A worker evicts its jobs, or with `peaceful` waits for them."""
        self._is_wanted = False
        self._is_due.set()
        if self.state == "off" or self._stop_mode == "killed" or MODES.index(mode) <= MODES.index(self._stop_mode):
            return
        _log.info("Stopping the %s: %s.", self.role.name, mode)
        self._stop_mode, self.state = mode, "stopping"
        if self.link:
            self.link.send(StopDaemon(mode))
        self._cancel_deadline()
        later, config = asyncio.get_running_loop().call_later, self._parent.config
        if mode == "graceful":
            self._deadline = later(config.integer("SHUTDOWN_GRACEFUL_TIMEOUT"), self._hurry)
        elif mode == "fast":
            self._deadline = later(config.integer("SHUTDOWN_FAST_TIMEOUT"), self._kill)

    def leave(self) -> None:
        """Stop it and leave its jobs running. A worker keeps nothing that its keeper lacks, so it is simply killed."""
        if self.role.stage:
            self.stop("fast")
        elif self.state != "off":
            self._is_wanted = False
            self._is_due.set()
            self._kill()

    async def stopped(self) -> None:
        while self._keeping and not self._keeping.done() and not self._is_wanted:
            await asyncio.wait([self._keeping], timeout=1)

    def _hurry(self) -> None:
        was_wanted = self._is_wanted
        self.stop("fast")
        self._is_wanted = was_wanted

    def _kill(self) -> None:
        self._stop_mode = "killed"
        if self._process:
            _log.info("Killing the %s, process %d.", self.role.name, self._process.pid)
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()

    def _cancel_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()

    async def _keep_running(self) -> None:
        tries = 0
        # A worker that died before it had evicted its jobs is started again to do so.
        while self._is_wanted or (self._stop_mode in MODES[1:] and not self.role.stage and tries < _TRIES_TO_EVICT):
            began = time.monotonic()
            ending = await self._run()
            tries += bool(self._stop_mode)
            if self._stop_mode and (not ending or self._stop_mode == "killed" or self._is_wanted):
                self._end_stop()
            elif not self._stop_mode:
                await self._back_off(ending or "exited unasked", time.monotonic() - began)
        self._end_stop()
        self._enter("off")

    def _end_stop(self) -> None:
        self._stop_mode = ""
        self._cancel_deadline()

    async def _back_off(self, ending: str, lasted: float) -> None:
        self.failures = 1 if lasted > _HEALTHY_SECONDS else self.failures + 1
        # One that got as far as serving is worth starting soon, however often it has died.
        ceiling = 1 if self.state == "running" else self._parent.config.integer("MASTER_BACKOFF_CEILING")
        pause = min(0.025 * (2 ** min(self.failures - 1, 30) - 1), ceiling)
        _log.error("The %s %s. It starts again in %.2f s. %s", self.role.name, ending, pause, self.trouble)
        facts = self.facts()
        story = f"The {facts.title} {ending}, and its master starts it again. {self.trouble}\nSee {facts.log}"
        self._alerts.send(self._parent.config, f"the {facts.title} has died", story)
        self.trouble = self.trouble or f"It {ending}."
        self._enter("waiting")
        self._is_due.clear()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._is_due.wait(), pause)

    async def _run(self) -> str:
        """Run the daemon once. Returns how it failed, or nothing."""
        self._last_trouble, self.trouble = self.trouble, ""
        self._enter("stopping" if self._stop_mode else "starting")
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                self._process = process = await self._spawn(theirs)
        except (OSError, KunturError) as error:
            ours.close()
            return f"could not be started: {error}"
        if self._stop_mode == "killed":
            self._kill()
        talking = asyncio.create_task(self._talk(await StreamTransport.open(ours)))
        status = await process.wait()
        # Its last words may still be unread.
        await asyncio.wait([talking], timeout=0.2)
        talking.cancel()
        self._process = self.link = None
        if status < 0:
            return f"was killed by {signal.Signals(-status).name}"
        return f"exited with status {status}" if status else ""

    async def _spawn(self, channel: socket.socket) -> asyncio.subprocess.Process:
        with open_log(self._parent.config, self.role.log) as log:
            return await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", *self.role.arguments),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, CHANNEL_VARIABLE: str(channel.fileno())},
                pass_fds=[channel.fileno(), *self._parent.descriptors_for(self.role)],
                process_group=0,
            )

    async def _talk(self, transport: StreamTransport) -> None:
        with contextlib.closing(transport), contextlib.suppress(ConnectionError):
            transport.post(body_of(pack(await self._parent.setup_for(self.role))))
            self.link = link = Link(transport, Peer("", self.role.name))
            if self._stop_mode in MODES[1:]:
                link.send(StopDaemon(self._stop_mode))
            await link.serve(self._hear, self._parent.answer_manager if self.role.name == "manager" else None)

    def _hear(self, messages: list[Message]) -> None:
        for message in messages:
            if isinstance(message, DaemonTrouble):
                self.trouble = message.reason
            elif isinstance(message, DaemonReady) and self.state in ("starting", "running"):
                self.state, self._note = "running", message.note
            elif isinstance(message, GridJobsWait):
                self._parent.in_background(self._parent.summon_router())
        self._parent.child_changed()

    def _enter(self, state: str) -> None:
        self.state = state
        self._parent.child_changed()
