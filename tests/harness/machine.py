"""One machine of a pool, on loopback, run by whoever runs the tests. It needs no root."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest

from harness.pool import PATIENCE, free_port, until
from kuntur.client.personal import running_master
from kuntur.config import load_config

FOLDERS = """
LOCAL_DIR = {root}/local
SEC_TOKEN_SYSTEM_DIRECTORY = {root}/tokens.d
SEC_TOKEN_DIRECTORY = {root}/tokens.d
NETWORK_INTERFACE = 127.0.0.1
"""
MANAGER_ONLY = "DAEMON_LIST = MASTER COLLECTOR\n"


class Machine:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="machine"))
        self.root.chmod(0o755)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.config_file = self.root / "condor_config"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.root), "CONDOR_CONFIG": str(self.config_file)}
        self.master = None
        self.config_file.write_text(FOLDERS.format(root=self.root))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.root, ignore_errors=True)

    @property
    def config(self):
        return load_config(environ=self.env)

    def require_no_site_config(self):
        """With no CONDOR_CONFIG, commands would otherwise reach this machine's real pool."""
        if not self.config.is_personal:
            self.env["CONDOR_CONFIG"] = str(self.config_file)
            pytest.skip("this machine has a config in /etc/condor, so no pool on it is personal")

    def configure(self, text):
        base = FOLDERS.format(root=self.root) + f"COLLECTOR_HOST = {self.address}\nUID_DOMAIN = example.org\n"
        self.config_file.write_text(base + textwrap.dedent(text))

    def reconfigure(self, text):
        self.configure(text)
        return self.run("condor_reconfig")

    def start(self, text=None, flag="-f"):
        """Returns when each daemon runs, or has said why it cannot."""
        if text is not None:
            self.configure(text)
        self._running_config = self.config
        with open(self.root / "master.out", "ab") as out:
            self.master = subprocess.Popen(["condor_master", flag], env=self.env, stdout=out, stderr=out)
        until(lambda: self.master.poll() is not None or self.facts(), "the master")
        assert self.master.poll() is None, (self.root / "master.out").read_text()
        return self

    def facts(self):
        return running_master(self._config_in_force(), when_settled=True)

    def _config_in_force(self):
        """A test may have broken the file since the master read it."""
        return self._running_config if self.master else self.config

    def daemons(self):
        facts = self.facts()
        return {daemon.role: daemon for daemon in facts.daemons} if facts else {}

    def stop(self):
        """Also stops a master that a command started in the background."""
        if self.master:
            self.master.send_signal(signal.SIGQUIT)
            self.master.wait(PATIENCE)
            self.master = None
        elif facts := self.facts():
            with contextlib.suppress(ProcessLookupError):
                os.kill(facts.pid, signal.SIGQUIT)
            until(lambda: not self.facts(), "the master to stop")

    def run(self, *argv, check=True, stdin=""):
        done = subprocess.run(
            argv, cwd=self.root, env=self.env, input=stdin, capture_output=True, text=True, timeout=3 * PATIENCE
        )
        assert not check or done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
        return done

    def fails(self, *argv):
        """What a command that must fail says."""
        done = self.run(*argv, check=False)
        assert done.returncode == 1 and "Traceback" not in done.stderr, f"{argv}: {done.stdout}{done.stderr}"
        return done.stderr

    def hold(self, token, name="token"):
        (self.root / "tokens.d").mkdir(exist_ok=True)
        (self.root / "tokens.d" / name).write_text(token)

    def log(self, name):
        return Path(self._config_in_force().path("LOG"), name).read_text()
