"""A worker's side of file transfer. Its helpers touch the files; it relays between them and the access points."""

from __future__ import annotations

import asyncio
import logging
import os
import random
import time
from contextlib import suppress
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary

import msgspec

from kuntur.classad import ClassAd, is_true
from kuntur.classad.wire import WireAd
from kuntur.job_terms import LOCAL_UNIVERSE, SCHEDULER_UNIVERSE
from kuntur.protocol.files import Exchange, Purpose
from kuntur.protocol.message import PROTOCOL_VERSION, Refusal
from kuntur.protocol.work import DialChannel
from kuntur.slots.outcome import Occasion
from kuntur.transfer import tasks, wire
from kuntur.transfer.dock import Dock
from kuntur.transfer.failure import CHECKPOINT_ERROR, INPUT_ERROR, OUTPUT_ERROR, TransferFailed
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.line import HelperCrashed, Line, result_of
from kuntur.transfer.plan import Plan
from kuntur.transfer.plugins import find_plugins
from kuntur.transfer.records import refusal_in
from kuntur.transfer.tailing import answer_tails
from kuntur.transfer.tasks import MANIFEST_VERSION, Manifest, Moved
from kuntur.transfer.wire import Severed

if TYPE_CHECKING:
    from kuntur.daemon import Daemon

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 10.0
_STREAM_SECONDS = 0.5
_SOONEST_RENEWAL = 2.0
_UNIVERSES_IN_PLACE = (SCHEDULER_UNIVERSE, LOCAL_UNIVERSE)
_NO_JOB_PLUGINS = "STARTER_DISABLE_USER_SUPPLIED_TRANSFER_PLUGINS"
_WHAT = {INPUT_ERROR: "input files", OUTPUT_ERROR: "output files", CHECKPOINT_ERROR: "checkpoint files"}
_log = logging.getLogger(__name__)


