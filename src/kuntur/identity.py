"""What a process needs of the kernel as it starts, or takes on an account."""

import ctypes
import pwd
import resource
import signal

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4
_prctl = ctypes.CDLL(None).prctl


def die_with_parent() -> None:
    """The kernel forgets this at a change of account, so call it afterwards."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def forbid_tracing() -> None:
    """Keep the account that this process runs as out of its memory and descriptors."""
    _prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))


def raise_file_limit() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def name_of(uid: int) -> str | None:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return None
