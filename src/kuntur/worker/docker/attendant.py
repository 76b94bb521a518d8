"""Stands in for a container as the keeper's child: creates it, passes on signals, and ends as it does.

It is run as a script, with the pool's privileges, and imports only the standard library. The keeper removes the
container. The job's variables arrive under a prefix, so that they mean nothing to Python or to the engine.
"""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import time
from typing import Any

PREFIX = "KUNTUR_INSIDE_"
REPORT = "mishap.json"
_NOT_PASSED_ON = {signal.SIGKILL, signal.SIGSTOP}
_FITS_A_LINE = 60_000
_MFD_CLOEXEC = 1


def _memory_file() -> int:
    """conda's Python has no `os.memfd_create`."""
    if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"variables", _MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(descriptor)


class _NotStartedError(Exception):
    """With the step that failed, and the engine's words."""


class _Container:
    def __init__(self, engine: str, name: str) -> None:
        self._engine = engine
        self._name = name
        self._variables = {n.removeprefix(PREFIX): os.environ.pop(n) for n in list(os.environ) if n.startswith(PREFIX)}

    def image_id(self, image: str, source: str, always_pulls: bool) -> str:
        """The container is made from the id, as Podman would read a name such as oci:x as a path."""
        inspect = "image", "inspect", "--format={{.Id}}", "--"
        if not always_pulls and (found := self._call(*inspect, image)).returncode == 0:
            return found.stdout.strip()
        self._demand("image", "pull", "--quiet", "--", source)
        return self._demand("image", *inspect, source.removeprefix("docker://"))

    def create(self, flags: list[str], image_id: str, command: list[str]) -> None:
        """Anyone can read a command line, so variables go by a file if its format can hold them."""
        with open(_memory_file(), "w", encoding="utf-8") as file:
            for name, value in self._variables.items():
                if re.fullmatch(r"\w+", name, re.ASCII) and value.isprintable() and len(value.encode()) < _FITS_A_LINE:
                    print(f"{name}={value}", file=file, flush=True)
                else:
                    flags.append(f"--env={name}={value}")
            flags.append(f"--env-file=/proc/{os.getpid()}/fd/{file.fileno()}")
            self._demand("create", "create", f"--name={self._name}", "--interactive", *flags, "--", image_id, *command)

    def run(self) -> int:
        heard, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        for catchable in signal.valid_signals() - _NOT_PASSED_ON:
            signal.signal(catchable, lambda *_: None)
        client = subprocess.Popen([self._engine, "start", "--attach", "--interactive", self._name])
        while client.poll() is None:
            if (number := os.read(heard, 1)[0]) != signal.SIGCHLD:
                while client.poll() is None and self._call("kill", f"--signal={number}", self._name).returncode:
                    time.sleep(0.2)  # It does not run yet.
        return client.returncode

    def mishap(self) -> tuple[str, str] | None:
        """After a status other than 0, which may be the engine's or the job's."""
        state = json.loads(self._demand("lost", "container", "inspect", "--format={{json .State}}", self._name))
        if state["OOMKilled"] or os.path.exists("oom"):  # Podman 4 misses the file that its monitor leaves here.
            return "memory", ""
        if state["Running"]:
            return "lost", "its client ended before the container did"
        if state["StartedAt"].startswith("0001-"):
            return "create", state["Error"] or "See the job's standard error"
        return None

    def _call(self, *words: str) -> subprocess.CompletedProcess[str]:
        argv = [self._engine, *words]
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False)

    def _demand(self, step: str, *words: str) -> str:
        done = self._call(*words)
        if done.returncode:
            raise _NotStartedError(step, done.stderr.strip().rpartition("\n")[2][:600])
        return done.stdout.strip()


def _attend(plan: dict[str, Any], command: list[str]) -> int:
    os.chdir(plan["folder"])
    container, status = _Container(plan["engine"], plan["name"]), 1
    try:
        container.create(plan["flags"], container.image_id(plan["image"], plan["source"], plan["pulls"]), command)
        status = container.run()
        mishap = container.mishap() if status else None
    except _NotStartedError as error:
        mishap = error.args[0], error.args[1]
    except OSError as error:
        mishap = "lost", str(error)
    if mishap:
        with open(REPORT, "w", encoding="utf-8") as report:
            json.dump(mishap, report)
    return status


if __name__ == "__main__":
    sys.exit(_attend(json.loads(sys.argv[1]), sys.argv[2:]))
