import os
import subprocess

import pytest

from kuntur.config import load_config


class Site:
    """A folder of config files. In their text, @DIR names that folder."""

    def __init__(self, folder):
        self.folder = folder
        self.environ = {"CONDOR_CONFIG": str(folder / "main"), "HOME": str(folder), "PATH": os.environ["PATH"]}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.replace("@DIR", str(self.folder)).encode())
        return str(path)

    def load(self, text=None, subsystem="TOOL", local_name="", **environ):
        if text is not None:
            self.write("main", text)
        return load_config(subsystem, self.environ | environ, local_name)

    def run(self, *argv):
        return subprocess.run(argv, env=self.environ, cwd=self.folder, capture_output=True, text=True, timeout=60)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
