"""The system calls that some Pythons do not wrap, and the small files of /proc and /sys."""

import ctypes
import errno
import mmap
import os
import resource
import time

PR_SET_PDEATHSIG = 1
CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
"""With the last, the machine's later mounts, such as an automounter's, still show, and a job's do not leak out."""
_PR_SET_CHILD_SUBREAPER = 36
_SIGSET_BYTES = 128
_MFD_CLOEXEC = 1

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


def hard_limit(kind: int) -> int:
    """Negative for none, which Python 3.15 gives as a huge number."""
    return ctypes.c_long(resource.getrlimit(kind)[1]).value


def memory_file(name: str) -> int:
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def make_executable(address: int, length: int) -> None:
    _checked(_libc.mprotect(ctypes.c_long(address), ctypes.c_long(length), mmap.PROT_READ | mmap.PROT_EXEC))


def set_inherited(ranges: list[tuple[int, int]], is_inherited: bool) -> None:
    """Whether a child gets a copy of what is mapped in these parts of the address space."""
    advice = mmap.MADV_DOFORK if is_inherited else mmap.MADV_DONTFORK
    for start, end in ranges:
        result = _libc.madvise(ctypes.c_long(start), ctypes.c_long(end - start), advice)
        if ctypes.get_errno() != errno.ENOMEM:  # That only says that there are gaps.
            _checked(result)


def signal_descriptor(signals: list[int]) -> int:
    """A descriptor that is readable while one of `signals`, which the caller has blocked, is pending."""
    mask = ctypes.create_string_buffer(_SIGSET_BYTES)
    for number in signals:
        _checked(_libc.sigaddset(mask, int(number)))
    return _checked(_libc.signalfd(-1, mask, os.O_CLOEXEC | os.O_NONBLOCK))


def make_mounts_private() -> None:
    _checked(_unshare(CLONE_NEWNS))
    _checked(_mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None))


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
    """A cgroup lists a process of another namespace as 0, which `kill` would take for the keeper's own group."""
    for pid in filter(None, pids):
        try:
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            continue  # It has ended, or it became another user through a setuid program.
