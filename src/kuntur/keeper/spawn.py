"""Forks a job's process. All that can block, or that opens a user's path, happens in the child, as that user."""

import errno
import marshal
import os
import resource
import signal
import socket

from kuntur.keeper import kernel
from kuntur.keeper.enclosure import RLIMIT_LOCKS, Enclosure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Launch = dict[str, Any]
    """The fields of `kuntur.worker.launch.Launch`. All but `path`, `argv`, `environment` and `cwd` may be missing."""

Failure = tuple[str, int, str]
"""The step that failed, its errno, and the path that it was about."""

_REPORT = 3
_LAST_DESCRIPTOR = 2**31 - 1
_MOST_LOCKS = resource.getrlimit(RLIMIT_LOCKS)[1]
_MOST_CORE = resource.getrlimit(resource.RLIMIT_CORE)[1]


def spawn(launch: "Launch", enclosure: Enclosure) -> tuple[int, int]:
    """The child's pid, and a pipe that closes when it has executed its program or has written a `Failure`."""
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    keeper = os.getpid()
    try:
        pid = os.fork()
        if pid == 0:
            try:
                _become(launch, enclosure, writer, keeper)
            finally:
                os._exit(127)
    except OSError:
        os.close(reader)
        raise
    finally:
        os.close(writer)
    return pid, reader


def _become(launch: "Launch", enclosure: Enclosure, report: int, keeper: int) -> None:
    step, subject = "confine", ""
    try:
        # Until it closes the keeper's lock below, no later keeper can look for this process and miss it.
        resource.setrlimit(RLIMIT_LOCKS, (enclosure.mark, _MOST_LOCKS))
        report = os.dup2(report, _REPORT, inheritable=False)
        os.closerange(_REPORT + 1, _LAST_DESCRIPTOR)
        os.dup2(0, 2)
        for subject in enclosure.doors:
            os.write(os.open(subject, os.O_WRONLY), b"0")
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        subject = ""
        _limit(launch)
        if "socket" in launch:
            _connect(launch["socket"])
        if "mounts" in launch:
            step = "mount"
            _mount(launch["mounts"])
        if "uid" in launch:
            step = "account"
            os.setgroups(launch["groups"])
            (os.setegid if "is_privileged" in launch else os.setgid)(launch["gid"])
            (os.seteuid if "is_privileged" in launch else os.setuid)(launch["uid"])
        kernel.die_with_parent()
        if os.getppid() != keeper:
            return
        step, subject = "cwd", launch["cwd"]
        os.chdir(subject)
        if "stdin" in launch:
            step, subject = "stdin", launch["stdin"]
            os.dup2(os.open(subject, os.O_RDONLY | os.O_NOCTTY), 0)
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOCTTY | os.O_APPEND | (0 if launch.get("appends") else os.O_TRUNC)
        for step, descriptor in (("stdout", 1), ("stderr", 2)):
            if step in launch:
                subject = launch[step]
                os.dup2(os.open(subject, flags, 0o666), descriptor)
        if "is_privileged" in launch and "uid" in launch:
            step, subject = "account", ""
            _regain_root()
        step, subject = "exec", launch["path"]
        os.execve(subject, launch["argv"], launch["environment"])
    except (OSError, ValueError, OverflowError) as error:
        number = getattr(error, "errno", None) or errno.EINVAL
        if step == "exec" and number == errno.ENOENT and (interpreter := _interpreter(subject)):
            step, subject = "interpreter", interpreter
        os.write(report, marshal.dumps((step, number, (subject or str(getattr(error, "filename", "") or ""))[:900])))


def _regain_root() -> None:
    os.seteuid(0)
    os.setegid(os.getgid())
    os.setgroups([])
    kernel.die_with_parent()


def _limit(launch: "Launch") -> None:
    os.umask(launch.get("umask", 0o022))
    if "nice" in launch:
        os.nice(launch["nice"])
    if "cpus" in launch:
        os.sched_setaffinity(0, launch["cpus"])
    if "core_bytes" in launch:
        wanted = launch["core_bytes"]
        is_allowed = _MOST_CORE == resource.RLIM_INFINITY or 0 <= wanted <= _MOST_CORE
        resource.setrlimit(resource.RLIMIT_CORE, (wanted if is_allowed else _MOST_CORE, _MOST_CORE))


def _connect(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as channel:
        channel.connect(address)
        os.dup2(channel.fileno(), 0)
        os.dup2(channel.fileno(), 1)


def _mount(mounts: list[tuple[str, str, str]]) -> None:
    """Bind each (root, path below it, target). The job's user owns the root, so no link below it is followed."""
    kernel.make_mounts_private()
    sources = []
    for root, below, _ in mounts:  # All are opened first, as one mount may hide the source of the next.
        folder = os.open(root, os.O_PATH | os.O_DIRECTORY)
        for name in filter(None, below.split("/")):
            folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
        sources.append(folder)
    for source, (_, _, target) in zip(sources, mounts, strict=True):
        kernel.bind_mount(source, target)


def _interpreter(path: str) -> str:
    """What the #! line of a script names, a carriage return included."""
    try:
        with open(path, "rb") as script:
            line = script.readline(256).rstrip(b"\n")
    except OSError:
        return ""
    return os.fsdecode(line[2:].strip(b" \t").split(b" ")[0]) if line.startswith(b"#!") else ""
