"""A link's batches on a TLS WebSocket, at the daemon that dials the manager."""

import asyncio

from aiohttp import ClientWebSocketResponse, WSMsgType

from kuntur.protocol.transport import CLOSE_SECONDS, Take, deliver_from

HEARTBEAT_SECONDS = 30.0
"""After this much silence a ping is sent, and a peer that leaves it unanswered for half as long is dropped."""


class WebSocketTransport:
    def __init__(self, socket: ClientWebSocketResponse) -> None:
        self._socket = socket
        self._closing: asyncio.Task[object] | None = None

    async def send(self, batch: bytes) -> None:
        await self._socket.send_bytes(batch)

    async def deliver(self, take: Take) -> None:
        await deliver_from(self.receive, take)

    async def receive(self) -> bytes | None:
        try:
            message = await self._socket.receive()
        except ConnectionError:
            # Receiving also answers pings, and the peer may have gone since it sent one.
            return None
        return message.data if message.type is WSMsgType.BINARY else None

    def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._socket.close())
        asyncio.get_running_loop().call_later(CLOSE_SECONDS, self._closing.cancel)