class Courier:
    def __init__(self, daemon: Daemon, looks_into_sandboxes: bool = True) -> None:
        """A sandbox that is in a user's own folder is looked into by that user's helper alone."""
        self._daemon = daemon
        self._looks_into_sandboxes = looks_into_sandboxes
        self._helpers = Helpers("kuntur.transfer.sandbox", 0)
        self._dock = Dock(daemon.client_tls, daemon.tls_name)
        self._streaming: WeakKeyDictionary[Plan, asyncio.Lock] = WeakKeyDictionary()
        self._configure()
        daemon.on_reconfig(self._configure)

    def machine_attributes(self) -> WireAd:
        """What a job's Requirements may ask of a slot."""
        return {
            "HasFileTransfer": True,
            "HasPerFileEncryption": True,
            "HasSelfCheckpointTransfers": True,
            "HasJobTransferPlugins": bool(self._site.plugins),
            "HasFileTransferPluginMethods": ",".join(sorted(self._site.plugins)),
        }

    def uses_transfer(self, job_ad: ClassAd, machine_ad: ClassAd | None) -> bool:
        wish = job_ad.string("ShouldTransferFiles", "NO").upper()
        if wish == "NO" or machine_ad is None or job_ad.integer("JobUniverse") in _UNIVERSES_IN_PLACE:
            return False
        if wish == "YES" or "OutputDestination" in job_ad or "://" in job_ad.string("TransferInput"):
            return True
        return job_ad.string("FileSystemDomain").lower() != machine_ad.string("FileSystemDomain").lower()

    def check_plugins(self, plan: Plan, machine_ad: ClassAd) -> None:
        """A job's own plugin would run outside its cgroup and container. Raises TransferFailed if that is forbidden."""
        rule = plan.files.plugins and self._no_job_plugins
        if rule and is_true(rule.evaluate(machine_ad, plan.job_ad)):
            raise self._failure(f"{_NO_JOB_PLUGINS} forbids the job's transfer_plugins", INPUT_ERROR, INPUT_ERROR)

    async def fetch_inputs(self, plan: Plan) -> bytes:
        """Fill the sandbox, and return the manifest that `send_outputs` needs."""
        if not plan.has_inputs:
            return b""
        origin = f"{' '.join(plan.access_point).strip()} {plan.job_ad.string('User') or plan.job_ad.string('Owner')}"
        task = tasks.FetchInputs(os.fsencode(plan.scratch), plan.files, self._site, origin)
        moved = await self._insist(plan, task, INPUT_ERROR)
        self._check(moved, INPUT_ERROR)
        return wire.encode(moved.manifest)

    async def send_outputs(self, plan: Plan, manifest: bytes, occasion: Occasion) -> WireAd:
        """Send what `occasion` calls for, and return the attempt's BytesSent and BytesRecvd."""
        if not plan.uses_transfer:
            return {}
        inputs = msgspec.msgpack.decode(manifest, type=Manifest) if manifest else Manifest(MANIFEST_VERSION)
        streamed = await self._send_streams(plan) if plan.files.streamed else Moved()
        task = self._output_task(plan, inputs, occasion)
        code = CHECKPOINT_ERROR if occasion == "checkpoint" else OUTPUT_ERROR
        moved = await self._insist(plan, task, code) if task else Moved()
        self._check(streamed, OUTPUT_ERROR)
        self._check(moved, code)
        return {
            "BytesSent": float(inputs.bytes_received),
            "BytesRecvd": float(moved.size + sum(plan.streamed.values())),
        }

    async def accompany(self, plan: Plan) -> None:
        """Stream output and renew credentials, until cancelled. What fails here is reported at the job's end."""
        try:
            async with asyncio.TaskGroup() as group:
                if plan.files.streamed:
                    group.create_task(self._stream(plan))
                if plan.files.credentials:
                    group.create_task(self._renew(plan))
        except* TransferFailed as failures:
            _log.warning("Attempt %d goes on alone: %s", plan.start.attempt, failures.exceptions[0])

    async def open_channel(self, plan: Plan, secret: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A stream to the user who asked for it. Raises ConnectionError if the access point cannot be reached."""
        try:
            line = await self._dock.dial(*plan.access_point)
            await line.send(wire.OPEN, wire.encode(Exchange(PROTOCOL_VERSION, "channel", plan.attempt_there, secret)))
        except Severed as error:
            raise ConnectionError(f"The access point at {plan.start.files_at} cannot be reached: {error}.") from None
        return line.reader, line.writer

    async def relay(self, plan: Plan, purpose: Purpose, local: Line) -> None:
        """One exchange between `local`, which speaks first, and the access point. Raises Severed or Refusal."""
        opening = Exchange(PROTOCOL_VERSION, purpose, plan.attempt_there, plan.start.ticket)
        async with self._dock.line(*plan.access_point) as remote:
            await remote.send(wire.OPEN, wire.encode(opening))
            await _relay_exchange(local, remote)

    async def serve_tail(self, plan: Plan, dial: DialChannel) -> None:
        try:
            reader, writer = await self.open_channel(plan, dial.secret)
            await answer_tails(plan, self._helpers, reader, writer)
        except (OSError, Severed, Refusal) as error:
            _log.info("A tail of attempt %d has ended: %s", plan.start.attempt, error)

    async def close(self) -> None:
        self._dock.close()
        self._helpers.close()

    def _configure(self) -> None:
        config = self._daemon.config
        plugins = find_plugins(config.words("FILETRANSFER_PLUGINS")) if config.boolean("ENABLE_URL_TRANSFERS") else {}
        seconds = config.integer("MAX_FILE_TRANSFER_PLUGIN_LIFETIME")
        self._site = tasks.Site(plugins, seconds, config.integer("INPUT_CACHE_MB") << 20)
        self._no_job_plugins = config.expression(_NO_JOB_PLUGINS)
        self._helpers.idle_seconds = max(1, config.integer("INPUT_CACHE_LIFETIME"))
        self._renewal_seconds = max(1, config.integer("SHADOW_CHECKPROXY_INTERVAL"))

    def _output_task(self, plan: Plan, inputs: Manifest, occasion: Occasion) -> msgspec.Struct | None:
        files, scratch = plan.files, os.fsencode(plan.scratch)
        if occasion == "eviction" and plan.job_ad.string("WhenToTransferOutput").upper() != "ON_EXIT_OR_EVICT":
            return None
        if occasion in ("checkpoint", "eviction"):
            ad = plan.job_ad
            keeps_streams = "SuccessCheckpointExitCode" in ad or not ad.boolean("EraseOutputAndErrorOnRestart", True)
            return tasks.SendCheckpoint(scratch, files, inputs, occasion == "eviction", keeps_streams)
        if (occasion == "exit" and self._may_have_products(plan)) or len(files.streams) > len(files.streamed):
            return tasks.SendOutputs(scratch, files, self._site, inputs, only_streams=occasion == "failure")
        return None

    def _may_have_products(self, plan: Plan) -> bool:
        if plan.files.outputs is not None:
            return bool(plan.files.outputs)
        return not self._looks_into_sandboxes or _has_files(os.fsencode(plan.scratch))

    async def _stream(self, plan: Plan) -> None:
        while True:
            if any(_size(plan.scratch, name) != plan.streamed.get(name) for name in plan.files.streamed):
                moved = await self._send_streams(plan)
                if moved.fault:
                    _log.warning("Attempt %d cannot stream: %s", plan.start.attempt, moved.fault.reason)
                    await asyncio.sleep(_LONGEST_PAUSE)
            await asyncio.sleep(_STREAM_SECONDS)

    async def _send_streams(self, plan: Plan) -> Moved:
        async with self._streaming.setdefault(plan, asyncio.Lock()):
            task = tasks.SendStreams(os.fsencode(plan.scratch), plan.files, plan.streamed)
            moved = await self._insist(plan, task, OUTPUT_ERROR)
            if not moved.fault:
                plan.streamed |= moved.offsets
            return moved

    async def _renew(self, plan: Plan) -> None:
        """It looks less often as the job grows older."""
        began = time.monotonic()
        while True:
            await asyncio.sleep(min(self._renewal_seconds, max(_SOONEST_RENEWAL, (time.monotonic() - began) / 10)))
            moved = await self._insist(plan, tasks.FetchCredentials(os.fsencode(plan.scratch), plan.files), INPUT_ERROR)
            if moved.fault:
                _log.warning("Attempt %d keeps its old credential: %s", plan.start.attempt, moved.fault.reason)

    def _check(self, moved: Moved, code: int) -> None:
        if moved.fault:
            raise self._failure(moved.fault.reason, code, moved.fault.code or code, moved.fault.errno)

    def _failure(self, detail: str, direction: int, code: int, subcode: int = 0) -> TransferFailed:
        here = f"execution point {self._daemon.config.string('FULL_HOSTNAME')}"
        route = f"the access point to {here}" if direction == INPUT_ERROR else f"{here} to the access point"
        return TransferFailed(f"Transfer {_WHAT[direction]} failure from {route}: {detail.rstrip('.')}.", code, subcode)

    async def _insist(self, plan: Plan, task: msgspec.Struct, code: int) -> Moved:
        """Do `task` again whenever a connection, a helper or a daemon is lost."""
        pause = _FIRST_PAUSE
        while True:
            try:
                return await self._perform(plan, task)
            except HelperCrashed as crash:
                _log.error("The helper of %s failed: %s", plan.account.name, crash)
                raise self._failure(crash.summary, code, code) from None
            except (Severed, Refusal) as error:
                if isinstance(error, Refusal) and error.code != "unavailable":
                    failure = self._failure(str(error), code, code)
                    failure.is_stale = error.code == "denied"
                    raise failure from None
                level = logging.INFO if pause in (_FIRST_PAUSE, _LONGEST_PAUSE) else logging.DEBUG
                _log.log(level, "Attempt %d will try %s again: %s", plan.start.attempt, plan.start.files_at, error)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(1.5 * pause, _LONGEST_PAUSE)

    async def _perform(self, plan: Plan, task: msgspec.Struct) -> Moved:
        async with self._helpers.line(plan.account) as helper:
            await helper.send(wire.TASK, wire.encode(task))
            while (frame := await helper.receive())[0] == wire.OPEN:
                await self.relay(plan, cast(Purpose, frame[1].decode()), helper)
            return result_of(*frame, Moved)


async def _relay_exchange(helper: Line, remote: Line) -> None:
    kind, payload = await helper.relay_turn(remote)
    if kind == wire.CRASH:
        raise HelperCrashed(payload.decode())
    if kind == wire.OVER:
        kind, payload = await remote.relay_turn(helper)
    if kind == wire.REFUSED:
        raise refusal_in(payload)
    if kind != wire.OVER:
        raise Severed(f"a frame of kind {kind} came out of turn")


def _has_files(scratch: bytes) -> bool:
    """Whether the helper has anything to look at. The sandbox is the worker's own folder, and only names are read."""
    with suppress(OSError), os.scandir(scratch) as entries:  # The helper will say what is wrong.
        return not all(tasks.is_workers_own(entry) for entry in entries)
    return True


def _size(scratch: str, name: bytes) -> int | None:
    try:
        return os.lstat(os.path.join(os.fsencode(scratch), name)).st_size
    except OSError:
        return None
