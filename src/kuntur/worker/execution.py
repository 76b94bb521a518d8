"""Carries out what the core decides: sandboxes, transfers, orders to the keeper and reports to the manager."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import msgspec

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.errors import KunturError
from kuntur.protocol.link import Link
from kuntur.protocol.message import Message
from kuntur.protocol.work import Accepted, Ended, Executing, Paused, Progress, Report, Start
from kuntur.slots import reasons, usage
from kuntur.slots.machine import Machine
from kuntur.slots.node import Node
from kuntur.slots.outcome import Outcome
from kuntur.slots.run import CannotRun, Run, Status
from kuntur.transfer.courier import Courier
from kuntur.transfer.failure import TransferFailed
from kuntur.transfer.plan import Plan
from kuntur.worker import launch, sandbox
from kuntur.worker.accounts import Accounts, owner_of
from kuntur.worker.ad_files import AdWriter
from kuntur.worker.affinity import Cores
from kuntur.worker.containers import Containers
from kuntur.worker.docker.jobs import DockerJobs
from kuntur.worker.keeper_link import Confinement, KeeperLink, Kept
from kuntur.worker.order import Order, job_ad
from kuntur.worker.sandboxes import Kind, Sandboxes
from kuntur.worker.settings import Settings
from kuntur.worker.tasks import Tasks

_encode = msgspec.msgpack.Encoder().encode
_GATHERING_SECONDS = 0.05
"""While the next jobs are already here, no slot waits for a report, so several share a message and a commit."""
_log = logging.getLogger(__name__)


@dataclass(slots=True)
class Placement:
    """An attempt that has a sandbox here, and a record in the keeper."""

    order: Order
    plan: Plan
    task: asyncio.Task[Any] | None = None
    """Its transfer, or what accompanies it while it runs."""
    slot: ClassAd | None = None
    """Kept only from making the sandbox until the start."""
    pid: int = 0
    holds_resources: bool = True


class Execution:
    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        keeper: KeeperLink,
        courier: Courier,
        tasks: Tasks,
        turn: Callable[[], AbstractContextManager[float]],
        is_local: bool,
    ) -> None:
        self.node = Node(machine, self)
        self.settings = settings
        self.containers = Containers(settings.config)
        self.docker = DockerJobs(settings)
        self.confinement = Confinement(0, [], "", may_mount=False)
        self.link: Link | None = None
        self.renewed_at = 0.0
        self.spent: dict[int, float] = {}
        """What the last renewal said of the guests' leases."""
        self.starts: dict[int, Start] = {}
        self.placements: dict[int, Placement] = {}
        self.scratch_prefix = "local_" if is_local else "dir_"
        self._machine = machine
        self._keeper = keeper
        self._courier = courier
        self._tasks = tasks
        self._turn = turn
        self._accounts = Accounts()
        self._cores = Cores()
        self._job_ads, self._slot_ads = AdWriter(), AdWriter()
        self.sandboxes = Sandboxes(tasks)

    @property
    def pins(self) -> bool:
        pins = self.settings.pins
        return self.settings.is_shared and "cpu" not in self.confinement.controllers if pins is None else pins

    def restore(self, kept: Kept) -> Run:
        order = msgspec.msgpack.decode(kept.order, type=Order)
        run = Run(kept.id, job_ad(order.start), order.start.claim, msgspec.msgpack.decode(kept.note, type=Status))
        self.starts[run.id] = order.start
        self._place(run, order, Plan(order.start, run.ad, order.scratch, order.account, order.uses_transfer))
        if run.status.phase == "running":
            self._accompany(run)
        return run

    def keep(self, run: Run) -> None:
        order = self.placements[run.id].order
        self._hand_to_keeper(order)
        self.save(run)

    def _hand_to_keeper(self, order: Order) -> None:
        start = order.start
        spent = self.spent.get(start.attempt, start.lease) if start.origin else 0.0
        self._keeper.send("keep", start.attempt, _encode(order), start.lease, self.renewed_at - spent)

    def prepare(self, run: Run) -> bool:
        start, settings, claim = self.starts[run.id], self.settings, run.claim
        slot = self._slot_ad(run)
        account, home = self._accounts.choose(run.ad, claim, settings, slot.string("Name"))
        scratch = f"{settings.execute}/{self.scratch_prefix}{run.id}"
        try:
            order = Order(start, account, scratch, bool(claim) and self._courier.uses_transfer(run.ad, slot), home)
            if claim and (engine := self.docker.engine_for(run.ad, slot)):
                # A container does not see the shared file system.
                order.engine, order.uses_transfer = engine, run.ad.string("ShouldTransferFiles", "NO").upper() != "NO"
            plan = Plan(start, run.ad, scratch, account, order.uses_transfer)
            self._courier.check_plugins(plan, slot)
            if claim and self.pins:
                order.cores = self._cores.choose(claim.resources.get("Cpus", 1))
            if claim and settings.private_folders and self.confinement.may_mount and not order.engine:
                order.private_folders = launch.private_folders(run.ad, plan, scratch, slot, settings)
            files = {sandbox.JOB_AD: self._job_ads.text(run.ad), sandbox.MACHINE_AD: self._slot_ads.text(slot)}
            kind = Kind(account, owner_of(run.ad), settings.execute, tuple(order.private_folders))
            self.sandboxes.create(scratch, kind, files)
        except TransferFailed as failure:
            raise _refusal(failure) from None
        except (KunturError, ValueError) as error:
            raise CannotRun(
                f"The job's files cannot be told from its ad: {error}", reasons.CANNOT_CREATE_PROCESS
            ) from None
        except OSError as error:
            self.sandboxes.remove(scratch)
            raise CannotRun(f"{slot.string('Name')} cannot make {scratch}: {error.strerror}.") from None
        self._place(run, order, plan).slot = None if plan.has_inputs else slot
        self._hand_to_keeper(order)
        return plan.has_inputs

    def save(self, run: Run) -> None:
        if run.id in self.placements:
            self._keeper.send("note", run.id, _encode(run.status))

    def launch_of(self, run: Run) -> launch.Launch:
        """The job's command, before any container or wrapper. A further process starts from this. Raises CannotRun."""
        placement = self.placements[run.id]
        slot = placement.slot or self._slot_ad(run)
        try:
            return launch.job_launch(placement.order, run.ad, placement.plan, slot, self.settings)
        except KunturError as error:
            reason = f"The job's arguments or environment cannot be read: {error}."
            raise CannotRun(reason, reasons.CANNOT_CREATE_PROCESS) from None

    def spawn(self, run: Run) -> None:
        how, claim, settings = self.launch_of(run), run.claim, self.settings
        placement = self.placements[run.id]
        slot, placement.slot = placement.slot or self._slot_ad(run), None
        limits = launch.limits(claim, settings)
        if placement.order.engine:
            self.docker.enclose(how, placement.order, run.ad, slot, limits)
            limits = limits | {"memory": 0, "processes": 0}  # They are the container's, and not its attendant's.
        elif claim:
            run.status.image = self.containers.enclose(how, placement.order, run.ad, slot)
        is_restart = run.status.restarts and not run.ad.boolean("EraseOutputAndErrorOnRestart")
        if is_restart or placement.order.uses_transfer:
            how["appends"] = True
        if claim and settings.wrapper and not placement.order.engine:
            launch.wrap(how, settings.wrapper)
        name = self._machine.slot_name(claim).removeprefix("slot") if claim else str(run.id)
        self._keeper.send("spawn", run.id, name, limits, how)
        self._accompany(run)

    def fetch(self, run: Run) -> None:
        self._replace_task(run, self._fetch(run, self.placements[run.id].plan))

    def deliver(self, run: Run) -> bool:
        placement = self.placements[run.id]
        size = sandbox.quick_size(placement.order.scratch)
        if size:
            usage.record_disk(run, size)
        if size is not None and not placement.order.uses_transfer:
            self._replace_task(run, None)
            return False
        self._replace_task(run, self._deliver(run, placement, is_measured=size is not None))
        return True

    def cancel_transfer(self, run: Run) -> None:
        self._replace_task(run, None)

    def signal(self, run: Run, number: int) -> None:
        self._keeper.send("signal", run.id, number)

    def kill(self, run: Run) -> None:
        self._keeper.send("kill", run.id)

    def pause(self, run: Run, is_paused: bool) -> None:
        self._keeper.send("pause", run.id, is_paused)
        if (order := self.placements[run.id].order).engine:
            self._tasks.start(self.docker.pause(order, is_paused))

    def clean(self, run: Run) -> None:
        placement = self.placements.get(run.id)
        if placement and placement.holds_resources:
            placement.holds_resources = False
            self._replace_task(run, None)
            self._accounts.take_back(placement.order.account)
            self._cores.count(placement.order.cores, -1)
            if placement.order.engine:
                self.docker.forget(placement.order)
            # After this turn: the next job starts first, and the keeper knows of the end before the files go.
            later, order = asyncio.get_running_loop().call_soon, placement.order
            if run.status.outcome and run.status.outcome.kind == "exited":
                later(self.sandboxes.recycle, order.scratch)
            else:
                later(self.sandboxes.remove, order.scratch)

    def forget(self, run: Run) -> None:
        del self.starts[run.id]
        if self.placements.pop(run.id, None):
            self._keeper.send_with_next("forget", run.id)

    def report_accepted(self, run: Run) -> None:
        self.tell(Accepted(run.id, run.status.began_at))

    def report_executing(self, run: Run) -> None:
        self.tell(Executing(run.id, run.status.executed_at, self.placements[run.id].order.scratch))

    def report_progress(self, run: Run, job: WireAd, slot: WireAd) -> None:
        if job or slot:
            self.tell(Progress(run.id, job, slot))

    def report_paused(self, run: Run, at: float) -> None:
        self.tell(Paused(run.id, at, bool(run.status.paused_by)))

    def report_ended(self, run: Run, outcome: Outcome) -> None:
        if outcome.reason:
            job = f"{run.ad.integer('ClusterId')}.{run.ad.integer('ProcId')}"
            _log.log(logging.DEBUG if outcome.kind == "declined" else logging.INFO, "Job %s: %s", job, outcome.reason)
        self.tell(Ended(run.id, outcome))

    def tell(self, message: Message) -> None:
        if self.link and isinstance(message, Report) and self.node.has_heir(self.node.runs[message.attempt]):
            self.link.send_within(_GATHERING_SECONDS, message)
        elif self.link:
            self.link.send(message)

    def remove_strays(self) -> None:
        """Remove the sandboxes of attempts that no keeper knows."""
        in_use = {placement.order.scratch for placement in self.placements.values()}
        for entry in list(os.scandir(self.settings.execute)):
            is_own = entry.name.removeprefix(self.scratch_prefix).isdecimal() and not entry.name.isdecimal()
            if is_own and entry.is_dir(follow_symlinks=False) and entry.path not in in_use:
                self.sandboxes.remove(entry.path)

    def _slot_ad(self, run: Run) -> ClassAd:
        if run.claim:
            return self._machine.claim_ad(run.claim)
        return ClassAd({"MyType": "Scheduler", "Name": self._machine.name, "Machine": socket.gethostname()})

    def _place(self, run: Run, order: Order, plan: Plan) -> Placement:
        self._accounts.lend(order.account, run.ad)
        self._cores.count(order.cores, 1)
        self.placements[run.id] = placement = Placement(order, plan)
        return placement

    def _replace_task(self, run: Run, work: Coroutine[Any, Any, None] | None) -> None:
        if placement := self.placements.get(run.id):
            if placement.task and placement.task is not asyncio.current_task():
                placement.task.cancel()
            placement.task = self._tasks.start(work) if work else None

    def _accompany(self, run: Run) -> None:
        if (plan := self.placements[run.id].plan).needs_company:
            self._replace_task(run, self._courier.accompany(plan))

    async def _fetch(self, run: Run, plan: Plan) -> None:
        try:
            manifest = await self._courier.fetch_inputs(plan)
        except TransferFailed as failure:
            with self._turn() as now:
                self.node.fetch_failed(run.id, _refusal(failure), now)
        else:
            with self._turn() as now:
                self.node.fetched(run.id, manifest, now)

    async def _deliver(self, run: Run, placement: Placement, is_measured: bool) -> None:
        status, plan, scratch = run.status, placement.plan, placement.order.scratch
        measured: WireAd = {}
        refusal = None
        if not is_measured and (size := (await sandbox.sizes([scratch])).get(scratch)):
            usage.record_disk(run, size)
        try:
            if placement.order.uses_transfer and status.outcome:
                is_exit = status.occasion == "exit"
                occasion = plan.occasion_of_exit(status.outcome.exit_code) if is_exit else status.occasion
                measured = await self._courier.send_outputs(plan, status.manifest, occasion)
        except TransferFailed as failure:
            refusal = _refusal(failure)
        with self._turn() as now:
            self.node.delivered(run.id, measured, refusal, now)


def _refusal(failure: TransferFailed) -> CannotRun:
    return CannotRun(failure.reason) if failure.is_stale else CannotRun(failure.reason, failure.code, failure.subcode)
