"""Runs the STARTD_CRON probes. One that hangs or crashes loses its attributes."""

import asyncio
import contextlib
import logging
import math
import os
import pwd
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from kuntur.classad import Expr
from kuntur.config import Config
from kuntur.exit_status import ending_in_words
from kuntur.identity import die_with_parent
from kuntur.slots.board import Failure, Reading
from kuntur.worker.probe_config import (
    MOST_ATTRIBUTES,
    ON_DEMAND,
    PERIODIC,
    WAIT_FOR_EXIT,
    Output,
    ProbeSpec,
    probe_specs,
)
from kuntur.worker.tasks import Tasks

_LONGEST_LINE = 2**20
_log = logging.getLogger(__name__)


class _Stored(msgspec.Struct):
    """The names that each probe gives, so that one that hangs after a restart still closes the machine."""

    names: dict[str, frozenset[str]] = {}
    format: int = 1


class _Probe:
    def __init__(self, spec: ProbeSpec, ids: tuple[int, int] | None, on_change: Callable[[], None]) -> None:
        self.spec = spec
        self.ads: dict[str, Reading] = {}
        self.names: frozenset[str] = frozenset()
        """Those of its last good answer, and any that it has printed since."""
        self.failure: Failure | None = None
        self.has_answered = asyncio.Event()
        self.task: asyncio.Task[None] | None = None
        self.pid = 0
        self._ids = ids
        self._on_change = on_change

    async def repeat(self, holds: Callable[[Expr], bool]) -> None:
        spec = self.spec
        while True:
            began = time.monotonic()
            if spec.condition is None or holds(spec.condition):
                await self._run_once()
            self.has_answered.set()
            if spec.mode not in (PERIODIC, WAIT_FOR_EXIT):
                return
            spent = time.monotonic() - began
            await asyncio.sleep(max(spec.period - spent * (spec.mode == PERIODIC), 1 - spent, 0))

    async def _run_once(self) -> None:
        spec, output = self.spec, Output(self.spec)
        try:
            async with asyncio.timeout(None if spec.timeout == math.inf else spec.timeout):
                status = await self._run(output)
            reason = ending_in_words(status) if status else ""
        except TimeoutError:
            reason = f"did not finish within {spec.timeout:g} seconds"
        except OSError as error:
            reason = f"could not be started ({spec.argv[0]}: {error.strerror})"
        except ValueError as error:
            reason = f"printed too much ({error})"
        output.finish("", time.time())
        if reason:
            self._fail(reason, output)
        else:
            self._publish(output)

    async def _run(self, output: Output) -> int:
        spec = self.spec
        path = f"{os.environ.get('PATH', os.defpath)}:{os.path.dirname(sys.executable)}"
        process = await asyncio.create_subprocess_exec(
            *spec.argv,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            env={**os.environ, "PATH": path, "STARTD_CRON_NAME": spec.name, **spec.environment},
            cwd=spec.cwd or "/",
            limit=_LONGEST_LINE,
            start_new_session=True,
            preexec_fn=self._descend,
        )
        assert process.stdout
        self.pid = process.pid
        try:
            async for line in process.stdout:
                if output.take(line.decode(errors="replace"), time.time()) and spec.mode == WAIT_FOR_EXIT:
                    self._publish(output)
            return await process.wait()
        finally:
            self.pid = 0
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def _descend(self) -> None:
        if self._ids:
            os.setgroups([])
            os.setgid(self._ids[1])
            os.setuid(self._ids[0])
        die_with_parent()

    def _publish(self, output: Output) -> None:
        if self.failure:
            _log.info("The probe %s works again.", self.spec.name)
        self.ads, self.failure = dict(output.ads), None
        self.names = _names_in(output)
        self.has_answered.set()
        self._on_change()

    def _fail(self, reason: str, output: Output) -> None:
        if not self.failure or self.failure.reason != reason:
            _log.warning("The probe %s %s.", self.spec.name, reason)
        if len(self.names) < MOST_ATTRIBUTES:
            self.names |= _names_in(output)
        self.ads, self.failure = {}, Failure(self.spec.name, reason, self.names)
        self._on_change()


def _names_in(output: Output) -> frozenset[str]:
    return frozenset(name.lower() for ad in output.ads.values() for name in ad.attributes)


class Probes:
    def __init__(self, tasks: Tasks, folder: str, on_change: Callable[[], None], holds: Callable[[Expr], bool]) -> None:
        self._tasks = tasks
        self._file = Path(folder, "probes.json")
        self._stored = _Stored()
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):  # The next answers fill it again.
            self._stored = msgspec.json.decode(self._file.read_bytes(), type=_Stored)
        self._on_change = on_change
        self._holds = holds
        self._probes: dict[str, _Probe] = {}

    @property
    def readings(self) -> list[Reading]:
        return [ad for probe in self._probes.values() for ad in probe.ads.values()]

    @property
    def failures(self) -> list[Failure]:
        return [probe.failure for probe in self._probes.values() if probe.failure]

    def configure(self, config: Config, is_first: bool) -> None:
        """A probe whose knobs are unchanged carries on. A changed one keeps its attributes until it next answers."""
        specs = probe_specs(config)
        before, self._probes = self._probes, {}
        for spec in specs:
            old = before.pop(spec.name, None)
            is_due = spec.mode == ON_DEMAND or (spec.reruns_at_reconfig and spec.mode != WAIT_FOR_EXIT)
            if old and old.spec == spec and not is_due:
                self._probes[spec.name] = old
                if spec.hears_reconfig and old.pid:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(old.pid, signal.SIGHUP)
                continue
            probe = self._probes[spec.name] = _Probe(spec, _condor_ids(config), self._changed)
            probe.names = self._stored.names.get(spec.name, frozenset())
            if old:
                probe.ads, probe.failure, before[spec.name] = old.ads, old.failure, old
            if spec.mode != ON_DEMAND or not is_first:
                probe.task = self._tasks.start(probe.repeat(self._holds))
        for old in before.values():
            if old.task:
                old.task.cancel()

    def _changed(self) -> None:
        names = {name: probe.names for name, probe in self._probes.items()}
        if names != self._stored.names:
            self._stored, partial = _Stored(names), self._file.with_suffix(".new")
            try:
                partial.write_bytes(msgspec.json.encode(self._stored))
                partial.replace(self._file)
            except OSError as error:
                _log.warning("The names that the probes give cannot be stored: %s", error)
        self._on_change()

    async def first_answers(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for probe in [probe for probe in self._probes.values() if probe.task]:
                    await probe.has_answered.wait()


def _condor_ids(config: Config) -> tuple[int, int] | None:
    """A site's probes were written to run as HTCondor's account, so they do where there is one."""
    if os.getuid() != 0 or config.is_personal:
        return None
    uid, _, gid = config.string("CONDOR_IDS").partition(".")
    if uid.isdecimal() and gid.isdecimal():
        return int(uid), int(gid)
    try:
        return pwd.getpwnam("condor")[2:4]
    except KeyError:
        return None
