"""Forks a child that performs a script.

Most of what it costs to fork Python goes on copying its address space, on the faults that both sides then take, and
on the child's tearing it down again. So on x86-64 the keeper marks its memory as not to be copied, but for the script
and a few machine instructions that perform it. That child is a process like any other, and shares no memory.
"""

import contextlib
import ctypes
import mmap
import os
import sys

from kuntur.keeper import kernel
from kuntur.keeper.script import FAILED, PLACE, Script

# long fork_and_perform(long *calls, long report). script.py describes calls and notes.
PERFORMER = (
    ("b839000000", "mov eax, 57"),  # fork
    ("0f05", "syscall"),
    ("4885c0", "test rax, rax"),
    ("7401", "jz child"),
    ("c3", "ret"),
    ("4889fb", "child: mov rbx, rdi"),
    ("4889f5", "mov rbp, rsi"),
    ("488b03", "next: mov rax, [rbx]"),
    ("488b7b08", "mov rdi, [rbx + 8]"),
    ("488b7310", "mov rsi, [rbx + 16]"),
    ("488b5318", "mov rdx, [rbx + 24]"),
    ("4c8b5320", "mov r10, [rbx + 32]"),
    ("4c8b4328", "mov r8, [rbx + 40]"),
    ("0f05", "syscall"),
    ("4883c340", "add rbx, 64"),
    ("488b4bf0", "mov rcx, [rbx - 16]"),  # The result that it must give.
    ("e305", "jrcxz any"),
    ("4839c8", "cmp rax, rcx"),
    ("7505", "jne failed"),
    ("4885c0", "any: test rax, rax"),
    ("79d3", "jns next"),
    ("488b73f8", "failed: mov rsi, [rbx - 8]"),  # Its note.
    ("8b0e", "mov ecx, [rsi]"),
    ("8b5604", "mov edx, [rsi + 4]"),
    ("4883c608", "add rsi, 8"),
    ("f7d8", "neg eax"),
    ("89040e", "mov [rsi + rcx], eax"),
    ("85d2", "test edx, edx"),
    ("74bd", "jz next"),
    ("4889ef", "mov rdi, rbp"),
    ("b801000000", "mov eax, 1"),  # write
    ("0f05", "syscall"),
    ("bf7f000000", "mov edi, 127"),
    ("b8e7000000", "mov eax, 231"),  # exit_group
    ("0f05", "syscall"),
)
_RSEQ_BYTES = 64
_TRIAL_STATUS = 42
_FORKS_A_HIDING = 64
"""Memory that the keeper has gained since it last hid it is copied, which costs only time."""


class Forker:
    def __init__(self) -> None:
        self._is_bare = False
        self._hidden: list[tuple[int, int]] = []
        self._forks_since_hiding = 0

    def prepare(self) -> None:
        try:
            self._try_out()
            self._is_bare = True
        except OSError as error:
            print(f"Jobs start more slowly, as each forks the whole keeper: {error}", flush=True)

    def fork(self, script: Script) -> int:
        """The child's pid."""
        try:
            return self._fork_bare(script) if self._is_bare else self._fork_whole(script)
        finally:
            script.discard()

    def _fork_whole(self, script: Script) -> int:
        script.place()
        if (pid := os.fork()) == 0:
            try:
                script.perform()
            finally:
                os._exit(FAILED)
        return pid

    def _fork_bare(self, script: Script) -> int:
        self._forks_since_hiding += 1
        if self._forks_since_hiding % _FORKS_A_HIDING == 1:
            kernel.set_inherited(self._hidden, False)
        if (pid := int(self._performer(script.place(), script.report))) < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid

    def _reveal(self) -> None:
        if self._forks_since_hiding:
            self._forks_since_hiding = 0
            kernel.set_inherited(self._hidden, True)

    def _try_out(self) -> None:
        if os.uname().machine != "x86_64" or sys.maxsize < 2**32:
            raise OSError("The machine is not x86-64.")
        self._code = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
        self._code.write(bytes.fromhex("".join(code for code, _ in PERFORMER)))
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._code))
        kernel.make_executable(address, mmap.PAGESIZE)
        self._performer = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long, ctypes.c_long)(address)
        self._hidden = _all_but([PLACE, (address, address + mmap.PAGESIZE), *_written_by_the_kernel()])
        os.register_at_fork(before=self._reveal)
        trial = Script(report=-1)
        trial.step("trial")
        trial.call("close_range", 3, 2**31 - 1)
        trial.call("_exit", _TRIAL_STATUS)
        if os.waitstatus_to_exitcode(os.waitpid(self._fork_bare(trial), 0)[1]) != _TRIAL_STATUS:
            raise OSError("A trial failed, as it does before Linux 5.9.")


def _written_by_the_kernel() -> list[tuple[int, int]]:
    """The C library may have asked it to note each change of CPU, and a child without that place would be killed."""
    with contextlib.suppress(ValueError):  # It has not.
        libc = ctypes.CDLL(None)
        libc.pthread_self.restype = ctypes.c_long
        start = libc.pthread_self() + ctypes.c_long.in_dll(libc, "__rseq_offset").value
        return [(start & -mmap.PAGESIZE, (start + _RSEQ_BYTES + mmap.PAGESIZE - 1) & -mmap.PAGESIZE)]
    return []


def _all_but(kept: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The rest of the address space, gaps too, as memory moves. The kernel's own mappings cannot be hidden."""
    top = 0
    for line in kernel.read("/proc/self/maps").splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split(b"-"))
        if line.endswith(b"[stack]"):
            top = end
        elif line.endswith(b"]") and not line.endswith(b"[heap]"):
            kept = [*kept, (start, end)]
    rest, reached = [], 0
    for start, end in sorted([*kept, (top, top)]):
        if reached < start <= top:
            rest.append((reached, start))
        reached = end
    return rest
