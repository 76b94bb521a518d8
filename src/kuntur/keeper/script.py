"""The system calls that turn a new process into a job, laid out in memory so that making them needs no Python.

A call is eight words: its number, five arguments, the result that it must give (0 for any but an error), and the
address of a note. A note is two 32-bit numbers and a message: where in the message a failed call puts its errno, and
how much of the message the process then reports before it exits. With 0 it goes on to the next call instead.
"""

import contextlib
import ctypes
import marshal
import mmap
import os
import struct
import sys
from itertools import accumulate

Failure = tuple[str, int, str]
"""The step that failed, its errno, and the path that it was about."""

CALLS = {
    "write": 1,
    "sigprocmask": 14,
    "pread": 17,
    "dup2": 33,
    "socket": 41,
    "connect": 42,
    "execve": 59,
    "chdir": 80,
    "umask": 95,
    "getppid": 110,
    "setsid": 112,
    "setgroups": 116,
    "setresuid": 117,
    "setresgid": 119,
    "setpriority": 141,
    "prctl": 157,
    "setrlimit": 160,
    "mount": 165,
    "sched_setaffinity": 203,
    "_exit": 231,
    "openat": 257,
    "unshare": 272,
    "close_range": 436,
}
"""By their names in the C library. The numbers are those of x86-64, and elsewhere serve only to tell them apart."""

CWD = -100
FAILED = 127
_NAMES = {number: name for name, number in CALLS.items()}
_NOTE = struct.Struct("II")
_ERRNO_OFFSET = 11
"""In a marshalled `Failure`, but for its step: the tuple and the step begin with five bytes, and the errno with one."""
_WORDS = 8
_MOST_BYTES = 16 * 2**20
_MOST_ARGUMENT_BYTES = 6 * 2**20
"""Linux takes no more, so a single text that it refuses as too long can stand for them."""
_LONGER_THAN_ANY_ARGUMENT = 32 * mmap.PAGESIZE + 1
_LONGER_THAN_ANY_PATH = 4097
_KEPT_BYTES = 2**16
_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()

_memory = mmap.mmap(-1, _MOST_BYTES, flags=mmap.MAP_PRIVATE)
with contextlib.suppress(OSError):  # This kernel has no huge pages, of which each fork would have one copied.
    _memory.madvise(mmap.MADV_NOHUGEPAGE)
_START = ctypes.addressof(ctypes.c_char.from_buffer(_memory))
PLACE = _START, _START + _MOST_BYTES
"""Where every script is put. A child has its own copy, so the next can follow as soon as that is forked."""

_libc = ctypes.CDLL(None, use_errno=True)


class Script:
    """Its methods raise ValueError for what no system call could take."""

    def __init__(self, report: int) -> None:
        self.report = report
        self._calls: list[int] = []
        self._data = bytearray()
        self._note = 0
        self._last_descriptor = 2

    def step(self, name: str, subject: str = "") -> None:
        """Name the failure of the calls that follow."""
        message = marshal.dumps((name, 0, subject[:900]), 2)
        self._note = self.data(_NOTE.pack(_ERRNO_OFFSET + len(name), len(message)) + message)

    def last_step(self, name: str, subject: str, spare: int) -> tuple[int, int]:
        """A failure does not end this one. Gives the address and length of its message, with `spare` bytes more."""
        message = marshal.dumps((name, 0, subject[:900]), 2) + bytes(spare)
        self._note = self.data(_NOTE.pack(_ERRNO_OFFSET + len(name), 0) + message)
        return self._note + _NOTE.size, len(message)

    def ignore_failures(self) -> None:
        self._note = self.data(bytes(_NOTE.size + 4))

    def refuse(self) -> None:
        """End the present step with EINVAL, which is what `prctl` gives for no option."""
        self.call("prctl")

    def call(self, name: str, a: int = 0, b: int = 0, c: int = 0, d: int = 0, e: int = 0, gives: int = 0) -> None:
        self._calls += CALLS[name], a, b, c, d, e, gives, self._note

    def opening(self, name: str, a: int, b: int, c: int = 0, d: int = 0) -> int:
        """A call that gives a descriptor. Its number is known, as the script has closed all but the report's."""
        self._last_descriptor += 2 if self._last_descriptor + 1 == self.report else 1
        self._calls += CALLS[name], a, b, c, d, 0, self._last_descriptor, self._note
        return self._last_descriptor

    def open(self, path: str, flags: int, folder: int = CWD) -> int:
        return self.opening("openat", folder, self.text(path), flags | os.O_CLOEXEC, 0o666)

    def data(self, content: bytes) -> int:
        """Its address."""
        data = self._data
        start = len(data)
        data += content
        data += bytes(8 - len(content) % 8)  # It ends a text, and aligns what follows.
        return _START + start

    def text(self, text: str) -> int:
        if "\0" in text:
            raise ValueError("a NUL")
        return self.data(text[:_LONGER_THAN_ANY_PATH].encode(*_ENCODING))

    def texts(self, texts: list[str]) -> int:
        """The address of an array like `argv`."""
        joined = "\0".join(texts).encode(*_ENCODING)
        if len(joined) + 8 * len(texts) > _MOST_ARGUMENT_BYTES:
            return self.texts(["x" * _LONGER_THAN_ANY_ARGUMENT])
        lengths = [len(text) + 1 for text in joined.split(b"\0")] if texts else []
        if len(lengths) != len(texts):
            raise ValueError("a NUL")
        addresses = list(accumulate(lengths, initial=self.data(joined)))
        addresses[-1] = 0
        return self.numbers("l", addresses)

    def numbers(self, kind: str, numbers: list[int]) -> int:
        try:
            return self.data(struct.pack(f"{len(numbers)}{kind}", *numbers))
        except struct.error as error:
            raise ValueError(error) from None

    def place(self) -> int:
        """Put it in its `PLACE`, and give the address of its first call."""
        whole = self._data + struct.pack(f"{len(self._calls)}l", *self._calls)
        _memory[: len(whole)] = whole
        return _START + len(self._data)

    def discard(self) -> None:
        if len(self._data) > _KEPT_BYTES:
            _memory.madvise(mmap.MADV_DONTNEED)

    def perform(self) -> None:
        """Make the calls of a placed script through the C library. It returns only after a failure."""
        for index in range(0, len(self._calls), _WORDS):
            number, *arguments, gives, note = self._calls[index : index + _WORDS]
            if _NAMES[number] == "close_range":
                _close_range(arguments[0], arguments[1])
                continue
            result = getattr(_libc, _NAMES[number])(*map(ctypes.c_long, arguments))
            if result < 0 or gives not in (0, result):
                offset, length = _NOTE.unpack_from(_memory, note - _START)
                message = note - _START + _NOTE.size
                struct.pack_into("<i", _memory, message + offset, ctypes.get_errno())
                if length:
                    os.write(self.report, _memory[message : message + length])
                    return


def _close_range(first: int, last: int) -> None:
    """Where the C library or the kernel lacks that call, `os.closerange` would try every number, for minutes."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if first <= descriptor <= last:
            _libc.close(descriptor)  # One was the listing's own, and is closed already.
