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
    origin: tuple[int, str] | None = None
    """For a guest: the attempt's id at home, and the authority of its access point."""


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


class OfferOrder(NamedTuple):
    worker: str
    cluster: int
    proc: int
    owner: str
    outlets: list[str]
    shared: bytes
    own: WireAd
    serial: int


class RetractOrder(NamedTuple):
    worker: str
    cluster: int
    proc: int


Order = StartOrder | StopOrder | PauseOrder | ForgetOrder | HangUpOrder | OfferOrder | RetractOrder


def reminders(attempt: Attempt) -> list[Order]:
    """What has been asked of the attempt."""
    if attempt.stop_mode:
        return [StopOrder(attempt.worker, attempt.id, attempt.stop_mode, attempt.stop_reason, attempt.stop_code)]
    return [PauseOrder(attempt.worker, attempt.id, True)] if attempt.is_paused else []
