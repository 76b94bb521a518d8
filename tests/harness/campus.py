"""A manager, a standby, two access points and three workers, each in its own network namespace, and their faults."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from harness.namespaces import Network
from harness.pool import until
from harness.steps import daemons

SLOTS = 4
_PARTITION = "table inet cut {{ chain in {{ type filter hook input priority 0; ip saddr {{ {} }} drop; }}; }}"


class Campus:
    def __init__(self, stack: ExitStack, postgresql, manager_environment=None):
        self.postgresql = postgresql
        self._stack = stack
        network = stack.enter_context(Network())
        self.machines = [network.machine(name) for name in ("cm1", "cm2", "ap1", "ap2", "w1", "w2", "w3")]
        self.managers, self.access_points, self.workers = self.machines[:2], self.machines[2:4], self.machines[4:]
        both = "COLLECTOR_HOST = " + ", ".join(f"{each.address}:{each.port}" for each in self.managers) + "\n"
        self._start_managers(f"{both}STORE_URL = {postgresql.new_url()}\n", manager_environment or {})
        for each in self.access_points:
            self._mount_small_disk(each.work)
            each.join(self.managers[0], both, role="access")
        for each in self.workers:
            self._mount_small_disk(each.root / "execute")
            self._hide_job_folders(each)
            own = f"FILESYSTEM_DOMAIN = {each.name}\nEXECUTE = {each.root}/execute\nNUM_CPUS = {SLOTS}\n"
            each.join(self.managers[0], both + own)
        for each in self.access_points:
            until(lambda each=each: self._workers_seen_by(each) == len(self.workers), f"{each.name} to see the pool")

    def _start_managers(self, config, environment):
        leader, standby = self.managers
        for each in self.managers:
            each.env |= environment
        leader.launch(f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR\n{config}")
        until(lambda: leader.run("kuntur", "status", user="root", check=False).returncode == 0, "the manager")
        shutil.copytree(leader.root / "passwords.d", standby.root / "passwords.d")
        standby.launch(f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR\n{config}")

    def _workers_seen_by(self, access_point):
        return len(set(access_point.run("condor_status", "-af", "Machine", check=False).stdout.split()))

    def _mount_small_disk(self, folder):
        folder.mkdir(exist_ok=True)
        mode = oct(folder.stat().st_mode & 0o777)[2:]
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size=200m,mode={mode}", "tmpfs", folder], check=True)
        self._stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

    def _hide_job_folders(self, worker):
        hide = "".join(f"mount -t tmpfs -o ro tmpfs {each.work}; " for each in self.access_points)
        script = f"#!/bin/sh\nexec unshare --mount sh -ec '{hide}exec {shutil.which('condor_master')} -f'\n"
        worker.env["PATH"] = f"{worker.write('bin/condor_master', script, 'root').parent}:{worker.env['PATH']}"

    def leader(self):
        """The manager that last took the lead."""
        return max(self.managers, key=lambda each: _last_line_with(each.root / "local/log/ManagerLog", " joined"))

    @contextmanager
    def killed(self, machine, role):
        with suppress(KeyError, ProcessLookupError):
            os.kill(daemons(machine)[role], signal.SIGKILL)
        try:
            yield
        finally:
            if role == "master":
                machine.master.wait()
                machine.launch()

    @contextmanager
    def frozen(self, machine, role):
        pid = daemons(machine).get(role)
        _signal(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(pid, signal.SIGCONT)

    @contextmanager
    def cut_off(self, machine, others):
        machine.run("nft", _PARTITION.format(", ".join(other.address for other in others)), user="root")
        try:
            yield
        finally:
            machine.run("nft", "delete table inet cut", user="root")

    @contextmanager
    def database_down(self):
        self.postgresql.stop()
        try:
            yield
        finally:
            self.postgresql.start()

    @contextmanager
    def disk_full(self, folder):
        subprocess.run(["dd", "if=/dev/zero", f"of={folder}/.ballast", "bs=1M"], capture_output=True, check=False)
        try:
            yield
        finally:
            (folder / ".ballast").unlink(missing_ok=True)


def _signal(pid, number):
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _last_line_with(log, text):
    return max((line for line in log.read_text().splitlines() if text in line), default="") if log.exists() else ""
