"""A daemon's life, from the master's first frame to its exit status."""

import asyncio
import faulthandler
import gc
import logging
import os
import select
import signal
import socket
import sys
from collections.abc import Awaitable, Callable

import uvloop

from kuntur.daemon._daemon import Daemon
from kuntur.daemon.heap import keep_trimmed
from kuntur.daemon.logs import log_to
from kuntur.errors import KunturError
from kuntur.identity import die_with_parent
from kuntur.protocol.frames import HEADER_BYTES, body_length, unframe
from kuntur.protocol.link import Link, Peer
from kuntur.protocol.message import unpack
from kuntur.protocol.stream import StreamTransport
from kuntur.protocol.supervision import CHANNEL_VARIABLE, DaemonTrouble, Setup
from kuntur.version import VERSION

_log = logging.getLogger(__name__)


def run_daemon(subsystem: str, main: Callable[[Daemon], Awaitable[None]]) -> int:
    """Run `main` until it returns. The manager of a shared pool is no longer root by then, so import first."""
    if CHANNEL_VARIABLE not in os.environ:
        print("ERROR: Kuntur's daemons are started by condor_master, or by 'kuntur up'.", file=sys.stderr)
        return 1
    channel = socket.socket(fileno=int(os.environ.pop(CHANNEL_VARIABLE)))
    channel.set_inheritable(False)
    header = channel.recv(HEADER_BYTES, socket.MSG_WAITALL)
    if not header:
        return 1
    setup = unpack(unframe(channel.recv(body_length(header), socket.MSG_WAITALL)))
    assert isinstance(setup, Setup)
    faulthandler.enable()
    log_to(logging.StreamHandler())
    _log.info("Kuntur %s: the %s starts as process %d.", VERSION, setup.role, os.getpid())
    # What has been imported lasts for ever, and no collection need look at it again.
    gc.freeze()
    return uvloop.run(_run(subsystem, setup, channel, main))


async def _run(subsystem: str, setup: Setup, channel: socket.socket, main: Callable[[Daemon], Awaitable[None]]) -> int:
    master = Link(await StreamTransport.open(channel), Peer("", "master"))
    try:
        daemon = Daemon(subsystem, setup, master)
        if setup.account:
            _become(*setup.account, setup.state_folder)
        die_with_parent()
        if _is_hung_up(channel):  # The next master's daemon may be at work already.
            raise KunturError("Its master died while it was starting.")
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, daemon.stop, "graceful")
        loop.add_signal_handler(signal.SIGINT, daemon.stop, "fast")
        loop.add_signal_handler(signal.SIGQUIT, daemon.stop, "fast")
        loop.add_signal_handler(signal.SIGHUP, _log.info, "Send SIGHUP to the master, or run condor_reconfig.")
        obeying, trimming = asyncio.create_task(_obey(daemon)), asyncio.create_task(keep_trimmed(setup.role))
        try:
            await main(daemon)
        finally:
            obeying.cancel()
            trimming.cancel()
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        is_explained = isinstance(error, KunturError)
        _log.error("The %s cannot go on: %s", setup.role, error, exc_info=not is_explained)
        master.send(DaemonTrouble(str(error) if is_explained else repr(error)))
        return 1
    finally:
        master.close()
        await master.closed()
    _log.info("The %s has stopped.", setup.role)
    return 0


def _is_hung_up(channel: socket.socket) -> bool:
    poller = select.poll()
    poller.register(channel, select.POLLRDHUP)
    return bool(poller.poll(0))


async def _obey(daemon: Daemon) -> None:
    await daemon.obey_master()
    # An orderly stop would evict the jobs, which outlive a crashed master.
    _log.error("The master is gone.")
    os._exit(1)


def _become(uid: int, gid: int, state_folder: str) -> None:
    # The standard library imports these at first use, when Python's own folder may be closed to this account.
    for module in ("concurrent.futures.thread", "encodings.idna", "encodings.ascii", "encodings.latin_1"):
        __import__(module)
    os.setgroups([])
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)
    if not os.access(state_folder, os.W_OK):
        raise KunturError(
            f"The manager runs as uid {uid}, which cannot reach {state_folder}. "
            "Let everyone pass through the folders above it (chmod o+x), or move SPOOL."
        )
