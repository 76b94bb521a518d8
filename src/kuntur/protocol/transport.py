"""What carries a link's batches."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

BYTES_A_TURN = 4096
"""A backlog needs no waiting for, and without a break it would keep every other link from its turn."""
CLOSE_SECONDS = 1

Take = Callable[[bytes], bool]
"""Takes a batch, and says whether more are wanted."""


class Transport(Protocol):
    def send(self, batch: bytes) -> Awaitable[None] | None:
        """Returns what to wait for before the next, if anything. That raises OSError if the connection is lost."""

    async def deliver(self, take: Take) -> None:
        """Hand over each batch that arrives, until no more are wanted or the connection is lost."""

    def close(self) -> None: ...


async def deliver_from(receive: Callable[[], Awaitable[bytes | None]], take: Take) -> None:
    """`receive` gives None once the connection is lost."""
    unbroken = 0
    while (batch := await receive()) is not None and take(batch):
        if (unbroken := unbroken + len(batch)) > BYTES_A_TURN:
            unbroken = 0
            await asyncio.sleep(0)
