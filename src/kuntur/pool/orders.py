"""What the core wants workers to do. An order may leave only once the changes made with it are committed."""

from typing import NamedTuple

from kuntur.classad.wire import WireAd
from kuntur.queue.job import Attempt
from kuntur.slots.outcome import StopMode


class StartOrder(NamedTuple):
    worker: str
    attempt: Attempt
    shared: bytes
    own: WireAd
    files_at: str
    nodes: int


class StopOrder(NamedTuple):
    worker: str
    attempt: int
    mode: StopMode
    reason: str
    code: int


class PauseOrder(NamedTuple):
    worker: str
    attempt: int
    is_paused: bool


class ForgetOrder(NamedTuple):
    """The attempt's end is stored."""

    worker: str
    attempt: int


class HangUpOrder(NamedTuple):
    """The worker has been silent for a lease. It must say hello again before it is offered more."""

    worker: str


Order = StartOrder | StopOrder | PauseOrder | ForgetOrder | HangUpOrder
