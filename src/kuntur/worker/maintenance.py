"""Draining, vacating and shutting down: the reasons for which a machine takes no jobs."""

import asyncio
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from kuntur.classad import ParseError, is_true, parse
from kuntur.classad.wire import WireAd
from kuntur.client.masters import ask_master
from kuntur.daemon import StopMode
from kuntur.durable import write_in_parts
from kuntur.errors import KunturError
from kuntur.protocol import maintenance as requests
from kuntur.protocol.admin import Reconfigure, Switch
from kuntur.protocol.message import Caller, Done, Message, Refusal, Request
from kuntur.protocol.pilots import FAREWELL_FILE, Farewell
from kuntur.slots import reasons
from kuntur.slots.policy import Closing
from kuntur.slots.run import Eviction

if TYPE_CHECKING:
    from kuntur.worker.worker import Worker

_OF_MASTER = {
    "exit": Switch("off", ["STARTD"]),
    "restart": Switch("restart", ["STARTD"]),
    "reconfig": Reconfigure(),
    "leave": Switch("off", ["MASTER"]),
}
_LOOK_SECONDS = 1.0
_log = logging.getLogger(__name__)


class _Drain(msgspec.Struct):
    """It is stored, so that a worker that crashes does not reopen its machine."""

    request: requests.Drain
    since: float
    format: int = 1

    @property
    def id(self) -> str:
        return str(int(self.since))


