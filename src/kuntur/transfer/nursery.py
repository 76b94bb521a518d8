"""The process that helpers are forked from, and the main loop of a helper.

The nursery has imported all that a helper needs and holds no secret. So a helper starts in a few milliseconds, and
works for a user who cannot read the Python installation. Each dies with its parent.
"""

import gc
import os
import select
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress

import msgspec

from kuntur.identity import die_with_parent, forbid_tracing, raise_file_limit
from kuntur.transfer import wire
from kuntur.transfer.account import Account
from kuntur.transfer.strays import adopt_orphans, end_children
from kuntur.transfer.wire import Severed, Wire

Perform = Callable[[bytes, Wire], object]
"""Does the task that the bytes encode, and returns its result."""

_MAX_ACCOUNT_BYTES = 2**17


def run_nursery(perform: Perform) -> None:
    """Fork a helper for each account that comes, with a socket, on standard input."""
    _die_with(int(sys.argv[1]))
    orders = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.umask(0o022)
    raise_file_limit()
    adopt_orphans()
    gc.freeze()
    helpers: set[int] = set()
    changes, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if changes in select.select([orders, changes], [], [])[0]:
            changes.recv(4096)
            _tend(helpers)
        elif order := _receive_socket(orders):
            helpers.add(_fork(*order, perform, inherited=(orders, changes, wakeup)))
        else:
            return


def _fork(account: bytes, control: socket.socket, perform: Perform, inherited: tuple[socket.socket, ...]) -> int:
    nursery = os.getpid()
    with control:
        if pid := os.fork():
            return pid
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        for each in inherited:
            each.close()
        _become(msgspec.msgpack.decode(account, type=Account))
        _die_with(nursery)
        adopt_orphans()
        _serve(control, perform)
        os._exit(0)


def _tend(helpers: set[int]) -> None:
    """A job can stop the helper of its slot user, and so would hold up the next stranger's job."""
    with suppress(ChildProcessError):
        while (change := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
            pid, status = change
            if os.WIFSTOPPED(status):
                os.kill(pid, signal.SIGCONT)
            else:
                helpers.discard(pid)
                end_children(spared=helpers)


def _receive_socket(over: socket.socket) -> tuple[bytes, socket.socket] | None:
    message, descriptors, _, _ = socket.recv_fds(over, _MAX_ACCOUNT_BYTES, 1)
    if not descriptors:
        return None
    os.set_inheritable(descriptors[0], False)
    return message, socket.socket(fileno=descriptors[0])


def _become(account: Account) -> None:
    if account.uid != os.geteuid():
        os.setgroups(account.groups)
        os.setgid(account.gid)
        os.setuid(account.uid)
        # The user may signal the helper, but not read its memory or take its descriptors.
        forbid_tracing()


def _die_with(parent: int) -> None:
    """A change of user clears this setting, so it comes after."""
    die_with_parent()
    if os.getppid() != parent:
        os._exit(1)


def _serve(control: socket.socket, perform: Perform) -> None:
    """Each line has a thread, so a slow file delays only its own transfer."""
    threads: list[threading.Thread] = []
    while order := _receive_socket(control):
        threads = [thread for thread in threads if thread.is_alive()]
        threads.append(threading.Thread(target=_serve_line, args=(order[1], perform)))
        threads[-1].start()
    for thread in threads:
        thread.join()


def _serve_line(connection: socket.socket, perform: Perform) -> None:
    # A daemon cancels a task by closing its line. Closing the stream may then fail to flush it.
    with suppress(Severed, ConnectionError), connection, connection.makefile("rwb") as stream:
        line = Wire(stream)
        while True:
            _, task = line.receive()
            try:
                result = wire.encode(perform(task, line))
            except Severed:
                raise
            except Exception:
                line.send(wire.CRASH, traceback.format_exc().encode(errors="backslashreplace"))
                return
            line.send(wire.RESULT, result)
