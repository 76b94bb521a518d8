"""The system calls that Python 3.11 does not wrap, and the small files of /proc and /sys."""

import ctypes
import os
import time

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_CLONE_NEWNS = 0x20000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_SIGSET_BYTES = 128

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _unshare, _mount = _libc.prctl, _libc.unshare, _libc.mount


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def boot_time() -> float:
    """Seconds since boot, sleep included."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def become_subreaper() -> None:
    _checked(_prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def die_with_parent() -> None:
    """A change of user clears this, so call it afterwards."""
    _checked(_prctl(_PR_SET_PDEATHSIG, 9, 0, 0, 0))


def signal_descriptor(signals: list[int]) -> int:
    """A descriptor that is readable while one of `signals`, which the caller has blocked, is pending."""
    mask = ctypes.create_string_buffer(_SIGSET_BYTES)
    for number in signals:
        _checked(_libc.sigaddset(mask, int(number)))
    return _checked(_libc.signalfd(-1, mask, os.O_CLOEXEC | os.O_NONBLOCK))


def make_mounts_private() -> None:
    """The machine's later mounts, such as an automounter's, still show; this process's own do not leak out."""
    _checked(_unshare(_CLONE_NEWNS))
    _checked(_mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None))


def bind_mount(source: int, target: str) -> None:
    """Mount the folder that is open as `source`, with all that is mounted in it."""
    flags = ctypes.c_ulong(_MS_BIND | _MS_REC)
    _checked(_mount(b"/proc/self/fd/%d" % source, os.fsencode(target), None, flags, None))


def read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = b""
        while chunk := os.read(descriptor, 16384):
            data += chunk
        return data
    finally:
        os.close(descriptor)


def write(path: str, value: object) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, str(value).encode())
    finally:
        os.close(descriptor)


def read_table(path: str) -> dict[bytes, int]:
    """A file of `name number` lines."""
    words = read(path).split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def send_signal(pids: list[int], number: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            continue  # It has ended, or it became another user through a setuid program.
