"""System calls that `os` lacks where Python was built for an old C library, as conda's is."""

import ctypes
import errno
import os
from collections.abc import Callable

_MFD_CLOEXEC = 1
_SYS_PIDFD_OPEN = 434
"""On x86, Arm, POWER and RISC-V alike. The C library wraps it only from glibc 2.36 on."""

_libc = ctypes.CDLL(None, use_errno=True)


def memory_file(name: str) -> int:
    """The descriptor of a new file that is on no disk."""
    return _call(_libc.memfd_create, name.encode(), _MFD_CLOEXEC)


def process_descriptor(pid: int) -> int:
    """A descriptor that is readable once the process has ended."""
    return _call(_libc.syscall, ctypes.c_long(_SYS_PIDFD_OPEN), ctypes.c_long(pid), ctypes.c_long(0))


def copy_range(source: int, target: int, offset: int, most_bytes: int) -> int:
    """Copy from `offset` in `source` to where `target` stands. Returns how many bytes, which is under 2 GiB."""
    start = ctypes.byref(ctypes.c_int64(offset))
    return _call(_libc.copy_file_range, source, start, target, None, ctypes.c_size_t(most_bytes), 0)


def close_all_but(*kept: int) -> None:
    """Without `close_range`, `os.closerange` would try every number, for minutes."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in kept:
            _libc.close(descriptor)  # One was the listing's own, and is closed already.


def _call(function: Callable[..., int], *arguments: object) -> int:
    while (result := function(*arguments)) < 0:
        if (number := ctypes.get_errno()) != errno.EINTR:
            raise OSError(number, os.strerror(number))
    return result
