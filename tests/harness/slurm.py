"""A real Slurm of one node, with its own munge, on one machine of a `Network`. Needs root.

    with Network() as network:
        slurm = Slurm(network)                        # or the fixture `slurm`
        slurm.machine.run("sbatch", "--wrap=true")    # as a test account, on the machine that Slurm runs on
        pool = slurm.neighbour("cm").start_manager()  # its daemons and commands can call sbatch too

Slurm's daemons listen on every interface, and the network reaches nothing else. Closing the network ends them and
their jobs. Slurm makes no cgroups here, so it confines nothing: an allocation shows in a job's variables alone.
"""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from harness.pool import PATIENCE, until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")

# The settings after the blank line follow Slurm's guide to high-throughput computing.
_CONF = """
ClusterName={name}
SlurmctldHost={name}({address})
SlurmUser=root
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=128
NodeName={name} NodeAddr={address} CPUs={cpus} RealMemory={memory} {node}
PartitionName=all Nodes={name} Default=YES

AccountingStorageType=accounting_storage/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/none
TaskPlugin=task/none
PriorityType=priority/basic
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
"""


class Slurm:
    """`config` is added to slurm.conf and `node` to its NodeName line. `memory` is in MiB. The partition is `all`."""

    def __init__(self, network, name="cluster", *, cpus=4, memory=4096, config="", node="", gres=""):
        missing = [program for program in PROGRAMS if not shutil.which(program)]
        if missing:
            pytest.skip(f"it needs Slurm and munge ({' '.join(missing)}): run scripts/install-test-programs")
        self.network, self.machine = network, network.machine(name)
        self.folder = self.machine.root / "slurm"
        self.folder.mkdir()
        self.conf = self.folder / "slurm.conf"
        own = _CONF.format(
            name=name, address=self.machine.address, root=self.folder, cpus=cpus, memory=memory, node=node
        )
        self.conf.write_text(f"{own}{config}\n")
        (self.folder / "gres.conf").write_text(gres)
        # With the other plugin slurmd would ask the machine's systemd for a scope, used or not.
        (self.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self.attach(self.machine)
        self.daemons = {}
        network.on_close(self._close)
        self._start_munge()
        self.start("slurmctld")
        until(self._node_state, "Slurm's controller")
        self.start("slurmd")
        until(lambda: self._node_state() == "idle", "Slurm's node")

    def attach(self, machine):
        """Let the commands and daemons that `machine` starts from now on use this Slurm."""
        machine.env["SLURM_CONF"] = str(self.conf)
        return machine

    def neighbour(self, name):
        return self.attach(self.network.machine(name))

    def start(self, daemon):
        """Start `slurmctld` or `slurmd`, at first or after `stop`."""
        self.daemons[daemon] = self.machine.spawn(daemon, "-D")

    def stop(self, daemon):
        process = self.daemons.pop(daemon)
        process.terminate()
        try:
            process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            raise

    def queue(self, fields="%i", *flags):
        """A line of squeue's for each job that has not ended, whoever owns it."""
        return self.machine.lines("squeue", "--noheader", f"--format={fields}", *flags, user="root")

    def job_processes(self):
        """What this Slurm's jobs have running, even if they have left it."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                variables = process.environ()
                if variables.get("SLURM_CONF") == str(self.conf) and "SLURM_JOB_ID" in variables:
                    found += [process, *process.children(recursive=True)]
        return list(dict.fromkeys(found))

    def _start_munge(self):
        key = self.folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        names = ("socket", "key-file", "pid-file", "seed-file")
        files = [f"--{name}={self.folder}/munge.{name.partition('-')[0]}" for name in names]
        self.daemons["munged"] = self.machine.spawn("munged", "--foreground", "--force", *files)
        until((self.folder / "munge.socket").exists, "munge")

    def _node_state(self):
        for name, process in self.daemons.items():
            assert process.poll() is None, f"{name} ended: {(self.machine.root / 'master.out').read_text()}"
        return self.machine.run("sinfo", "--noheader", "--format=%t", user="root", check=False).stdout.strip()

    def _close(self):
        """Nothing waits for Slurm's consent, as a test may have stopped or broken it."""
        for daemon in reversed(list(self.daemons)):
            self.daemons[daemon].kill()
            self.daemons.pop(daemon).wait()
        until(self._kill_jobs, "Slurm's jobs to end")

    def _kill_jobs(self):
        left = self.job_processes()
        for process in psutil.process_iter(["name"]):
            with suppress(psutil.Error):
                if process.info["name"] in ("slurmstepd", "slurmscriptd") and self._is_on_machine(process):
                    left += [process, *process.children(recursive=True)]
        for process in left:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        return not left

    def _is_on_machine(self, process):
        """Slurm's helpers write their titles over their variables, and are known by their namespace."""
        with suppress(OSError):
            return os.readlink(f"/proc/{process.pid}/ns/net") == self.machine.namespace
        return False
