"""Machines with their own network namespace and host name, on a switch that reaches nothing else. Needs root.

    with Network() as network:
        manager = network.machine("cm").start_manager()
        worker = network.machine("w1").join(manager, "NUM_CPUS = 2")

They share this machine's files, accounts and cgroups. A namespace lasts as long as a process that holds it, so
nothing is left behind, and this machine's own network is never touched.
"""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from harness.pool import USER_A, Pool, account, until


class Network:
    def __init__(self):
        missing = [name for name in ("ip", "nsenter", "unshare") if not shutil.which(name)]
        if missing or os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "true"]).returncode:
            pytest.skip(f"it needs root, network namespaces and their tools {' '.join(missing)}")
        self.machines = []
        self._stack = ExitStack()
        self.switch = self._namespace()
        _ip(self.switch, "link add switch type bridge", "link set switch up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def machine(self, name):
        """A `Machine` that has not been started. They are closed in the reverse order."""
        number, holder = len(self.machines) + 1, self._namespace()
        machine = Machine(self, holder, name, f"192.0.2.{number}", f"port{number}")
        self._stack.callback(machine.close)
        self.machines.append(machine)
        _ip(self.switch, f"link add port{number} master switch up type veth peer name eth0 netns {holder}")
        _ip(holder, "link set lo up", f"address add {machine.address}/24 dev eth0", "link set eth0 up")
        subprocess.run([*_enter(holder), "hostname", name], check=True)
        return machine

    def on_close(self, callback):
        """Call it before the machines that exist now are closed, and after any that are made later."""
        self._stack.callback(callback)

    def _namespace(self):
        command = ["unshare", "--net", "--uts", "sh", "-c", "echo; exec cat"]
        holder = self._stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        return holder.pid


class Machine(Pool):
    """A `Pool` whose daemons and commands run in its namespaces."""

    def __init__(self, network, holder, name, address, port):
        super().__init__()
        self.name, self.address, self.port = name, address, 9618
        self._network, self._holder, self._switch_port = network, holder, port
        self._manager_at = f"{address}:{self.port}"
        self.namespace = os.readlink(f"/proc/{holder}/ns/net")

    def configure(self, config=""):
        own = f"COLLECTOR_HOST = {self._manager_at}\nNETWORK_INTERFACE = {self.address}\n"
        super().configure(config)
        first, marker, rest = self.config_file.read_text().partition("WORK = ")
        self.config_file.write_text(f"{first}{own}CONDOR_HOST = {self._manager_at.partition(':')[0]}\n{marker}{rest}")

    def launch(self, config=None):
        if config is not None or not self.config_file.exists():
            self.configure(config or "")
        self.master = self.spawn("condor_master", "-f")

    def spawn(self, *argv):
        """Start a daemon, as root."""
        with open(self.root / "master.out", "ab") as out:
            command = [*_enter(self._holder), *argv]
            return subprocess.Popen(
                command, env=self.env, cwd=self.root, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )

    def run(self, *argv, user=USER_A, **options):
        who = account(user)
        names = [f"HOME={who.pw_dir}", f"USER={who.pw_name}", f"LOGNAME={who.pw_name}"]
        become = [f"--setuid={who.pw_uid}", f"--setgid={who.pw_gid}", "env", *names]
        return super().run(*_enter(self._holder), *become, *argv, user="root", **options)

    def start_manager(self, config=""):
        """As the manager and access point, with no slots."""
        self.launch(f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n{config}")
        until(lambda: self.run("condor_q", check=False).returncode == 0, f"{self.name} to come up")
        return self

    def join(self, manager, config="", role="worker"):
        """Launch as a worker or an access point of the pool of `manager`. It does not wait."""
        token = self.root / "tokens.d" / role
        token.parent.mkdir(mode=0o700, exist_ok=True)
        token.touch(mode=0o600)
        token.write_text(manager.run("kuntur", "token", role, user="root").stdout)
        self._manager_at = f"{manager.address}:{manager.port}"
        self.launch(f"DAEMON_LIST = MASTER {'STARTD' if role == 'worker' else 'SCHEDD'}\n{config}")
        return self

    def unplug(self):
        """Its packets are lost, and no connection is told."""
        _ip(self._network.switch, f"link set {self._switch_port} nomaster")

    def plug_in(self):
        _ip(self._network.switch, f"link set {self._switch_port} master switch")


def _enter(holder):
    return ["nsenter", f"--target={holder}", "--net", "--uts"]


def _ip(holder, *commands):
    subprocess.run([*_enter(holder), "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
