"""Starts a job's process. All that can block, or that opens a user's path, happens in the child, as that user."""

import errno
import marshal
import os
import resource
import signal
import socket
import struct

from kuntur.keeper import kernel, open_files
from kuntur.keeper.enclosure import RLIMIT_LOCKS, Enclosure
from kuntur.keeper.forking import Forker
from kuntur.keeper.script import FAILED, Failure, Script

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Launch = dict[str, Any]
    """The fields of `kuntur.worker.launch.Launch`. All but `path`, `argv`, `environment` and `cwd` may be missing."""

_LAST_DESCRIPTOR = 2**31 - 2
_UNCHANGED = 2**32 - 1
"""As a user or a group."""
_MOST_LOCKS = kernel.hard_limit(RLIMIT_LOCKS)
_MOST_CORE = kernel.hard_limit(resource.RLIMIT_CORE)
_SET_MASK, _KILL = int(signal.SIG_SETMASK), int(signal.SIGKILL)
_NO_SIGNALS = bytes(128)
_FIRST_LINE_BYTES = 256
_FOLDER = os.O_PATH | os.O_DIRECTORY

forker = Forker()


def spawn(launch: "Launch", enclosure: Enclosure) -> tuple[int, int]:
    """The child's pid, and a pipe that closes when it has executed its program or has reported a failure."""
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    try:
        script = Script(writer)
        try:
            _write(script, launch, enclosure)
        except ValueError:
            script.refuse()
        return forker.fork(script), reader
    except BaseException:
        os.close(reader)
        raise
    finally:
        os.close(writer)


def failure_in(report: bytes) -> Failure:
    """The program's first line follows a failure to execute it. The #! line is named with any carriage return."""
    step, number, subject = marshal.loads(report)
    line = report[-_FIRST_LINE_BYTES:].partition(b"\0")[0].partition(b"\n")[0]
    if step == "exec" and number == errno.ENOENT and line.startswith(b"#!"):
        return "interpreter", number, os.fsdecode(line[2:].strip(b" \t").split(b" ")[0])
    return step, number, subject


def _write(script: Script, launch: "Launch", enclosure: Enclosure) -> None:
    _enter(script, enclosure)
    _limit(script, launch)
    if "socket" in launch:
        _connect(script, launch["socket"])
    if "mounts" in launch:
        _mount(script, launch["mounts"])
    if "uid" in launch:
        _take_account(script, launch["uid"], launch["gid"], launch["groups"], "is_privileged" in launch)
    _die_with_keeper(script)
    _open_files(script, launch)
    if "is_privileged" in launch and "uid" in launch:
        _regain_root(script)
    _execute(script, launch["path"], launch["argv"], launch["environment"])


def _enter(script: Script, enclosure: Enclosure) -> None:
    script.step("confine")
    # Until it closes the keeper's lock below, no later keeper can look for this process and miss it.
    script.call("setrlimit", RLIMIT_LOCKS, script.numbers("l", [enclosure.mark, _MOST_LOCKS]))
    itself = script.data(b"0")
    for door in enclosure.doors:
        script.step("confine", door)
        script.call("write", open_files.descriptor(door, os.O_WRONLY), itself, 1)
    script.step("confine")
    script.call("close_range", 3, script.report - 1)
    script.call("close_range", script.report + 1, _LAST_DESCRIPTOR)
    script.call("dup2", 0, 2)
    script.call("setsid")
    script.call("sigprocmask", _SET_MASK, script.data(_NO_SIGNALS), 0, 8)


def _limit(script: Script, launch: "Launch") -> None:
    script.call("umask", launch.get("umask", 0o022))
    if "nice" in launch:
        script.call("setpriority", os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, 0) + launch["nice"])
    if "cpus" in launch:
        mask = sum(1 << cpu for cpu in set(launch["cpus"]))
        words = [mask >> shift & 2**64 - 1 for shift in range(0, mask.bit_length(), 64)]
        script.call("sched_setaffinity", 0, 8 * len(words), script.numbers("Q", words))
    if "core_bytes" in launch:
        wanted = launch["core_bytes"]
        is_allowed = _MOST_CORE < 0 or 0 <= wanted <= _MOST_CORE
        limits = script.numbers("l", [wanted if is_allowed else _MOST_CORE, _MOST_CORE])
        script.call("setrlimit", resource.RLIMIT_CORE, limits)


