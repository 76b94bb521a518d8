"""A daemon's helpers: one process for each active account, which does all that touches that account's files."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kuntur.transfer.account import Account
from kuntur.transfer.line import BUFFER_BYTES, Line
from kuntur.transfer.wire import Severed, encode

_SPARE_LINES = 16


class _Helper:
    def __init__(self) -> None:
        self.control: socket.socket | None = None
        self.spare: list[Line] = []
        self.users = 0
        self.used_at = 0.0

    def dismiss(self) -> None:
        """It exits once its lines are closed."""
        while self.spare:
            self.spare.pop().close()
        if self.control is not None:
            self.control.close()
            self.control = None


class Helpers:
    """`module` is the program that they run. A helper ends after `idle_seconds` without a task."""

    def __init__(self, module: str, idle_seconds: float) -> None:
        self.idle_seconds = idle_seconds
        self._module = module
        self._nursery: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._helpers: dict[Account, _Helper] = {}

    @asynccontextmanager
    async def line(self, account: Account) -> AsyncIterator[Line]:
        """A line for one task. An exception closes it, which cancels the task. Raises Severed if the helper dies."""
        loop = asyncio.get_running_loop()
        helper = self._helpers.get(account)
        if helper is None:
            helper = self._helpers[account] = _Helper()
            loop.call_later(self.idle_seconds, self._dismiss_if_idle, account, helper)
        helper.users += 1
        try:
            line = await self._take_line(account, helper)
            try:
                yield line
            except BaseException:
                line.close()
                raise
            if len(helper.spare) < _SPARE_LINES:
                helper.spare.append(line)
            else:
                line.close()
        finally:
            helper.users -= 1
            helper.used_at = loop.time()

    def prepare(self) -> socket.socket:
        """Start the nursery unless it is running, and return the socket that takes its orders."""
        if self._nursery is None or self._nursery[0].poll() is not None:
            self._end_nursery()
            ours, theirs = _pair()
            with theirs:
                command = [sys.executable, "-P", "-m", self._module, str(os.getpid())]
                self._nursery = subprocess.Popen(command, stdin=theirs.fileno(), cwd="/", start_new_session=True), ours
        return self._nursery[1]

    def close(self) -> None:
        while self._helpers:
            self._helpers.popitem()[1].dismiss()
        self._end_nursery()

    async def _take_line(self, account: Account, helper: _Helper) -> Line:
        while helper.spare:
            line = helper.spare.pop()
            if line.is_open:
                return line
            line.close()
        try:
            ours = self._connect(account, helper)
        except OSError as error:
            raise Severed(f"the helper of {account.name} cannot be reached: {error}") from error
        return Line(*await asyncio.open_unix_connection(sock=ours, limit=BUFFER_BYTES))

    def _connect(self, account: Account, helper: _Helper) -> socket.socket:
        if helper.control is not None:
            try:
                return _hand_over(helper.control, b"line", socket.socketpair())
            except ConnectionError:
                helper.dismiss()
        helper.control = _hand_over(self.prepare(), encode(account), _pair())
        return _hand_over(helper.control, b"line", socket.socketpair())

    def _dismiss_if_idle(self, account: Account, helper: _Helper) -> None:
        loop = asyncio.get_running_loop()
        left = self.idle_seconds if helper.users else helper.used_at + self.idle_seconds - loop.time()
        if left > 0:
            loop.call_later(left, self._dismiss_if_idle, account, helper)
        elif self._helpers.get(account) is helper:
            self._helpers.pop(account).dismiss()

    def _end_nursery(self) -> None:
        if self._nursery is not None:
            process, orders = self._nursery
            orders.close()
            process.kill()
            process.wait()
            self._nursery = None


def _pair() -> tuple[socket.socket, socket.socket]:
    """Our end never blocks, as a user can stop their helper."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.setblocking(False)
    return ours, theirs


def _hand_over(over: socket.socket, message: bytes, pair: tuple[socket.socket, socket.socket]) -> socket.socket:
    """Send away the second of `pair`, and return the first."""
    ours, theirs = pair
    with theirs:
        try:
            socket.send_fds(over, [message], [theirs.fileno()])
        except OSError:
            ours.close()
            raise
    return ours
