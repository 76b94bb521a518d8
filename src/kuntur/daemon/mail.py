"""Sending mail through the program that MAIL names."""

import asyncio
import logging
import math
import re
import subprocess
import time
from functools import partial
from typing import Any

from kuntur.config import Config

_ADDRESS = re.compile(r"\w[\w.+=%'-]*(@[\w.-]+)?")
_SEND_SECONDS = 60
_ALERT_SECONDS = 3600
_log = logging.getLogger(__name__)


def addresses_in(text: str) -> list[str]:
    return text.replace(",", " ").split()


async def send_mail(config: Config, to: str, subject: str, body: str, **account: Any) -> None:
    """A failure is logged. `account` is the `user`, `group` and `extra_groups` that the program runs as."""
    addresses = addresses_in(to)
    # To a mail program, other words are options, files or pipes, and a line that starts with a tilde is a command.
    if not addresses or not all(map(_ADDRESS.fullmatch, addresses)):
        _log.warning("No mail goes to %r, which is not a list of addresses.", to[:200])
        return
    text = re.sub(r"(?m)^(?=[~.])", " ", body.replace("\r", " ")) + "\n"
    sender = ["-r", config.string("MAIL_FROM")] if config.string("MAIL_FROM") else []
    command = [config.path("MAIL"), "-s", f"[Kuntur] {subject}", *sender, *addresses]
    run = partial(subprocess.run, capture_output=True, check=True, timeout=_SEND_SECONDS, cwd="/", **account)
    try:
        await asyncio.to_thread(run, command, input=text.encode(), env={"PATH": "/usr/bin:/bin"})
    except (OSError, subprocess.SubprocessError) as error:
        _log.warning("The mail to %s was not sent: %s", to, error)


class Alerts:
    """Mail to CONDOR_ADMIN: on one subject, at most once an hour."""

    def __init__(self) -> None:
        self._sent_at: dict[str, float] = {}
        self._sending: set[asyncio.Task[None]] = set()

    def send(self, config: Config, subject: str, body: str) -> None:
        to, now = config.string("CONDOR_ADMIN"), time.monotonic()
        if to and now > self._sent_at.get(subject, -math.inf) + _ALERT_SECONDS:
            self._sent_at[subject] = now
            task = asyncio.create_task(send_mail(config, to, f"{config.string('FULL_HOSTNAME')}: {subject}", body))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
