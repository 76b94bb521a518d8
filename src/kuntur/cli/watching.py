"""Waking a live view when the queue changes."""

import time
from collections.abc import Iterator

from kuntur.client.session import Session
from kuntur.protocol.jobs import AwaitChange

_LEAST_PAUSE = 0.3
_REST_PER_WORK = 4


def changes(session: Session) -> Iterator[None]:
    """At once, then after each change. A view that is slow to build is built less often."""
    mark = 0
    while True:
        mark = session.connection.insist(AwaitChange(mark)).mark
        began = time.monotonic()
        yield
        time.sleep(max(_LEAST_PAUSE, (time.monotonic() - began) * _REST_PER_WORK))
