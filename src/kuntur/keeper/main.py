"""The keeper's process: one for each folder, serving one worker at a time."""

import fcntl
import gc
import os
import select
import signal
import socket
import sys

from kuntur.keeper import cleanups, handover, kernel
from kuntur.keeper.attempts import Attempts
from kuntur.keeper.confinement import Confinement
from kuntur.keeper.connection import Connection
from kuntur.keeper.spawn import forker

_COMMANDS = ("keep", "note", "forget", "renew", "spawn", "join", "signal", "kill", "pause", "measure")
_SIGNALS: list[int] = [signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]
_SIGINFO_BYTES = 128
_CHORE_SECONDS = 1.0
_UNWANTED_SECONDS = 30.0
"""With no worker and no attempt for this long, the keeper leaves."""


class Keeper:
    def __init__(self, build: str, confinement: Confinement, lock: int, listener: socket.socket) -> None:
        self._build = build
        self._confinement = confinement
        self._lock = lock
        self._listener = listener
        self._signals = kernel.signal_descriptor(_SIGNALS)
        self._poller = select.epoll()
        self._poller.register(self._signals, select.EPOLLIN)
        self._poller.register(listener, select.EPOLLIN)
        self.attempts = Attempts(confinement, self._poller)
        self._commands = {name: getattr(self.attempts, name) for name in _COMMANDS}
        self._commands.update(hello=self._hello, configure=self._configure, upgrade=self._upgrade, leave=self._leave)
        self._worker: Connection | None = None
        self._is_backed_up = False
        self._is_leaving = False
        self._is_dismissed = False
        """A batch system sends SIGTERM to every process of a pilot at once, and the worker needs time to vacate."""
        self._wanted_at = kernel.boot_time()

    def serve(self) -> None:
        next_chores = 0.0
        while not (self._is_leaving or (self._is_dismissed and self._worker is None)):
            now = kernel.boot_time()
            due = self.attempts.run_timers(now)
            if now >= next_chores:
                self._do_chores(now)
                next_chores = now + _CHORE_SECONDS
            self._flush()
            for descriptor, _ in self._poller.poll(max(min(due, next_chores) - now, 0), 16):
                if descriptor == self._signals:
                    self._read_signals()
                elif descriptor == self._listener.fileno():
                    self._accept()
                elif self._worker and descriptor == self._worker.socket.fileno():
                    self._obey(self._worker)
                else:
                    self.attempts.report_is_ready(descriptor)

    def _do_chores(self, now: float) -> None:
        self._confinement.expire(now)
        if self._worker or self.attempts.records:
            self._wanted_at = now
        if os.fstat(self._lock).st_nlink == 0 or now > self._wanted_at + _UNWANTED_SECONDS:
            self._leave()

    def _read_signals(self) -> None:
        pending = os.read(self._signals, _SIGINFO_BYTES * len(_SIGNALS))
        for offset in range(0, len(pending), _SIGINFO_BYTES):
            number = int.from_bytes(pending[offset : offset + 4], sys.byteorder)
            if number == signal.SIGTERM:
                self._is_dismissed = True
            elif number != signal.SIGCHLD:
                self._leave()
        self.attempts.reap()

    def _accept(self) -> None:
        # The next worker waits in the backlog until this one's last command has been read.
        self._poller.unregister(self._listener)
        self._worker, self._is_backed_up = Connection(self._listener.accept()[0]), False
        self._poller.register(self._worker.socket, select.EPOLLIN)

    def _obey(self, worker: Connection) -> None:
        for name, *arguments in worker.receive():
            try:
                self._commands[name](*arguments)
            except Exception:  # A fault in one command must not cost every job on the machine.
                print(f"The keeper's {name} command failed.", flush=True)
                sys.excepthook(*sys.exc_info())
        if not worker.is_open:
            self._poller.unregister(worker.socket)
            worker.socket.close()
            self._worker = None
            self._poller.register(self._listener, select.EPOLLIN)

    def _flush(self) -> None:
        events, worker = self.attempts.events, self._worker
        if worker and worker.is_greeted and (events or self._is_backed_up):
            is_backed_up = not worker.send(events)
            if is_backed_up != self._is_backed_up:
                self._is_backed_up = is_backed_up
                self._poller.modify(worker.socket, select.EPOLLIN | (select.EPOLLOUT if is_backed_up else 0))
        events.clear()

    def _hello(self) -> None:
        records = [
            (r.id, r.order, r.note, r.started_at, r.pid, r.is_expired, r.result if r.is_over else None)
            for r in self.attempts.records.values()
        ]
        self.attempts.events[:] = [("welcome", self._build, os.getpid(), records)]
        if self._worker:
            self._worker.is_greeted = True

    def _configure(self, base: str, prefix: str) -> None:
        self.attempts.events.append(("configured", self._confinement.configure(base, prefix)))

    def _upgrade(self, argv: list[str]) -> None:
        self._confinement.expire(float("inf"))
        handover.replace_process(argv, list(self.attempts.records.values()), [self._lock, self._listener.fileno()])
        self._hello()

    def _leave(self) -> None:
        self._is_leaving = True


def _listen(folder: str, confinement: Confinement) -> tuple[int, socket.socket] | None:
    """None if the folder has a keeper. Nobody is answered until the jobs of a dead one are gone."""
    lock = os.open(f"{folder}/lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None
    if os.path.exists("socket"):
        os.unlink("socket")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("socket")
    listener.listen()
    cleanups.clear(confinement, {})
    return lock, listener


def main(folder: str, build: str) -> None:
    """Detaches, and returns once a keeper listens on `folder`/socket. Only the pool's user can enter that folder."""
    # Jobs inherit ignored signals, so none is ignored; the keeper reads its own from a descriptor.
    signal.pthread_sigmask(signal.SIG_SETMASK, _SIGNALS)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    sys.stdout = sys.stderr
    os.chdir(folder)
    forker.prepare()
    confinement = Confinement(folder)
    if inherited := handover.take_over():
        (lock, listening), records = inherited
        listener = socket.socket(fileno=listening)
    elif (claimed := _listen(folder, confinement)) and os.fork() == 0:
        (lock, listener), records = claimed, []
        os.setsid()
        kernel.become_subreaper()
    else:
        return
    keeper = Keeper(build, confinement, lock, listener)
    for record in records:
        keeper.attempts.adopt(record)
    gc.disable()  # It makes no cycles, and a collection in a forked child would copy every page.
    try:
        keeper.serve()
    finally:
        cleanups.clear(confinement, {r.id: r.cleanup for r in keeper.attempts.records.values() if r.cleanup})
