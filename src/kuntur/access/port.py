"""The file port. It must be the same after a restart, as running jobs have been told where to send their output."""

import errno
import logging
import os
import random
import socket
from contextlib import suppress

from kuntur.config import Config
from kuntur.daemon.sockets import listen_at

# Beneath the ports that Linux lends to outgoing connections, which could take ours while we restart.
_CHOICES = range(20000, 32000)
_TRIES = 50
_log = logging.getLogger(__name__)


def listen(config: Config, host: str, state_folder: str) -> socket.socket:
    record = os.path.join(state_folder, "port")
    kept = 0
    with suppress(FileNotFoundError, ValueError), open(record) as file:
        kept = int(file.read())
    if wanted := config.integer("ACCESS_PORT"):
        ports = [wanted]
    else:
        ports = [kept] * bool(kept) + random.sample(_CHOICES, _TRIES)
    for port in ports:
        try:
            listener = listen_at((host, port))
        except (OSError, OverflowError) as error:
            if port == ports[-1] or getattr(error, "errno", 0) != errno.EADDRINUSE:
                problem = f"The access point cannot listen at {host} port {port}: {error}."
                raise config.mistake("ACCESS_PORT", problem, "Set ACCESS_PORT to a free port.") from None
        else:
            break
    if port != kept:
        if kept:
            _log.warning("The file port moves from %d to %d. Jobs that are running cannot return files.", kept, port)
        with open(record, "w") as file:
            file.write(f"{port}\n")
    return listener