def _connect(script: Script, path: str) -> None:
    address = struct.pack("H", socket.AF_UNIX) + os.fsencode(path)
    channel = script.opening("socket", socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_CLOEXEC)
    script.call("connect", channel, script.data(address), len(address))
    script.call("dup2", channel, 0)
    script.call("dup2", channel, 1)


def _mount(script: Script, mounts: list[tuple[str, str, str]]) -> None:
    """Bind each (root, path below it, target). The job's user owns the root, so no link below it is followed."""
    script.step("mount")
    script.call("unshare", kernel.CLONE_NEWNS)
    script.call("mount", 0, script.text("/"), 0, kernel.MS_REC | kernel.MS_SLAVE)
    sources = []
    for root, below, _ in mounts:  # All are opened first, as one mount may hide the source of the next.
        script.step("mount", root)
        folder = script.open(root, _FOLDER)
        for name in filter(None, below.split("/")):
            script.step("mount", name)
            folder = script.open(name, _FOLDER | os.O_NOFOLLOW, folder)
        sources.append(f"/proc/self/fd/{folder}")
    script.step("mount")
    for source, (_, _, target) in zip(sources, mounts, strict=True):
        script.call("mount", script.text(source), script.text(target), 0, kernel.MS_BIND | kernel.MS_REC)


def _take_account(script: Script, uid: int, gid: int, groups: list[int], is_for_a_while: bool) -> None:
    script.step("account")
    if not (0 <= uid < _UNCHANGED and 0 <= gid < _UNCHANGED):
        raise ValueError("The kernel would take it for another.")
    script.call("setgroups", len(groups), script.numbers("I", groups))
    for name, number in (("setresgid", gid), ("setresuid", uid)):
        lasting = _UNCHANGED if is_for_a_while else number
        script.call(name, lasting, number, lasting)


def _regain_root(script: Script) -> None:
    script.step("account")
    script.call("setresuid", _UNCHANGED, 0, _UNCHANGED)
    script.call("setresgid", _UNCHANGED, os.getgid(), _UNCHANGED)
    script.call("setgroups", 0, 0)
    _die_with_keeper(script)


def _die_with_keeper(script: Script) -> None:
    """A change of user undoes it."""
    script.call("prctl", kernel.PR_SET_PDEATHSIG, _KILL)
    script.call("getppid", gives=os.getpid())


def _open_files(script: Script, launch: "Launch") -> None:
    script.step("cwd", launch["cwd"])
    script.call("chdir", script.text(launch["cwd"]))
    writing = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if launch.get("appends") else os.O_TRUNC)
    for descriptor, (stream, flags) in enumerate((("stdin", os.O_RDONLY), ("stdout", writing), ("stderr", writing))):
        if stream in launch:
            script.step(stream, launch[stream])
            script.call("dup2", script.open(launch[stream], flags | os.O_NOCTTY), descriptor)


def _execute(script: Script, path: str, argv: list[str], environment: dict[str, str]) -> None:
    script.step("exec", path)
    has_odd_name = "=" in "".join(environment) and any("=" in name[1:] for name in environment)
    if not (argv and argv[0]) or "" in environment or has_odd_name:
        raise ValueError("A program could not tell these apart.")
    program, words = script.text(path), script.texts(argv)
    variables = script.texts(list(map("=".join, environment.items())))
    message, length = script.last_step("exec", path, _FIRST_LINE_BYTES)
    script.call("execve", program, words, variables)
    script.ignore_failures()
    opened = script.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    script.call("pread", opened, message + length - _FIRST_LINE_BYTES, _FIRST_LINE_BYTES, 0)
    script.call("write", script.report, message, length)
    script.call("_exit", FAILED)
