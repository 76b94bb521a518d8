"""Hears the keeper: passes its news to the core, and recovers when it dies."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from kuntur.errors import KunturError
from kuntur.slots.run import Exit, Measurement
from kuntur.worker import sandbox
from kuntur.worker.containers import never_started
from kuntur.worker.execution import Execution
from kuntur.worker.keeper_link import Confinement, Event, KeeperLink
from kuntur.worker.launch import Launch

_log = logging.getLogger(__name__)


class Custody:
    def __init__(
        self,
        keeper: KeeperLink,
        execution: Execution,
        turn: Callable[[], AbstractContextManager[float]],
        on_measured: Callable[[float], None],
    ) -> None:
        self._keeper = keeper
        self._execution = execution
        self._node = execution.node
        self._turn = turn
        self._after_measuring = on_measured
        self._guests: dict[int, asyncio.Future[int]] = {}
        self._guest_numbers = itertools.count(int(asyncio.get_running_loop().time() * 1000))
        self._cgroups = "", ""

    def open(self, base_cgroup: str, prefix: str) -> None:
        """Find or start the keeper, and take up the attempts that it has."""
        records = self._keeper.open()
        self.configure(base_cgroup, prefix)
        with self._turn() as now:
            for kept in records:
                self._node.restore(self._execution.restore(kept), now)
            for kept in records:
                if kept.started_at:
                    self._on_started(now, kept.id, kept.started_at, kept.pid)
                if kept.is_expired:
                    self._on_expired(now, kept.id)
                if kept.result:
                    self._on_exited(now, kept.id, kept.result)
        self._listen()

    def configure(self, base_cgroup: str, prefix: str) -> None:
        if (base_cgroup, prefix) == self._cgroups:
            return
        self._cgroups = base_cgroup, prefix
        (facts,) = self._keeper.ask("configured", "configure", base_cgroup, prefix)
        self._execution.confinement = Confinement(**{name: facts[name] for name in Confinement._fields})
        if facts["problem"]:
            _log.info("Jobs are tracked without cgroups. %s.", facts["problem"])
        asyncio.get_running_loop().call_soon(self._hear, [])

    def start_inside(self, attempt: int, launch: Launch) -> asyncio.Future[int]:
        """Start a further process in a running attempt's confinement. Gives its wait status, or -1 if it never ran.

        It is measured, paused and killed with the job. `Execution.launch_of` gives a launch to start from.
        """
        number = next(self._guest_numbers)
        ending = self._guests[number] = asyncio.get_running_loop().create_future()
        if attempt in self._node.active:
            self._keeper.send("join", attempt, number, launch)
            self._keeper.flush()
        else:
            self._on_left(0.0, number, -1)
        return ending

    def close(self) -> None:
        if self._keeper.fileno() >= 0:
            asyncio.get_running_loop().remove_reader(self._keeper.fileno())

    def _listen(self) -> None:
        asyncio.get_running_loop().add_reader(self._keeper.fileno(), self._read)

    def _read(self) -> None:
        try:
            events = self._keeper.receive()
        except ConnectionError:
            self._recover()
        else:
            self._hear(events)

    def _hear(self, events: list[Event]) -> None:
        if self._keeper.backlog:
            events, self._keeper.backlog = self._keeper.backlog + events, []
        with self._turn() as now:
            for name, *arguments in events:
                getattr(self, f"_on_{name}")(now, *arguments)

    def _recover(self) -> None:
        """It blocks the worker, so that nothing is reported or started until the old keeper's jobs are dead."""
        _log.error("The keeper has died. Its running jobs are killed, and will run again.")
        self.close()
        self._start_afresh()

    def replace_keeper(self) -> None:
        """For one that has no attempt left."""
        self.close()
        self._keeper.dismiss()
        self._start_afresh()

    def _start_afresh(self) -> None:
        cgroups, self._cgroups = self._cgroups, ("", "")
        if self._keeper.open():
            raise KunturError("The socket to the keeper broke, though the keeper lives.")
        self.configure(*cgroups)
        with self._turn() as now:
            for id in self._execution.placements:
                self._execution.keep(self._node.runs[id])
            for number in list(self._guests):
                self._on_left(now, number, -1)
            self._node.lost([id for id, run in self._node.active.items() if run.status.phase == "running"], now)
        self._listen()

    def _on_started(self, now: float, id: int, at: float, pid: int) -> None:
        if placement := self._execution.placements.get(id):
            placement.pid = pid
            self._node.started(id, at)

    def _on_exited(self, now: float, id: int, result: dict[str, Any]) -> None:
        end = msgspec.convert(result, Exit)
        if run := self._node.active.get(id):
            order = self._execution.placements[id].order
            if order.engine:
                self._execution.docker.explain(end, order, run.ad)
            elif self._execution.settings.wrapper and (
                complaint := sandbox.wrapper_error(order.scratch, order.account)
            ):
                end.failure = "wrapper", 0, complaint
            elif run.status.image and never_started(order.scratch, end.status):
                end.failure = "container", 0, run.status.image
        self._node.exited(id, end, now)

    def _on_expired(self, now: float, id: int) -> None:
        self._node.expired(id, now)

    def _on_measured(self, now: float, measurements: dict[int, dict[str, float]]) -> None:
        self._node.measured(msgspec.convert(measurements, dict[int, Measurement]), now)
        self._after_measuring(now)

    def _on_left(self, now: float, number: int, status: int) -> None:
        if (ending := self._guests.pop(number, None)) and not ending.done():
            ending.set_result(status)
