"""Someone with an ordinary account on a cluster's login node, a home that the nodes share, and no config."""

import os
import subprocess

from harness.pool import USER_A, account, until


class Researcher:
    def __init__(self, slurm, user_config=""):
        self.slurm, self.login = slurm, slurm.neighbour("login")
        self.home = self.login.write("home/.condor/user_config", f"PILOT_INTERVAL = 0.5\n{user_config}").parents[1]
        self.scratch = self.login.write("scratch/.keep", "").parent
        (self.scratch / ".keep").unlink()
        self._become = ["env", "-u", "CONDOR_CONFIG", f"HOME={self.home}", f"TMPDIR={self.scratch}"]
        self._started = []
        slurm.network.on_close(self._close)

    def run(self, *argv, **options):
        return self.login.run(*self._become, *argv, **options)

    def out(self, *argv):
        return self.run(*argv).stdout.strip()

    def submit(self, description):
        self.login.write("job.sub", description)
        return self.out("condor_submit", "-terse", "job.sub").partition(".")[0]

    def shell_job(self, script, *lines, count=1):
        name = f"job{len(os.listdir(self.login.work))}.sh"
        self.login.write(name, f"#!/bin/sh\n{script}\n")
        return self.submit("\n".join([f"executable = {name}", "log = log", *lines, f"queue {count}"]))

    def queued(self, job, *attributes):
        return self.out("condor_q", job, "-af", *attributes).splitlines()

    def finished(self, job, *attributes):
        until(lambda: not self.queued(job, "ProcId"), f"{job} to leave the queue")
        return self.out("condor_history", job, "-af", *attributes).splitlines()

    def slots(self, *attributes):
        return self.out("condor_status", "-constraint", "PartitionableSlot", "-af", *attributes).splitlines()

    def start(self, *argv):
        """In the background. `said` has its output."""
        who = account(USER_A)
        self._started.append(self.login.spawn(f"--setuid={who.pw_uid}", f"--setgid={who.pw_gid}", *self._become, *argv))
        return self._started[-1]

    @property
    def said(self):
        return (self.login.root / "master.out").read_text()

    def hears(self, text):
        try:
            until(lambda: text in self.said, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}, and heard:\n{self.said}") from None

    def _close(self):
        for process in self._started:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        self.run("kuntur", "down", "--fast", check=False)
