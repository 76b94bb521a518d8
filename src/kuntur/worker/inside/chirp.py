"""The worker's part of condor_chirp: what a job may do, and the delayed updates that outlast the manager's absence."""

import asyncio
import logging
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from kuntur.classad import UNDEFINED, unparse
from kuntur.classad.wire import from_wire
from kuntur.protocol.inside import AttributeText, GetAttribute, JobRequest, LogText, SetAttribute
from kuntur.protocol.message import Done, Message, Refusal
from kuntur.slots.run import Run
from kuntur.transfer.plan import Plan

if TYPE_CHECKING:
    from kuntur.worker.worker import Worker

_RETRY_SECONDS = 1.0
_DELAYED_PATIENCE = 2.0
_log = logging.getLogger(__name__)


async def ask_manager(worker: "Worker", run: Run, request: JobRequest[Any]) -> Message:
    link, start = worker.execution.link, worker.execution.starts.get(run.id)
    if link is None or start is None:
        raise Refusal("The job's worker cannot reach the manager.", "unavailable")
    request.attempt, request.ticket = start.attempt, start.ticket
    try:
        reply: Message = await link.ask(request)
    except Refusal as refusal:
        if refusal.code == "unavailable" and isinstance(request, LogText):  # A second try could log it twice.
            raise Refusal(f"The line may not have been logged. {refusal}") from None
        raise
    return reply


class _Delayed:
    def __init__(self) -> None:
        self.latest: dict[str, SetAttribute] = {}
        self.unsent: set[str] = set()


class Chirps:
    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._delayed: WeakKeyDictionary[Plan, _Delayed] = WeakKeyDictionary()

    def check(self, run: Run, ability: Literal["IO", "UPDATES", "DELAYED"]) -> None:
        for knob in ("ENABLE_CHIRP", f"ENABLE_CHIRP_{ability}"):
            if not self._worker.daemon.config.boolean(knob):
                raise Refusal(f"This machine does not allow that: {knob} is false.", "denied")
        has_proxy = run.ad.boolean("WantIOProxy")
        if ability == "DELAYED":
            if not run.ad.boolean("WantDelayedUpdates", True):
                raise Refusal("The job's WantDelayedUpdates is false.", "denied")
        elif not (has_proxy if ability == "IO" else run.ad.boolean("WantRemoteUpdates", has_proxy)):
            raise Refusal("The job may not do that. Submit it with: want_io_proxy = true", "denied")

    async def answer(self, run: Run, request: GetAttribute | SetAttribute | LogText) -> Message:
        if isinstance(request, LogText) or not request.is_delayed:
            self.check(run, "UPDATES")
            return await ask_manager(self._worker, run, request)
        self.check(run, "DELAYED")
        delayed = self._delayed.setdefault(self._worker.execution.placements[run.id].plan, _Delayed())
        if isinstance(request, SetAttribute):
            await self._set(run, delayed, request)
            return Done()
        last = delayed.latest.get(request.name.lower())
        value = from_wire(last.value) if last else run.ad.get(request.name)
        return AttributeText(unparse(UNDEFINED if value is None else value))

    async def _set(self, run: Run, delayed: _Delayed, request: SetAttribute) -> None:
        config, name = self._worker.daemon.config, request.name.lower()
        patterns = config.words("CHIRP_DELAYED_UPDATE_PREFIX")
        if not any(fnmatchcase(name, pattern.lower()) for pattern in patterns):
            raise Refusal(f"The name of a delayed update must be like {' or '.join(patterns)}.", "denied")
        if name not in delayed.latest and len(delayed.latest) >= config.integer("CHIRP_DELAYED_UPDATE_MAX_ATTRS"):
            raise Refusal(f"The job has set {len(delayed.latest)} attributes: CHIRP_DELAYED_UPDATE_MAX_ATTRS.")
        delayed.latest[name] = request
        if name in delayed.unsent:
            return
        delayed.unsent.add(name)
        sending = self._worker.tasks.start(self._send(run, delayed, name))
        # The job waits a moment, so that its last update is stored before its end is.
        await asyncio.wait([sending], timeout=_DELAYED_PATIENCE if self._worker.execution.link else 0)
        if sending.done() and (refusal := sending.result()):
            raise refusal

    async def _send(self, run: Run, delayed: _Delayed, name: str) -> Refusal | None:
        """Until the manager has the latest value."""
        sent = None
        try:
            while sent is not delayed.latest[name] and run.id in self._worker.node.active:
                request = delayed.latest[name]
                try:
                    await ask_manager(self._worker, run, request)
                    sent = request
                except Refusal as refusal:
                    if refusal.code != "unavailable":
                        _log.info("A delayed update of attempt %d was refused: %s", run.id, refusal)
                        del delayed.latest[name]
                        return refusal
                    await asyncio.sleep(_RETRY_SECONDS)
        finally:
            delayed.unsent.remove(name)
        return None
