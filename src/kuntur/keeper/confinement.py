"""Hands out enclosures, reuses them, and clears away what a dead keeper left."""

import marshal
import os
import signal
import time
import zlib

from kuntur.keeper import hierarchy, kernel
from kuntur.keeper.cgroups import Cgroup, CgroupV1, CgroupV2, Limits, processes_in, remove_folder
from kuntur.keeper.enclosure import Enclosure, keeper_of, mark_for, take_census

PATIENCE = 30.0
"""How long to wait for a killed process. One that takes longer is stuck in the kernel and runs no more of its code."""

_TRACE = "cgroups.1"
_IDLE_SECONDS = 2.0
_LONGEST_NAME = 230


class Confinement:
    def __init__(self, folder: str) -> None:
        self._keeper = zlib.crc32(os.fsencode(folder)) >> 2 | 1
        self._version = 0
        self._bases: dict[str, str] = {}
        self._base = self._prefix = ""
        self._idle: dict[str, tuple[Cgroup, float]] = {}
        self._places = _read_trace()
        """Where keepers of this folder made cgroups, and how their names begin."""

    def configure(self, base: str, prefix: str) -> dict[str, object]:
        """Name later cgroups `base`/`prefix`SLOT, and say what they can do. Without `base` there are none."""
        self.expire(float("inf"))
        if len(os.fsencode(prefix)) > _LONGEST_NAME // 2:
            prefix = f"_{zlib.crc32(os.fsencode(prefix)):08x}{prefix[-_LONGEST_NAME // 8 :]}"
        self._base, self._prefix, self._version, self._bases = base, prefix, 0, {}
        problem = "BASE_CGROUP is empty"
        if base:
            try:
                self._version, self._bases = hierarchy.prepare(base)
                problem = ""
            except OSError as error:
                problem = f"{error.filename or 'cgroups'}: {error.strerror}"
        if self._bases and (place := (self._bases, prefix)) not in self._places:
            self._places.append(place)
            with open(_TRACE + ".new", "wb") as trace:
                marshal.dump(self._places, trace)
            os.replace(_TRACE + ".new", _TRACE)
        return {
            "version": self._version,
            "controllers": sorted(self._bases),
            "problem": problem,
            "may_mount": _may_mount(),
        }

    def enclose(self, attempt: int, name: str, limits: Limits) -> Enclosure:
        enclosure = self._cgroup(attempt, name, limits) if self._version else Enclosure()
        enclosure.mark = mark_for(self._keeper, attempt)
        return enclosure

    def give_back(self, name: str, enclosure: Enclosure, now: float) -> None:
        if isinstance(enclosure, Cgroup) and name not in self._idle and enclosure.reset():
            self._idle[name] = enclosure, now + _IDLE_SECONDS
        else:
            enclosure.remove()

    def expire(self, now: float) -> None:
        for name in [name for name, (_, until) in self._idle.items() if until <= now]:
            self._idle.pop(name)[0].remove()

    def clear(self) -> None:
        """Kill every process that a keeper of this folder ever started, wait for them, and remove their cgroups."""
        deadline = time.monotonic() + PATIENCE
        while (pids := self._survivors()) and time.monotonic() < deadline:
            kernel.send_signal(pids, signal.SIGKILL)
            for folder in self._cgroups():
                if os.path.exists(folder + "/freezer.state"):
                    kernel.write(folder + "/freezer.state", "THAWED")
            time.sleep(0.01)
        self._idle.clear()
        for folder in self._cgroups():
            remove_folder(folder)
        for bases, _ in self._places:
            for folder in bases.values():
                remove_folder(folder)

    def _survivors(self) -> list[int]:
        pids = [pid for mark, pids in take_census().items() if keeper_of(mark) == self._keeper for pid in pids]
        for folder in self._cgroups():
            pids += processes_in(folder)
        return [pid for pid in pids if pid != os.getpid()]

    def _cgroup(self, attempt: int, name: str, limits: Limits) -> Cgroup:
        if name in self._idle:
            cgroup = self._idle.pop(name)[0]
            if cgroup.limits == limits:
                return cgroup
            cgroup.remove()
        for _ in range(3):
            try:
                return self._create(name, limits)
            except FileExistsError:  # A process of the last job is stuck in it.
                name += f"_{attempt}"
            except FileNotFoundError:  # Another pool that shares the base removed it as it left.
                hierarchy.prepare(self._base)
        return self._create(name, limits)

    def _create(self, name: str, limits: Limits) -> Cgroup:
        cgroup = CgroupV1() if self._version == 1 else CgroupV2()
        leaf = self._prefix + name.replace("/", "_")[-_LONGEST_NAME // 2 :]
        cgroup.create({controller: f"{base}/{leaf}" for controller, base in self._bases.items()}, limits)
        return cgroup

    def _cgroups(self) -> set[str]:
        folders: set[str] = set()
        for bases, prefix in self._places:
            for base in set(bases.values()):
                try:
                    folders.update(f"{base}/{name}" for name in os.listdir(base) if name.startswith(prefix))
                except FileNotFoundError:
                    continue
        return folders


def _may_mount() -> bool:
    """In a container, root often may not."""
    if (pid := os.fork()) == 0:
        status = 1
        try:
            kernel.make_mounts_private()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0


def _read_trace() -> list[tuple[dict[str, str], str]]:
    try:
        with open(_TRACE, "rb") as trace:
            return list(marshal.load(trace))
    except (FileNotFoundError, EOFError):
        return []  # None yet, or the machine lost power, and its cgroups with it.
