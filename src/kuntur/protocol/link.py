"""A conversation between two daemons: messages, requests and replies, in order, in both directions.

What is sent in one turn of the event loop travels as one batch, so a busy link costs one write for many messages.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec

from kuntur.errors import KunturError
from kuntur.protocol.message import (
    MAX_MESSAGE_BYTES,
    Caller,
    Message,
    Packed,
    Refusal,
    Refused,
    Reply,
    Request,
    pack,
    reply_to,
    unpack,
)
from kuntur.protocol.transport import CLOSE_SECONDS, Transport

MAX_UNSENT_BYTES = 4 * MAX_MESSAGE_BYTES
MAX_OPEN_REQUESTS = 10_000
_BATCH_BYTES = 2**18
_ENTRY_OVERHEAD = 64
MAX_BATCH_BYTES = MAX_MESSAGE_BYTES + 2 * _BATCH_BYTES

OnMessages = Callable[[list[Message]], None]
OnAsk = Callable[[Caller | None, Request[Any]], Awaitable[Message]]

# The number is 0 for a plain message, n for a request, and -n for the reply to it.
_Entry = tuple[int, Caller | None, Packed]
_decode = msgspec.msgpack.Decoder(list[_Entry]).decode
_encode = msgspec.msgpack.Encoder().encode
_log = logging.getLogger(__name__)


class Peer(msgspec.Struct, frozen=True):
    identity: str
    kind: str
    """worker, access, master or manager"""
    address: str = ""


class Screen:
    """Sees what arrives before the link's user does. This one lets everything through."""

    def message(self, message: Message) -> bool:
        """Whether to deliver it. A Refusal closes the link."""
        return True

    async def answer(self, caller: Caller | None, request: Request[Any], on_ask: OnAsk) -> Message:
        """The reply, which need not be that of `on_ask`."""
        return await on_ask(caller, request)


