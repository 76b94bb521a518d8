"""One connection, in a process of its own. That becomes the caller, so the pool's sockets see them as they are."""

import logging
import os
import pwd
import signal
import socket
from collections.abc import Callable
from contextlib import closing

from kuntur.cedar.call import Call
from kuntur.cedar.commands import COMMANDS, Command
from kuntur.cedar.handshake import Handshake
from kuntur.cedar.locations import Target
from kuntur.cedar.seats import SEATS_PER_USER
from kuntur.cedar.stream import Stream
from kuntur.client.connection import LocalConnection
from kuntur.client.masters import local_master
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.identity import die_with_parent, forbid_tracing
from kuntur.protocol.admin import Ping
from kuntur.protocol.message import Refusal

HANDSHAKE_SECONDS = 20
IDLE_SECONDS = 600
_log = logging.getLogger(__name__)


class Visit:
    def __init__(self, connection: socket.socket, config: Config, port: int, claim: Callable[[int], bool]) -> None:
        """`claim` counts the connection as a uid's, and says if they are within their share."""
        self._connection = connection
        self._stream = Stream(connection)
        self._config = config
        self._port = port
        self._claim = claim
        self._subject = "a stranger"

    def serve(self) -> None:
        try:
            self._converse()
        except KunturError as error:
            _log.warning("Refused %s: %s", self._subject, error)
        except TimeoutError:
            _log.warning("Dropped %s, which had stalled.", self._subject)
        except (EOFError, ConnectionError):
            _log.debug("The client left during %s.", self._subject)

    def _converse(self) -> None:
        self._connection.settimeout(IDLE_SECONDS)
        self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        die_with_parent()
        signal.signal(signal.SIGALRM, _time_out)
        signal.alarm(HANDSHAKE_SECONDS)
        handshake = Handshake(self._stream)
        self._subject = f"command {handshake.command} of a stranger"
        uid = handshake.authenticate(self._config.path("FS_LOCAL_DIR"), self._connection.getsockname()[:2])
        signal.alarm(0)
        user = f"uid {uid}"
        try:
            if not self._claim(uid):
                raise Refusal(f"You have {SEATS_PER_USER} connections to the gateway, which is the limit.")
            user = f"{_become(uid)}@{self._config.string('UID_DOMAIN')}"
            session, target = Session(LocalConnection(self._config)), Target.of(handshake.dialled)
            call = Call(self._stream, session, self._config, self._port, target, user, handshake.command)
            command = _permitted(call)
        except Refusal as refusal:
            handshake.turn_away(user, str(refusal))
            raise
        finally:
            self._subject = f"command {handshake.command} of {user}"
        _log.debug("Serving %s.", self._subject)
        handshake.admit(user)
        command.serve(call)


def _time_out(*_: object) -> None:
    raise TimeoutError


def _become(uid: int) -> str:
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        raise Refusal(f"The user id {uid} has no name on this machine.", "denied") from None
    if uid != os.geteuid():
        if os.geteuid() != 0:
            raise Refusal("This is another user's personal pool. Start your own with 'kuntur up'.", "denied")
        os.initgroups(account.pw_name, account.pw_gid)
        os.setresgid(account.pw_gid, account.pw_gid, account.pw_gid)
        os.setresuid(uid, uid, uid)
        # The user may signal this process, but not read its memory or take its descriptors.
        forbid_tracing()
        # The kernel forgets this at a change of user.
        die_with_parent()
    # A submit digest can read the environment, and the daemon's is not the caller's to see.
    os.environ.clear()
    return account.pw_name


def _permitted(call: Call) -> Command:
    if (command := COMMANDS.get(call.command)) is None:
        raise Refusal(f"Kuntur's gateway does not support command {call.command}.", "unsupported")
    if command.is_for_master and not call.target.name:
        with closing(local_master(call.config)) as master:
            permission = master.call(Ping(command.needs))
    else:
        permission = call.session.call(Ping(command.needs))
    if permission.refusal:
        raise Refusal(permission.refusal, "denied")
    return command
