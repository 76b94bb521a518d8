"""Moves a large manager's memory into huge pages.

Each report touches objects all over a gigabyte or more, and finding their small pages takes a fifth of the time. Only
stretches that are nearly all in use are moved, so little memory is added. Asking for huge pages from the start would
add much, as each TLS connection has a large buffer that it hardly touches.
"""

import asyncio
import ctypes
import logging
import mmap
from collections.abc import Iterator
from pathlib import Path

from kuntur.daemon.heap import LARGE_BYTES, resident_bytes

_MADV_COLLAPSE = 25
"""From Linux 6.1."""
_SWITCH = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_HUGE_BYTES = 2**21
_DENSE = 0.9
_REST_SECONDS = 60
"""The first move takes seconds, which a manager that has just started needs for its returning workers."""

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_libc.mincore.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p
_log = logging.getLogger(__name__)


def can_collapse() -> bool:
    """The kernel would do it even where the site has switched huge pages off."""
    return _SWITCH.exists() and "[never]" not in _SWITCH.read_text() and not _libc.madvise(0, 0, _MADV_COLLAPSE)


async def keep_in_huge_pages() -> None:
    if not can_collapse():
        _log.info("This machine makes no huge pages on request, which slows a very large pool.")
        return
    while True:
        await asyncio.sleep(_REST_SECONDS)
        try:
            if resident_bytes() > LARGE_BYTES:
                await asyncio.to_thread(collapse_dense_stretches)
        except OSError as error:  # Links may have taken every descriptor.
            _log.debug("Huge pages must wait: %s", error)


def collapse_dense_stretches() -> None:
    """The kernel refuses a stretch that is busy or gone, or for which it can free no huge page. That stays as it is."""
    residence = ctypes.create_string_buffer(_HUGE_BYTES // mmap.PAGESIZE)
    for start in _stretches():
        if not _libc.mincore(start, _HUGE_BYTES, residence) and residence.raw.count(1) >= _DENSE * len(residence):
            _libc.madvise(start, _HUGE_BYTES, _MADV_COLLAPSE)


def _stretches() -> Iterator[int]:
    """Where a huge page could begin, in the memory that belongs to no file."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, _, _, _, *name = line.split()
        if permissions == b"rw-p" and name in ([], [b"[heap]"]):
            start, end = (int(address, 16) for address in span.split(b"-"))
            yield from range(start + -start % _HUGE_BYTES, end - _HUGE_BYTES + 1, _HUGE_BYTES)
