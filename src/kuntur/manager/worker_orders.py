"""The core's orders become messages to workers."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from kuntur.pool.orders import (
    ForgetOrder,
    HangUpOrder,
    OfferOrder,
    Order,
    PauseOrder,
    RetractOrder,
    StartOrder,
    StopOrder,
)
from kuntur.protocol import away, work
from kuntur.protocol.link import Link
from kuntur.protocol.message import Message

_WAIT_FOR_A_START_SECONDS = 1.0


class WorkerOrders:
    def __init__(self, links: dict[str, Link]) -> None:
        self._links = links
        self._last_shared: dict[Link, bytes] = {}
        """The cluster's ad that each worker has from its last start."""

    def forget(self, link: Link) -> None:
        self._last_shared.pop(link, None)

    def deeds_for(self, orders: list[Order], are_starts_coming: bool) -> list[Callable[[], None]]:
        """Do all of them in order, or close the links. A worker that is away is told nothing until its next hello."""
        deeds: list[Callable[[], None]] = []
        stored, silent = defaultdict(list), []
        for order in orders:
            if link := self._links.get(order.worker):
                if isinstance(order, ForgetOrder):
                    stored[link].append(order.attempt)
                elif isinstance(order, StartOrder):
                    deeds.append(partial(link.send_lazily, self._start(link, order)))
                elif isinstance(order, HangUpOrder):
                    silent.append(link.close)
                else:
                    deeds.append(partial(link.send_lazily, _message(order)))
        if stored:
            deeds.append(partial(_say_stored, stored, are_starts_coming))
        return deeds + silent

    def _start(self, link: Link, order: StartOrder) -> work.Start:
        attempt = order.attempt
        is_repeat = self._last_shared.get(link) is order.shared and not attempt.away
        self._last_shared[link] = order.shared
        return work.Start(
            attempt.id,
            b"" if is_repeat else order.shared,
            order.own,
            None if attempt.away else attempt.claim,
            attempt.lease,
            attempt.ticket,
            order.files_at,
            attempt.node,
            order.nodes,
            work.Origin(*order.origin) if order.origin else None,
        )


def _say_stored(stored: dict[Link, list[int]], are_starts_coming: bool) -> None:
    """It only lets a worker forget, so it can share a write with the start that refills the slot."""

    def flush() -> None:
        for link in stored:
            link.flush()

    for link, attempts in stored.items():
        link.send_with_next(work.Stored(attempts))
    if are_starts_coming:
        asyncio.get_running_loop().call_later(_WAIT_FOR_A_START_SECONDS, flush)
    else:
        flush()


def _message(order: StopOrder | PauseOrder | OfferOrder | RetractOrder) -> Message:
    if isinstance(order, StopOrder):
        return work.Stop(order.attempt, order.mode, order.reason, order.code)
    if isinstance(order, PauseOrder):
        return work.Pause(order.attempt, order.is_paused)
    if isinstance(order, OfferOrder):
        return away.Offer(*order[1:])
    return away.Retract(order.cluster, order.proc)
