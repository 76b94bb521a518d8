"""A worker's connections to access points. They are kept for the next job, as a handshake costs more than a job."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache

from kuntur.errors import KunturError
from kuntur.protocol.addresses import parse_address
from kuntur.security import tls
from kuntur.transfer.line import BUFFER_BYTES, Line, notice_silent_loss
from kuntur.transfer.wire import MAX_NETWORK_FRAME_BYTES, Severed

_DIAL_SECONDS = 20
_SPARE_LINES = 16


@lru_cache(maxsize=64)
def _trusting(authority: str) -> ssl.SSLContext:
    context = tls.client_context()
    tls.trust(context, authority)
    return context


class Dock:
    def __init__(self, context: ssl.SSLContext, server_name: str) -> None:
        self._context = context
        self._server_name = server_name
        self._spare: dict[tuple[str, str], list[Line]] = {}

    async def dial(self, address: str, authority: str = "") -> Line:
        """`authority` is that of another pool, whose access point this is."""
        try:
            context = _trusting(authority) if authority else self._context
            async with asyncio.timeout(_DIAL_SECONDS):
                reader, writer = await asyncio.open_connection(
                    *parse_address(address), ssl=context, server_hostname=self._server_name, limit=BUFFER_BYTES
                )
            notice_silent_loss(writer)
        except (OSError, KunturError) as error:
            raise Severed(str(error) or "it did not answer") from error
        line = Line(reader, writer)
        line.limit = MAX_NETWORK_FRAME_BYTES
        return line

    @asynccontextmanager
    async def line(self, address: str, authority: str = "") -> AsyncIterator[Line]:
        """For one exchange. An exception closes it. The access point closes one that has been spare for long."""
        spare = self._spare.setdefault((address, authority), [])
        while spare and not spare[-1].is_open:
            spare.pop().close()
        line = spare.pop() if spare else await self.dial(address, authority)
        try:
            yield line
        except BaseException:
            line.close()
            raise
        spare.append(line)
        if len(spare) > _SPARE_LINES:
            spare.pop(0).close()

    def close(self) -> None:
        while self._spare:
            for line in self._spare.popitem()[1]:
                line.close()