class Link:
    def __init__(self, transport: Transport, peer: Peer, screen: Screen | None = None) -> None:
        self.peer = peer
        self.is_open = True
        self._transport = transport
        self._screen = screen or Screen()
        self._unsent: deque[_Entry | Message] = deque()
        self._unsent_bytes = 0
        self._loop = asyncio.get_running_loop()
        self._writing: asyncio.Handle | asyncio.Future[None] | None = None
        """What leads to the next `_write`: its turn in the loop, or the transport's taking the last batch."""
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._last_number = 0
        self._awaited: dict[int, asyncio.Future[Packed]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    def send(self, message: Message) -> None:
        """Never blocks. Once the link is closed, the message is dropped."""
        self._queue(0, None, pack(message))

    def send_within(self, seconds: float, message: Message) -> None:
        """It leaves with whatever is sent next, or by itself after `seconds`. It keeps its place in the order."""
        if not self._unsent:
            self._loop.call_later(seconds, self.flush)
        self.send_with_next(message)

    def send_with_next(self, message: Message) -> None:
        """It leaves with whatever is sent next, or at `flush`."""
        self._queue(0, None, pack(message), is_urgent=False)

    def flush(self) -> None:
        if self._unsent:
            self._write_soon()

    def send_lazily(self, message: Message) -> None:
        """For bulk that the sender keeps anyway. It is packed when its turn comes, and counts against no limit."""
        if self.is_open:
            self._unsent.append(message)
            self._write_soon()

    async def ask(self, request: Request[Reply], caller: Caller | None = None) -> Reply:
        """The reply, which arrives only while `serve` runs. A refusal is raised."""
        return reply_to(request, await self.relay(pack(request), caller))

    async def relay(self, packed: Packed, caller: Caller | None) -> Packed:
        """`ask`, for a request and a reply that this daemon need not understand."""
        if not self.is_open:
            raise self._loss()
        self._last_number = number = self._last_number + 1
        reply: asyncio.Future[Packed] = self._loop.create_future()
        self._awaited[number] = reply
        try:
            self._queue(number, caller, packed)
            return await reply
        finally:
            del self._awaited[number]

    async def serve(self, on_messages: OnMessages, on_ask: OnAsk | None = None) -> None:
        """Deliver what arrives, until the link closes."""
        try:
            if self.is_open:
                # The link must not keep them, as they lead back to it, and a cycle could keep its buffers for long.
                await self._transport.deliver(partial(self._take, on_messages, on_ask))
        finally:
            self.close()

    def _take(self, on_messages: OnMessages, on_ask: OnAsk | None, batch: bytes) -> bool:
        if not self.is_open:
            return False
        try:
            messages = self._sort(_decode(batch), on_ask)
        except (msgspec.DecodeError, UnicodeDecodeError, Refusal) as error:
            _log.warning("Closing the link to %s %s: %s", self.peer.kind, self.peer.identity, error)
            return False
        if messages:
            on_messages(messages)
        return self.is_open

    def close(self) -> None:
        """What has been sent still leaves, if the peer takes it promptly."""
        if not self.is_open:
            return
        self.is_open = False
        self._write_soon()
        self._loop.call_later(CLOSE_SECONDS, self._end)
        for reply in self._awaited.values():
            if not reply.done():
                reply.set_exception(self._loss())

    async def closed(self) -> None:
        """Returns when the link has closed and its last batch has left."""
        await asyncio.wait([self._ended])

    def _loss(self) -> Refusal:
        return Refusal(f"The connection to the {self.peer.kind} was lost. Try again in a moment.", "unavailable")

    def _queue(self, number: int, caller: Caller | None, packed: Packed, is_urgent: bool = True) -> None:
        if not self.is_open:
            return
        self._unsent.append((number, caller, packed))
        self._unsent_bytes += len(packed[1]) + _ENTRY_OVERHEAD
        if is_urgent:
            self._write_soon()
        if self._unsent_bytes > MAX_UNSENT_BYTES:
            _log.warning("Closing the link to %s %s: it reads too slowly.", self.peer.kind, self.peer.identity)
            self._unsent.clear()
            self.close()

    def _write_soon(self) -> None:
        if self._writing is None and not self._ended.done():
            self._writing = self._loop.call_soon(self._write)

    def _write(self) -> None:
        self._writing = None
        try:
            sending = self._transport.send(self._next_batch()) if self._unsent else None
        except BaseException:
            self._end()
            raise
        if sending is not None:
            self._writing = asyncio.ensure_future(sending)
            self._writing.add_done_callback(self._write_on)
        elif self._unsent:
            self._write_soon()
        elif not self.is_open:
            self._end()

    def _write_on(self, sent: asyncio.Future[None]) -> None:
        if sent.cancelled():
            self._end()
        elif error := sent.exception():
            level, trace = (logging.INFO, None) if isinstance(error, OSError) else (logging.ERROR, error)
            _log.log(level, "Lost the link to %s %s: %s", self.peer.kind, self.peer.identity, error, exc_info=trace)
            self._end()
        elif not self._ended.done():
            self._write()

    def _end(self) -> None:
        if self._ended.done():
            return
        self._ended.set_result(None)
        if self._writing:
            self._writing.cancel()
        self.close()
        self._transport.close()

    def _next_batch(self) -> bytes:
        entries, size = [], 0
        while self._unsent and size < _BATCH_BYTES:
            entry = self._unsent.popleft()
            if isinstance(entry, Message):
                entry = 0, None, pack(entry)
            else:
                self._unsent_bytes -= len(entry[2][1]) + _ENTRY_OVERHEAD
            entries.append(entry)
            size += len(entry[2][1]) + _ENTRY_OVERHEAD
        return _encode(entries)

    def _sort(self, entries: list[_Entry], on_ask: OnAsk | None) -> list[Message]:
        """Return a batch's plain messages. Its requests and replies take effect in the next turn, after those."""
        messages = []
        for number, caller, packed in entries:
            if number == 0:
                message = self._known(packed)
                if message is not None and self._screen.message(message):
                    messages.append(message)
            elif number > 0:
                self._begin_answer(number, caller, packed, on_ask)
            elif (reply := self._awaited.get(-number)) and not reply.done():
                reply.set_result(packed)
        return messages

    def _known(self, packed: Packed) -> Message | None:
        try:
            return unpack(packed)
        except Refusal as refusal:
            if refusal.code != "unsupported":
                raise
            _log.warning("Skipped a message from %s %s. %s", self.peer.kind, self.peer.identity, refusal)
            return None

    def _begin_answer(self, number: int, caller: Caller | None, packed: Packed, on_ask: OnAsk | None) -> None:
        if len(self._answering) >= MAX_OPEN_REQUESTS:
            busy = Refused(f"{MAX_OPEN_REQUESTS} requests are open on one link, which is the limit.", "unavailable")
            self._queue(-number, None, pack(busy))
            return

        async def decide(request: Request[Any]) -> Message:
            if on_ask is None:
                raise Refusal(f"This daemon does not answer {type(request).__name__}.", "unsupported")
            return await self._screen.answer(caller, request, on_ask)

        async def answer() -> None:
            self._queue(-number, None, await respond(packed, decide))

        task = asyncio.create_task(answer())
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)


async def respond(packed: Packed, decide: Callable[[Request[Any]], Awaitable[Message]]) -> Packed:
    """The reply to a packed request. Whatever goes wrong, the one who asked hears of it."""
    try:
        request = unpack(packed)
        if not isinstance(request, Request):
            raise Refusal(f"{packed[0]} is not a request.")
        reply = pack(await decide(request))
        if len(reply[1]) > MAX_MESSAGE_BYTES:
            raise Refusal(f"The reply would pass the limit of {MAX_MESSAGE_BYTES} bytes. Ask for less at a time.")
        return reply
    except Refusal as refusal:
        return pack(Refused(str(refusal), refusal.code))
    except KunturError as error:
        return pack(Refused(str(error)))
    except Exception:
        _log.exception("Failed to answer %s", packed[0])
        return pack(Refused(f"A fault in Kuntur stopped this {packed[0]} request. The daemon's log has the details."))
