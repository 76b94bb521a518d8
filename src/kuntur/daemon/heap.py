"""Gives the free pages of a daemon's C heap back to the kernel.

Each read from a TLS link takes a large block and shrinks it in place. That scatters what lasts over the heap, and glibc
by itself returns only what lies above all of it. A busy daemon would grow by some 40 bytes a job.
"""

import asyncio
import ctypes
import logging
import mmap
from pathlib import Path

LARGE_BYTES = 2**28
"""From this size a manager uses huge pages, which the holes would split."""
_REST_SECONDS = 20

_log = logging.getLogger(__name__)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE


async def keep_trimmed(role: str) -> None:
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):  # Only glibc has it.
        return
    while True:
        await asyncio.sleep(_REST_SECONDS)
        try:
            if role != "manager" or resident_bytes() < LARGE_BYTES:
                libc.malloc_trim(ctypes.c_size_t(0))
        except OSError as error:  # Links may have taken every descriptor.
            _log.debug("Trimming the heap must wait: %s", error)
