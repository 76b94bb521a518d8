"""The worker's side of its conversation with the manager, and the renewal of its leases."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from kuntur.errors import KunturError
from kuntur.pool.leases import RENEWALS_A_LEASE
from kuntur.protocol import work
from kuntur.protocol.link import Link
from kuntur.protocol.message import Message
from kuntur.slots.run import Eviction, Run
from kuntur.worker.execution import Placement
from kuntur.worker.inside.ssh import serve_ssh
from kuntur.worker.order import job_ad

if TYPE_CHECKING:
    from kuntur.worker.worker import Worker

_LONGEST_SILENCE = 60.0
_log = logging.getLogger(__name__)

Channel = Callable[["Worker", Placement, work.DialChannel], Coroutine[Any, Any, None]]
CHANNELS: dict[str, Channel] = {
    "tail": lambda worker, placement, dial: worker.courier.serve_tail(placement.plan, dial),
    "ssh": serve_ssh,
}
"""What serves each purpose of a `DialChannel`."""


def _boot_time() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Session:
    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._execution = worker.execution
        self._node = worker.node
        self._renewal_period = _LONGEST_SILENCE
        self._renewal: asyncio.TimerHandle | None = None
        self._is_asking = False
        self._last_shared = b""

    async def converse(self, link: Link) -> None:
        worker, execution = self._worker, self._execution
        access_point = worker.daemon.access_point if worker.is_local else ""
        execution.link = link
        link.send(
            work.WorkerHello(
                worker.name,
                worker.instance,
                worker.board.specs(),
                list(self._node.runs),
                access_point,
                sent_at=time.time(),
            )
        )
        self._node.repeat_reports()
        if worker.is_leaving:
            link.send(work.Goodbye())
        worker.daemon.ready()
        self._renew()
        try:
            await link.serve(self._hear, worker.maintenance.answer)
        finally:
            execution.link = None
            if self._renewal:
                self._renewal.cancel()

    def _renew(self) -> None:
        leases = (start.lease / RENEWALS_A_LEASE for start in self._execution.starts.values())
        self._renewal_period, self._is_asking = min(min(leases, default=_LONGEST_SILENCE), _LONGEST_SILENCE), True
        self._execution.tell(work.Renew(_boot_time()))
        if self._renewal:
            self._renewal.cancel()
        self._renewal = asyncio.get_running_loop().call_later(max(self._renewal_period, 0.05), self._renew)

    def _hear(self, messages: list[Message]) -> None:
        node = self._node
        with self._worker.turn() as now:
            for message in messages:
                match message:
                    case work.Start():
                        self._start(message, now)
                    case work.Stored(attempts):
                        for attempt in attempts:
                            node.stored(attempt)
                    case work.Stop(attempt, mode, reason, code):
                        node.stop(attempt, Eviction(mode, reason, code), now)
                    case work.Pause(attempt, is_paused):
                        node.pause(attempt, is_paused, now)
                    case work.Renewed(asked_at, spent):
                        self._execution.renewed_at, self._execution.spent, self._is_asking = asked_at, spent, False
                        self._worker.keeper.send("renew", asked_at, spent)
                        node.covered(now)
                    case work.DialChannel():
                        self._dial(message)

    def _start(self, start: work.Start, now: float) -> None:
        start.shared = self._last_shared = start.shared or self._last_shared
        if self._execution.starts.setdefault(start.attempt, start) is not start:
            return
        # The order may have been long on its way, so its lease counts from the last renewal, not from its arrival.
        # Only a renewal says how much of a guest's is left.
        is_covered = _boot_time() - self._execution.renewed_at < start.lease / 2 and not start.origin
        if start.lease / RENEWALS_A_LEASE < self._renewal_period or not (is_covered or self._is_asking):
            self._renew()
        self._node.offer(Run(start.attempt, job_ad(start), start.claim), is_covered, now)

    def _dial(self, dial: work.DialChannel) -> None:
        if dial.attempt in self._node.active and dial.purpose in CHANNELS:
            serving = CHANNELS[dial.purpose](self._worker, self._execution.placements[dial.attempt], dial)
            self._worker.tasks.start(_serve(serving, dial))


async def _serve(serving: Coroutine[Any, Any, None], dial: work.DialChannel) -> None:
    try:
        await serving
    except (KunturError, OSError, EOFError) as error:
        _log.info("The %s channel of attempt %d ended: %s", dial.purpose, dial.attempt, error)
