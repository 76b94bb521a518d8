"""A real keeper, driven as its worker drives it."""

import os
import select
import shutil
import tempfile
import time
from pathlib import Path

from kuntur.worker.keeper_link import KeeperLink

NO_LIMITS = {"cores": 1, "cpu_cap": 0, "processes": 0, "memory": 0, "soft_memory": 0, "no_swap": 1}
PATIENCE = float(os.environ.get("ACCEPTANCE_PATIENCE", "60"))


def until(check, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {PATIENCE:.0f} s for {what}"
        time.sleep(0.01)
    return result


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "gone"


def is_dead(pid):
    return state(pid) in ("gone", "Z", "X")


def cgroups_with(text):
    """Other pools' cgroups come and go meanwhile, which os.walk allows."""
    return [Path(folder, name) for folder, names, _ in os.walk("/sys/fs/cgroup") for name in names if text in name]


class Keeper:
    def __init__(self, base):
        self.root = Path(tempfile.mkdtemp(prefix="keeper"))
        self.root.chmod(0o777)
        self.folder = self.root / "state"
        self.folder.mkdir()
        self.base = base
        self.prefix = f"_{self.root.name}_slot"
        self.link = None
        self.connect()

    def connect(self, build=None):
        """As a new worker would. Returns the keeper's records by attempt."""
        if self.link:
            self.link.close()
        self.link = KeeperLink(str(self.folder), str(self.root / "log"), build)
        records = {kept.id: kept for kept in self.link.open()}
        (self.confinement,) = self.link.ask("configured", "configure", self.base, self.prefix)
        self.events = self.link.backlog
        return records

    def send(self, *command):
        self.link.send(*command)
        self.link.flush()

    def launch(self, script, **fields):
        environment = {"PATH": os.defpath}
        return {
            "path": "/bin/sh",
            "argv": ["sh", "-c", script],
            "environment": environment,
            "cwd": str(self.root),
        } | fields

    def start(self, attempt, script, slot=None, lease=600.0, limits=(), **fields):
        self.link.send("keep", attempt, b"order", lease, time.clock_gettime(time.CLOCK_BOOTTIME))
        self.send(
            "spawn", attempt, slot or f"1_{attempt}@node", NO_LIMITS | dict(limits), self.launch(script, **fields)
        )

    def hear(self, name, *about):
        """The rest of the first event that begins so."""
        wanted = (name, *about)
        while not (found := [event for event in self.events if event[: len(wanted)] == wanted]):
            assert select.select([self.link], [], [], PATIENCE)[0], f"no event {wanted} came"
            self.events += self.link.receive()
        self.events.remove(found[0])
        return found[0][len(wanted) :]

    def result(self, attempt):
        return self.hear("exited", attempt)[0]

    def measure(self):
        self.send("measure")
        return self.hear("measured")[0]

    def written(self, name):
        path = self.root / name
        until(lambda: path.exists() and path.read_text().endswith("\n"), f"a job to write {name}")
        return path.read_text().strip()

    def cgroups(self):
        return cgroups_with(self.prefix)

    def close(self):
        self.link.dismiss()
        log = (self.root / "log").read_text()
        shutil.rmtree(self.root)
        assert "Traceback" not in log, log
