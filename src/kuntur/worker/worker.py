"""Puts a worker together, and runs it from its start to its shutdown."""

import asyncio
import contextlib
import logging
import math
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

from kuntur.classad import Expr, is_true
from kuntur.classad.wire import WireAd
from kuntur.daemon import Daemon, StopMode
from kuntur.daemon.names import daemon_name
from kuntur.protocol import work
from kuntur.slots.board import Board
from kuntur.slots.machine import Machine
from kuntur.transfer.courier import Courier
from kuntur.worker import sandbox, sensors
from kuntur.worker.containers import Containers
from kuntur.worker.custody import Custody
from kuntur.worker.docker.engine import Engine
from kuntur.worker.execution import Execution
from kuntur.worker.inside.door import serve_jobs
from kuntur.worker.inventory import Surveyor
from kuntur.worker.keeper_link import KeeperLink
from kuntur.worker.maintenance import Maintenance
from kuntur.worker.probes import Probes
from kuntur.worker.session import Session
from kuntur.worker.settings import Settings
from kuntur.worker.slot_ads import slot_specs
from kuntur.worker.tasks import Tasks

_FIRST_PROBE_SECONDS = 2.0
_LAST_REPORT_SECONDS = 5.0
_DISK_DUTY = 0.02
"""The share of its time that the worker may spend measuring sandboxes."""
_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, daemon: Daemon, is_local: bool) -> None:
        config = daemon.config
        self.daemon = daemon
        self.is_local = is_local
        self.is_leaving = False
        self.name = f"local@{daemon.access_point}" if is_local else daemon_name(config, "STARTD")
        folder = os.path.join(config.path("SPOOL"), "local-worker" if is_local else "worker")
        os.makedirs(folder, mode=0o700, exist_ok=True)
        self.instance = _instance(Path(folder, "instance.1"))
        self.tasks = Tasks()
        self.courier: Courier = Courier(daemon)
        self.keeper = KeeperLink(folder, os.path.join(config.path("LOG"), "KeeperLog"))
        machine, settings = Machine(self.name, [], time.time()), Settings(config, daemon.is_shared)
        self.execution = Execution(machine, settings, self.keeper, self.courier, self.tasks, self.turn, is_local)
        self.node = self.execution.node
        self.board = Board(machine)
        self.custody = Custody(self.keeper, self.execution, self.turn, self._review)
        self.maintenance = Maintenance(self, folder)
        self._surveyor = Surveyor()
        self._probes = Probes(self.tasks, folder, self._probes_changed, self._holds)
        self._started_at = int(time.time())
        self._sensed_at = 0.0
        self._alarm: tuple[float, asyncio.TimerHandle] | None = None
        self._has_changed = asyncio.Event()
        self._docker_trial: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def turn(self) -> Iterator[float]:
        """Every event reaches the core inside one of these, which gives the time and then sends the keeper its part."""
        now = time.time()
        yield now
        if self.node.closing or self.board.shared_names:
            self.publish(now)
            self._has_changed.set()
        self.keeper.flush()
        self._set_alarm(now)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._crash)
        serving = self.tasks.start(self._serve())
        try:
            await asyncio.wait([serving, self.tasks.failure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.custody.close()
            await self.tasks.cancel()
            await self.courier.close()
        if self.tasks.failure.done():
            self.tasks.failure.result()

    def publish(self, now: float) -> None:
        if self.is_local:
            return
        self.board.state = self.maintenance.state(now)
        news = self.board.refresh(now)
        if isinstance(news, list):
            self.execution.tell(work.SlotsChanged(news))
        else:
            for slot, attributes in news.items():
                self.execution.tell(work.SlotAttributes(slot, attributes))

    async def _serve(self) -> None:
        self._lay_out()
        self.custody.open(*self._cgroup_names())
        self.execution.remove_strays()
        self._configure(is_first=True)
        if self.keeper.is_outdated:
            self.tasks.start(self._replace_keeper())
        self.tasks.start(serve_jobs(self))
        self.daemon.on_reconfig(self._configure)
        await self._probes.first_answers(_FIRST_PROBE_SECONDS)
        self.tasks.start(self.daemon.stay_connected(Session(self).converse))
        self.tasks.start(self._poll())
        self.tasks.start(self._measure_disks())
        self.daemon.on_stop(self._stop)
        await self.daemon.stopped()
        await self._leave()

    def _configure(self, is_first: bool = False) -> None:
        self.execution.settings = settings = Settings(self.daemon.config, self.daemon.is_shared)
        self.execution.containers = Containers(settings.config)
        self.node.rules = settings.rules
        self.custody.configure(*self._cgroup_names())
        self._lay_out()
        if not self.is_local:
            self._check_mounts(settings)
            if self._docker_trial:
                self._docker_trial.cancel()
            self._docker_trial = self.tasks.start(self._try_docker(Engine(settings)))
            self._probes.configure(settings.config, is_first)
        with self.turn() as now:
            self._sense(now)
            self._show_probes(now)
            self.maintenance.apply(now)

    async def _try_docker(self, engine: Engine) -> None:
        """Meanwhile the slots take other jobs, and an engine that worked before a reconfig stays in use."""
        if engine.program or (self.daemon.config.is_set("DOCKER") and self.daemon.config.get("DOCKER")):
            await engine.try_out()
        before, self.execution.docker.engine = self.execution.docker.engine, engine
        if engine.attributes != before.attributes:
            self._lay_out()
            with self.turn() as now:
                self.publish(now)

    async def _replace_keeper(self) -> None:
        if self.execution.placements:
            _log.warning("The keeper cannot become this version. Its jobs retire, and then it is replaced.")
            with self.turn() as now:
                self.maintenance.retire_for_upgrade(True, now)
        while self.execution.placements:
            await self._next_change()
        if self.is_leaving:
            return
        self.custody.replace_keeper()
        with self.turn() as now:
            self.maintenance.retire_for_upgrade(False, now)
            self.publish(now)

    def _check_mounts(self, settings: Settings) -> None:
        if settings.private_folders and not self.execution.confinement.may_mount:
            knob, problem = "MOUNT_UNDER_SCRATCH", "Root may not mount here, so jobs can have no private folders."
            if settings.config.is_set(knob):
                raise settings.config.mistake(knob, problem, f"Give the pool CAP_SYS_ADMIN, or leave {knob} empty.")
            _log.warning(problem)

    def _lay_out(self) -> None:
        if self.is_local:
            return
        config, board = self.daemon.config, self.board
        specs = slot_specs(config, self.name, self._surveyor.inventory(config), self._abilities())
        board.shared_names = config.words("STARTD_SLOT_ATTRS")
        latches = {name: config.expression(name) for name in config.words("STARTD_LATCH_EXPRS")}
        board.latches = {name: expression for name, expression in latches.items() if expression}
        board.lay_out(specs, time.time())

    def _abilities(self) -> WireAd:
        confinement = self.execution.confinement
        means = [f"cgroup v{confinement.version}" if confinement.version else "process tracking"]
        abilities: WireAd = {
            "Confinement": ", ".join(means + ["affinity"] * self.execution.pins),
            "CgroupControllers": ",".join(confinement.controllers),
            "CgroupEnforced": "memory" in confinement.controllers,
            "DaemonStartTime": self._started_at,
            "MyAddress": f"<{self.daemon.public_host}>",
        }
        if confinement.problem:
            abilities["NoCgroupReason"] = confinement.problem
        abilities |= self.execution.docker.engine.attributes
        return abilities | self.courier.machine_attributes() | self.execution.containers.attributes()

    def _cgroup_names(self) -> tuple[str, str]:
        """HTCondor's form, for monitoring scripts: EXECUTE with its slashes replaced, then the slot's name."""
        settings = self.execution.settings
        return settings.base_cgroup, settings.execute.replace("/", "_") + ("_local" if self.is_local else "_slot")

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(self.execution.settings.polling_interval)
            with self.turn():
                self.keeper.send("measure")

    def _review(self, now: float) -> None:
        """After each measurement of the jobs."""
        is_due = now - self._sensed_at >= self.execution.settings.update_interval
        if is_due or not sensors.NAMES.isdisjoint(self.board.policy_reads):
            self._sense(now)
        self.publish(now)
        self.node.review(now)

    def _sense(self, now: float) -> None:
        loads = (run.shown.get("CondorLoadAvg", 0.0) for run in self.node.active.values())
        load = math.fsum(load for load in loads if isinstance(load, float))
        devices = self.daemon.config.words("CONSOLE_DEVICES")
        self._sensed_at, self.board.sensors = now, sensors.read(devices, load, len(self.node.machine.slots), now)

    async def _measure_disks(self) -> None:
        """Only the sandboxes of jobs that have run for a while, and rarely if there is much to count."""
        spent = 0.0
        while True:
            await asyncio.sleep(max(self.execution.settings.polling_interval, spent / _DISK_DUTY))
            began, placements = time.monotonic(), self.execution.placements
            paths = {placements[id].order.scratch: id for id, run in self.node.active.items() if run.sample[0]}
            sizes = {path: sandbox.quick_size(path) for path in paths}
            if large := [path for path, size in sizes.items() if size is None]:
                sizes |= await sandbox.sizes(large)
            with self.turn() as now:
                for path, size in sizes.items():
                    if size and path in paths:
                        self.node.disk_measured(paths[path], size, now)
            spent = time.monotonic() - began

    def _probes_changed(self) -> None:
        with self.turn() as now:
            self._show_probes(now)

    def _show_probes(self, now: float) -> None:
        self.board.readings, self.board.failures = self._probes.readings, self._probes.failures
        self.publish(now)

    def _holds(self, condition: Expr) -> bool:
        return any(is_true(condition.evaluate(slot.ad)) for slot in self.node.machine.slots.values())

    def _set_alarm(self, now: float) -> None:
        at = self.node.next_wake
        if self._alarm and self._alarm[0] != at:
            self._alarm[1].cancel()
            self._alarm = None
        if at is not None and not self._alarm:
            self._alarm = at, asyncio.get_running_loop().call_later(min(max(at - now, 0), 3600) + 0.002, self._wake)

    def _wake(self) -> None:
        self._alarm = None
        with self.turn() as now:
            self.node.wake(now)

    def _stop(self, mode: StopMode) -> None:
        if self.is_local or mode == "fast":
            self._say_goodbye()
        with self.turn() as now:
            self.maintenance.shut_down(mode, now)

    def _say_goodbye(self) -> None:
        """It takes the slots out of condor_status, so they stay, closed, for as long as jobs retire in them."""
        self.is_leaving = True
        self.execution.tell(work.Goodbye())

    async def _leave(self) -> None:
        while self.node.active:
            await self._next_change()
        self._say_goodbye()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_REPORT_SECONDS):
                while self.node.runs and self.execution.link:
                    await self._next_change()
        self.custody.close()
        if any(run.status.outcome and run.status.outcome.kind == "exited" for run in self.node.runs.values()):
            _log.warning("The keeper stays, as it has results that the manager has not stored.")
        else:
            self.keeper.dismiss()
        await self.execution.sandboxes.finish(_LAST_REPORT_SECONDS)
        if link := self.execution.link:
            link.close()
            await link.closed()

    async def _next_change(self) -> None:
        self._has_changed.clear()
        await self._has_changed.wait()

    def _crash(self, loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
        """After a fault in a callback the core may be half changed. The keeper's records are whole."""
        error = context.get("exception")
        if "handle" in context or str(context.get("message")).startswith("Exception in callback"):
            self.tasks.fail(error if isinstance(error, BaseException) else RuntimeError(context["message"]))
        else:
            loop.default_exception_handler(context)


def _instance(file: Path) -> str:
    if not file.exists() or not file.read_text():
        file.write_text(secrets.token_hex(8))
    return file.read_text()
