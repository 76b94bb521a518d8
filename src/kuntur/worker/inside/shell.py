"""One shell or command of an ssh session, on a terminal or on pipes."""

import asyncio
import fcntl
import os
import resource
import shutil
import signal
import struct
import termios
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import asyncssh
from asyncssh import constants

from kuntur.exit_status import shell_status
from kuntur.worker.inside.lobby import Lobby

Session = asyncssh.SSHServerProcess[bytes]

_COPY_BYTES = 2**16
_RLIMIT_LOCKS = 10
"""Its soft value marks the processes of one attempt."""
_KEYS = ("VINTR", "VQUIT", "VERASE", "VKILL", "VEOF", "VSUSP")
_NO_KEY = 255
_IUTF8 = 0o40000


async def run_shell(lobby: Lobby, authority: str, session: Session) -> None:
    pids = str(lobby.pid) if _is_in_job(lobby.pid) else ""
    if pids and lobby.is_interactive:
        os.kill(lobby.pid, signal.SIGTERM)
        pids = ""
    if session.command is None:
        session.stdout.write(_welcome(lobby, pids).replace("\n", "\r\n" if session.term_type else "\n").encode())
    argv = [*lobby.prefix, _shell(lobby, session), *(["-l"] if session.command is None else ["-c", session.command])]
    environment = _environment(lobby, authority, session, pids)
    try:
        status = await (_on_terminal if session.term_type is not None else _on_pipes)(session, argv, environment)
    except (OSError, ValueError) as error:
        with suppress(BrokenPipeError):  # The user has gone.
            session.stderr.write(f"The shell cannot be run: {error}\r\n".encode())
        status = 127
    session.exit(shell_status(status))


def _is_in_job(pid: int) -> bool:
    try:
        return bool(pid) and resource.prlimit(pid, _RLIMIT_LOCKS)[0] == resource.getrlimit(_RLIMIT_LOCKS)[0]
    except OSError:
        return False


def _welcome(lobby: Lobby, pids: str) -> str:
    lines = [f"Welcome to {lobby.slot}!\n"]
    if pids:
        lines.append(f"Your condor job is running with pid(s) {pids}.\n")
    if seconds := lobby.environment.get("TMOUT"):
        lines.append(f"You will be logged out after {seconds} seconds of inactivity.\n")
    return "".join(lines)


def _shell(lobby: Lobby, session: Session) -> str:
    if lobby.shells is None:
        return "/bin/sh"
    choices = [*(lobby.shells if session.command is None else ()), "/bin/bash"]
    return next(filter(None, (shutil.which(name, path=os.defpath) for name in choices if name)), "/bin/sh")


def _environment(lobby: Lobby, authority: str, session: Session, pids: str) -> dict[str, str]:
    channel, user = session.channel, os.environ["USER"]
    display = channel.get_x11_display()
    added = {
        "TERM": session.term_type,
        "DISPLAY": display,
        "XAUTHORITY": display and authority,
        "SSH_AUTH_SOCK": channel.get_agent_path(),
        "_CONDOR_JOB_PIDS": pids,
    }
    of_session = {**session.env, **{name: value for name, value in added.items() if value}}
    variables = {"USER": user, "LOGNAME": user, **lobby.environment}
    return variables | {lobby.variable_prefix + name: value for name, value in of_session.items()}


async def _on_pipes(session: Session, argv: list[str], environment: Mapping[str, str]) -> int:
    (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    feeding = asyncio.create_task(_feed_and_close(session, feed))
    try:
        try:
            child = await asyncio.create_subprocess_exec(
                *argv, stdin=stdin, stdout=stdout, stderr=stderr, env=environment, start_new_session=True
            )
        finally:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)
        await asyncio.gather(_show(output, session.stdout), _show(errors, session.stderr))
        return await child.wait()
    finally:
        feeding.cancel()


async def _on_terminal(session: Session, argv: list[str], environment: Mapping[str, str]) -> int:
    master, terminal = os.openpty()
    _resize(master, session)
    _set_keys(terminal, session.term_modes)
    feeding = asyncio.create_task(_feed_and_close(session, os.dup(master)))
    try:
        try:
            child = await asyncio.create_subprocess_exec(
                *argv, stdin=terminal, env=environment, preexec_fn=lambda: os.login_tty(0)
            )
        finally:
            os.close(terminal)
        ending = asyncio.create_task(child.wait())
        await _show(master, session.stdout, ending)
        return await ending
    finally:
        feeding.cancel()


def _resize(master: int, session: Session) -> None:
    columns, rows, width, height = (min(size, 0xFFFF) for size in session.term_size)
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, width, height))


def _set_keys(terminal: int, modes: Mapping[int, int]) -> None:
    settings = termios.tcgetattr(terminal)
    for name in _KEYS:
        if (key := modes.get(getattr(constants, f"PTY_{name}"), _NO_KEY)) < _NO_KEY:
            settings[-1][getattr(termios, name)] = bytes([key])
    if modes.get(constants.PTY_IUTF8):
        settings[0] |= _IUTF8
    termios.tcsetattr(terminal, termios.TCSANOW, settings)


async def _feed_and_close(session: Session, descriptor: int) -> None:
    loop = asyncio.get_running_loop()
    os.set_blocking(descriptor, False)
    try:
        with suppress(OSError, asyncssh.Error):  # The program reads no more, or the user has gone.
            while data := await _typed(session, descriptor):
                while data:
                    try:
                        data = data[os.write(descriptor, data) :]
                    except BlockingIOError:
                        await _ready(descriptor, loop.add_writer, loop.remove_writer)
    finally:
        os.close(descriptor)


async def _typed(session: Session, descriptor: int) -> bytes:
    while True:
        try:
            return await session.stdin.read(_COPY_BYTES)
        except (asyncssh.TerminalSizeChanged, asyncssh.BreakReceived, asyncssh.SignalReceived):
            if session.term_type is not None:
                _resize(descriptor, session)


async def _show(descriptor: int, stream: asyncssh.SSHWriter[bytes], ending: asyncio.Task[int] | None = None) -> None:
    """Copy to the end, then close. After `ending` it waits for no more: a background process may keep a terminal."""
    loop = asyncio.get_running_loop()
    os.set_blocking(descriptor, False)
    try:
        while True:
            has_ended = bool(ending and ending.done())
            try:
                data = os.read(descriptor, _COPY_BYTES)
            except BlockingIOError:
                if has_ended:
                    return
                await _ready(descriptor, loop.add_reader, loop.remove_reader, ending)
                continue
            if not data:
                return
            stream.write(data)
            await stream.drain()
            await asyncio.sleep(0)  # A program that never pauses must not keep ^C from being heard.
    except (OSError, asyncssh.Error):
        return  # The terminal has hung up, or the user has.
    finally:
        os.close(descriptor)


async def _ready(
    descriptor: int,
    watch: Callable[[int, Callable[[], object]], None],
    forget: Callable[[int], bool],
    otherwise: asyncio.Task[int] | None = None,
) -> None:
    ready: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
    watch(descriptor, ready.cancel)
    try:
        await asyncio.wait([ready, otherwise or ready], return_when=asyncio.FIRST_COMPLETED)
    finally:
        forget(descriptor)