class Maintenance:
    def __init__(self, worker: "Worker", folder: str) -> None:
        self._worker = worker
        self._node = worker.node
        self._file = Path(folder, "drain.json")
        self._drain = msgspec.json.decode(self._file.read_bytes(), type=_Drain) if self._file.exists() else None
        self._shutdown: Closing | None = None
        self._upgrade: Closing | None = None
        self._retirement: Closing | None = None
        self._began = time.time()
        self._next_look: asyncio.TimerHandle | None = None

    def shut_down(self, mode: StopMode, now: float) -> None:
        self._file.unlink(missing_ok=True)
        self._shutdown = Closing(mode, f"{self._worker.name} is shutting down.", reasons.SHUTDOWN, now)
        self.apply(now)

    def retire_for_upgrade(self, is_wanted: bool, now: float) -> None:
        reason = f"{self._worker.name} is being upgraded, and the new version cannot take over its running jobs."
        self._upgrade = Closing("graceful", reason, reasons.SHUTDOWN, now) if is_wanted else None
        self.apply(now)

    def apply(self, now: float) -> None:
        if not self._next_look:
            self._look_again(now)
        closing = self._shutdown or self._upgrade or self._retirement
        if (drain := self._drain) and not (self._shutdown and self._shutdown.pace != "peaceful"):
            reason = f"{self._worker.name} is being drained: {drain.request.reason}"
            fills_in = bool(drain.request.start) and not closing
            closing = Closing(drain.request.pace, reason, reasons.DRAINING, drain.since, fills_in)
        self._node.close(closing, now)

    def _look_again(self, now: float) -> None:
        settings = self._worker.execution.settings
        is_temporary = (settings.idle_limit > 0 or settings.retire_at > 0) and not self._worker.is_local
        pause = settings.retire_at - now if now < settings.retire_at < now + _LOOK_SECONDS else _LOOK_SECONDS
        self._next_look = asyncio.get_running_loop().call_later(pause, self._look) if is_temporary else None

    def _look(self) -> None:
        """A worker on a borrowed machine retires at its time, and leaves when it is of no more use."""
        settings, name = self._worker.execution.settings, self._worker.name
        with self._worker.turn() as now:
            if 0 < settings.retire_at <= now and not self._retirement:
                reason = f"{name} has retired, as its time is nearly up."
                self._retirement = Closing("peaceful", reason, reasons.SHUTDOWN, now)
                self.apply(now)
            idle = now - max(self._node.last_ended_at, self._began)
            # A result that the manager has yet to store is worth waiting for, while its lease may last.
            leases = (start.lease for start in self._worker.execution.starts.values())
            if not (self._shutdown or self._node.active or (self._node.runs and idle < max(leases, default=0))):
                if self._retirement:
                    self._leave(self._retirement.reason, now)
                elif 0 < settings.idle_limit <= idle:
                    self._leave(f"{name} has had no job for {settings.idle_limit} seconds.", now)
            self._look_again(now)

    def _leave(self, reason: str, now: float) -> None:
        _log.info("%s", reason)
        farewell = Farewell(1, reason, has_worked=bool(self._node.last_ended_at))
        try:
            self._file.with_name(FAREWELL_FILE).write_bytes(msgspec.json.encode(farewell))
        except OSError as error:
            _log.warning("Cannot note why the worker leaves: %s", error)
        self.shut_down("graceful", now)
        self._worker.tasks.start(self._ask_master("leave"))

    def state(self, now: float) -> WireAd:
        """What the slots show. It also takes the step that follows a drain, once that is complete."""
        if self._drain and not self._node.active and self._drain.request.then != "stay" and not self._shutdown:
            self._complete(self._drain.request.then, now)
        closing, drain = self._node.closing, self._drain
        if closing is None:
            return {}
        state: WireAd = {"Requirements": False, "ClosedReason": closing.reason}
        if drain:
            state |= {"State": "Drained", "Activity": "Retiring" if self._node.active else "Idle", "Draining": True}
            state |= {"DrainReason": drain.request.reason, "DrainingRequestId": drain.id}
            state |= {"LastDrainStartTime": int(drain.since), "AcceptedWhileDraining": False}
            if self._node.is_filling_in():
                state["Requirements"] = (drain.request.start,)
        return state

    async def answer(self, _: Caller | None, request: Request[Any]) -> Message:
        """The manager has checked the caller's permission."""
        with self._worker.turn() as now:
            match request:
                case requests.Drain():
                    return self._begin_drain(request, now)
                case requests.CancelDrain():
                    return self._cancel_drain(request, now)
                case requests.VacateSlots():
                    return self._vacate(request, now)
                case requests.ListTenants():
                    return requests.Tenants(list(self._tenants(now)))
        raise Refusal(f"A worker does not answer {type(request).__name__}.", "unsupported")

    def _begin_drain(self, request: requests.Drain, now: float) -> requests.Draining:
        if self._drain:
            raise Refusal(f"{self._worker.name} is being drained already. End that first, with condor_drain -cancel.")
        try:
            check, _ = parse(request.check or "true"), parse(request.start or "true")
        except ParseError as error:
            raise Refusal(f"An expression is not valid: {error}") from None
        for ad in self._node.machine.ads() if request.check else ():
            if not is_true(check.evaluate(ad, None, now)):
                raise Refusal(f"{request.check} is not true in {ad.string('Name')}, so nothing is drained.")
        drain = _Drain(request, now)
        try:
            write_in_parts(str(self._file), [msgspec.json.encode(drain).decode()])
        except OSError as error:  # A full disk is a common reason to drain.
            _log.warning("The drain will not outlast a restart, as it cannot be stored: %s", error)
        _log.info("Draining: %s", request.reason)
        self._drain = drain
        self.apply(now)
        self._worker.publish(now)
        return requests.Draining(drain.id, self._worker.name, f"<{self._worker.daemon.public_host}>")

    def _cancel_drain(self, request: requests.CancelDrain, now: float) -> Done:
        if self._drain is None:
            return Done([f"{self._worker.name} was not being drained."])
        if request.request_id not in ("", self._drain.id):
            raise Refusal(f"{self._worker.name} has no drain with the id {request.request_id}.", "not_found")
        self._end_drain(now)
        self._worker.publish(now)
        return Done()

    def _end_drain(self, now: float) -> None:
        _log.info("The drain is over.")
        self._file.unlink(missing_ok=True)
        self._drain = None
        self.apply(now)

    def _complete(self, then: str, now: float) -> None:
        if then == "exit":
            self.shut_down("graceful", now)  # It stays closed until the master has stopped it.
        else:
            self._end_drain(now)
        if then in _OF_MASTER:
            self._worker.tasks.start(self._ask_master(then))

    async def _ask_master(self, then: str) -> None:
        try:
            await asyncio.to_thread(ask_master, self._worker.daemon.config, _OF_MASTER[then])
        except KunturError as error:
            _log.error("The master did not let the worker %s: %s", then, error)

    def _vacate(self, request: requests.VacateSlots, now: float) -> Done:
        machine, wanted = self._node.machine, request.name.lower().partition("@")[0]
        is_slot = wanted.startswith("slot") and "@" in request.name and not self._worker.name.startswith(f"{wanted}@")
        if is_slot and not any(ad.string("Name").lower().startswith(f"{wanted}@") for ad in machine.ads()):
            raise Refusal(f"{self._worker.name} has no {wanted}. condor_status lists its slots.", "not_found")
        reason = "An administrator ran condor_vacate."
        eviction = Eviction("kill" if request.is_fast else "vacate", reason, reasons.VACATE_COMMAND)
        # Those that stand by go first, or they would take the places of the others.
        for run in sorted(self._node.runs.values(), key=lambda run: run.id in self._node.active):
            names = (machine.slot_name(run.claim).partition("@")[0], f"slot{run.claim.slot}") if run.claim else ()
            if not is_slot or wanted in names:
                self._node.stop(run.id, eviction, now)
        return Done()

    def _tenants(self, now: float) -> Iterator[WireAd]:
        for run in self._node.active.values():
            if run.claim:
                placement = self._worker.execution.placements[run.id]
                ad = self._node.machine.claim_ad(run.claim, now).to_wire()
                yield ad | {"JobPid": placement.pid, "Cmd": placement.plan.executable}
