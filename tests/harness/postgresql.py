"""A throwaway PostgreSQL server, reached through a Unix socket."""

import glob
import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest


class Postgresql:
    def __init__(self):
        found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
        if not found[-1]:
            pytest.skip("PostgreSQL's server is not installed")
        self.programs = Path(found[-1]).parent
        self.folder = Path(tempfile.mkdtemp(prefix="postgresql"))
        self.folder.chmod(0o755)
        # The server refuses to run as root.
        self._account = {"user": "postgres"} if os.geteuid() == 0 else {}
        if self._account:
            shutil.chown(self.folder, "postgres")
        self._numbers = count()
        self._run("initdb", "--no-sync", "--auth=trust", "--username=kuntur", "--encoding=UTF8", "data")
        self.start()

    def _run(self, program, *arguments):
        subprocess.run(
            [self.programs / program, *arguments], cwd=self.folder, check=True, capture_output=True, **self._account
        )

    def start(self):
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-k {self.folder} -c listen_addresses=")

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_url(self):
        name = f"pool{next(self._numbers)}"
        self._run("createdb", "-h", self.folder, "-U", "kuntur", name)
        return f"postgresql://kuntur@/{name}?host={self.folder}"

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)
