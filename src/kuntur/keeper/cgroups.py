"""An attempt's cgroup, in the first version of the kernel's interface and in the second."""

import contextlib
import os
import signal

from kuntur.keeper import kernel, open_files
from kuntur.keeper.enclosure import Census, Enclosure, Usage

Limits = dict[str, int]
"""`cores` for the CPU weight; then, each 0 for none, `cpu_cap` in cores, `processes`, and `memory`, `soft_memory`,
all in bytes; `no_swap` is 1 or 0."""

_CPU_PERIOD = 100_000
_SMALL = 8 * 2**20
"""Below this peak there is too little file cache to be worth telling apart, or to matter to the next job."""


class Cgroup(Enclosure):
    needs_census = False

    def __init__(self) -> None:
        super().__init__()
        self.folders: dict[str, str] = {}
        """By controller."""
        self.limits: Limits = {}
        self.cache = 0
        self.largest_process = 0

    def create(self, folders: dict[str, str], limits: Limits) -> None:
        self.folders, self.limits = folders, limits
        try:
            for folder in set(folders.values()):
                os.mkdir(folder)
            self._apply(limits)
        except FileExistsError:
            raise
        except OSError:
            self.remove()
            raise

    def members(self) -> list[int]:
        return processes_in(self.folders["freezer"])

    def is_empty(self, children: dict[int, int]) -> bool:
        if "pids" in self.folders:
            with contextlib.suppress(OSError):  # Someone removed it, and the list says so too.
                # This is quicker than the list, but counts the dead until they are reaped.
                if not open_files.read_number(self.folders["pids"] + "/pids.current", os.O_RDONLY):
                    return True
        return not self.members()

    def reaped(self, user: float, system: float, resident: int) -> None:
        self.largest_process = max(self.largest_process, resident)

    def usage(self, census: Census) -> Usage:
        try:
            return self._measure()
        except OSError:  # Someone removed it once it was empty.
            self.limits = {}
            return {"peak": self.peak}

    def remove(self) -> None:
        open_files.close_in(set(self.folders.values()))
        for folder in set(self.folders.values()):
            remove_folder(folder)

    def _apply(self, limits: Limits) -> None:
        raise NotImplementedError

    def _measure(self) -> Usage:
        raise NotImplementedError

    def _set(self, name: str, value: object) -> None:
        """Limits of a controller that this machine lacks are left out; the slot's ad lists those that it has."""
        if folder := self.folders.get(name.partition(".")[0].replace("cgroup", "freezer")):
            try:
                kernel.write(f"{folder}/{name}", value)
            except FileNotFoundError:
                if os.path.isdir(folder):
                    raise

    def _set_if_present(self, name: str, value: object) -> None:
        if os.path.exists(f"{self.folders.get('memory')}/{name}"):
            self._set(name, value)

    def _memory_usage(self, charged_peak: int, memory: int, cache: int, kills: int) -> Usage:
        """The kernel's peak includes file cache, which is not the job's need."""
        self.cache = max(self.cache, cache)
        self.peak = max(self.peak, memory, charged_peak - self.cache, min(self.largest_process, charged_peak))
        if kills:
            self.peak = max(self.peak, charged_peak)
        return {"memory": memory, "peak": self.peak, "oom": min(kills, 1)}


class CgroupV1(Cgroup):
    def _apply(self, limits: Limits) -> None:
        # A thread that moves itself through `tasks` avoids the lock that `cgroup.procs` takes on every fork.
        self.doors = [f"{folder}/tasks" for folder in set(self.folders.values())]
        self._set("cpu.shares", 100 * limits["cores"])
        if limits["cpu_cap"]:
            self._set("cpu.cfs_quota_us", limits["cpu_cap"] * _CPU_PERIOD)
        if limits["processes"]:
            self._set("pids.max", limits["processes"])
        if limits["soft_memory"]:
            self._set("memory.soft_limit_in_bytes", limits["soft_memory"])
        if limits["memory"]:
            self._set("memory.limit_in_bytes", limits["memory"])
            if limits["no_swap"]:
                self._set_if_present("memory.memsw.limit_in_bytes", limits["memory"])

    def kill(self) -> None:
        self._set("pids.max", 0)
        self.limits = {}  # So it is not used again.
        kernel.send_signal(self.members(), signal.SIGKILL)
        self.freeze(False)  # Here a frozen process cannot die.

    def freeze(self, is_frozen: bool) -> None:
        self._set("freezer.state", "FROZEN" if is_frozen else "THAWED")
        if is_frozen:
            self.limits = {}

    def _measure(self) -> Usage:
        accounts, folder = self.folders["cpuacct"], self.folders["memory"]
        total = open_files.read_number(accounts + "/cpuacct.usage") / 1e9
        share = 0.0
        if total >= 0.01:  # The total is exact, but its split is sampled at the clock's ticks.
            ticks = kernel.read_table(accounts + "/cpuacct.stat")
            share = ticks[b"system"] / max(ticks[b"user"] + ticks[b"system"], 1)
        charged_peak = memory = open_files.read_number(folder + "/memory.max_usage_in_bytes")
        cache = kills = 0
        if charged_peak >= min(_SMALL, self.limits.get("memory") or _SMALL):
            stat = kernel.read_table(folder + "/memory.stat")
            memory, cache = stat[b"total_rss"] + stat[b"total_shmem"], stat[b"total_cache"] - stat[b"total_shmem"]
            kills = kernel.read_table(folder + "/memory.oom_control")[b"oom_kill"]
            self.limits = {}
        usage = self._memory_usage(charged_peak, memory, cache, kills)
        usage["user"], usage["system"] = total * (1 - share), total * share
        return usage

    def reset(self) -> bool:
        if not self.limits:
            return False
        try:
            open_files.write_zero(self.folders["cpuacct"] + "/cpuacct.usage")
            open_files.write_zero(self.folders["memory"] + "/memory.max_usage_in_bytes")
        except OSError:  # Someone has just removed it.
            return False
        self.peak = self.cache = self.largest_process = 0
        return True


class CgroupV2(Cgroup):
    """Never used twice: its counters cannot be reset, and one folder is cheap to make."""

    def _apply(self, limits: Limits) -> None:
        self.doors = [self.folders["freezer"] + "/cgroup.procs"]
        self._set("cpu.weight", min(100 * limits["cores"], 10_000))
        if limits["cpu_cap"]:
            self._set("cpu.max", f"{limits['cpu_cap'] * _CPU_PERIOD} {_CPU_PERIOD}")
        if limits["processes"]:
            self._set("pids.max", limits["processes"])
        self._set("memory.oom.group", 1)
        if limits["soft_memory"]:
            self._set("memory.low", limits["soft_memory"])
        if limits["memory"]:
            self._set("memory.max", limits["memory"])
            if limits["no_swap"]:
                self._set_if_present("memory.swap.max", 0)

    def kill(self) -> None:
        try:
            self._set("cgroup.kill", 1)
        except FileNotFoundError:  # Before Linux 5.14.
            self.freeze(True)
            kernel.send_signal(self.members(), signal.SIGKILL)

    def freeze(self, is_frozen: bool) -> None:
        self._set("cgroup.freeze", int(is_frozen))

    def _measure(self) -> Usage:
        folder = self.folders["freezer"]
        if "memory" in self.folders:
            stat = kernel.read_table(folder + "/memory.stat")
            try:
                charged_peak = int(kernel.read(folder + "/memory.peak"))
            except FileNotFoundError:  # Before Linux 5.19.
                charged_peak = self.largest_process
            kills = kernel.read_table(folder + "/memory.events")[b"oom_kill"]
            shared = stat[b"shmem"]
            usage = self._memory_usage(charged_peak, stat[b"anon"] + shared, stat[b"file"] - shared, kills)
        else:
            self.peak = max(self.peak, self.largest_process)
            usage = Enclosure.usage(self, {self.mark: self.members()})
        times = kernel.read_table(folder + "/cpu.stat")
        usage["user"], usage["system"] = times[b"user_usec"] / 1e6, times[b"system_usec"] / 1e6
        return usage


def processes_in(folder: str) -> list[int]:
    try:
        # A process of another pid namespace is listed as 0.
        return [pid for pid in map(int, kernel.read(folder + "/cgroup.procs").split()) if pid]
    except FileNotFoundError:
        return []


def remove_folder(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError:
        return  # It is gone already, or still in use: by another pool, or by a process stuck in the kernel.
