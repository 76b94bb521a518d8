"""A conversation between two daemons: messages, requests and replies, in order, in both directions.

What is sent in one turn of the event loop travels as one batch, so a busy link costs one write for many messages.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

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

MAX_UNSENT_BYTES = 4 * MAX_MESSAGE_BYTES
MAX_OPEN_REQUESTS = 10_000
_BATCH_BYTES = 2**18
_ENTRY_OVERHEAD = 64
_BYTES_A_TURN = 4096
MAX_BATCH_BYTES = MAX_MESSAGE_BYTES + 2 * _BATCH_BYTES

OnMessages = Callable[[list[Message]], None]
OnAsk = Callable[[Caller | None, Request[Any]], Awaitable[Message]]

# The number is 0 for a plain message, n for a request, and -n for the reply to it.
_Entry = tuple[int, Caller | None, Packed]
_decode = msgspec.msgpack.Decoder(list[_Entry]).decode
_encode = msgspec.msgpack.Encoder().encode
_log = logging.getLogger(__name__)


class Transport(Protocol):
    """Carries whole batches. A lost connection is an OSError from `send`, and None from `receive`."""

    async def send(self, batch: bytes) -> None: ...
    async def receive(self) -> bytes | None: ...
    def close(self) -> None: ...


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
        self._has_work = asyncio.Event()
        self._last_number = 0
        self._awaited: dict[int, asyncio.Future[Packed]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._writer = asyncio.create_task(self._write())

    def send(self, message: Message) -> None:
        """Never blocks. Once the link is closed, the message is dropped."""
        self._queue(0, None, pack(message))

    def send_within(self, seconds: float, message: Message) -> None:
        """It leaves with whatever is sent next, or by itself after `seconds`. It keeps its place in the order."""
        if not self._unsent:
            asyncio.get_running_loop().call_later(seconds, self._has_work.set)
        self._queue(0, None, pack(message), is_urgent=False)

    def send_lazily(self, message: Message) -> None:
        """For bulk that the sender keeps anyway. It is packed when its turn comes, and counts against no limit."""
        if self.is_open:
            self._unsent.append(message)
            self._has_work.set()

    async def ask(self, request: Request[Reply], caller: Caller | None = None) -> Reply:
        """The reply, which arrives only while `serve` runs. A refusal is raised."""
        return reply_to(request, await self.relay(pack(request), caller))

    async def relay(self, packed: Packed, caller: Caller | None) -> Packed:
        """`ask`, for a request and a reply that this daemon need not understand."""
        if not self.is_open:
            raise self._loss()
        self._last_number = number = self._last_number + 1
        reply: asyncio.Future[Packed] = asyncio.get_running_loop().create_future()
        self._awaited[number] = reply
        try:
            self._queue(number, caller, packed)
            return await reply
        finally:
            del self._awaited[number]

    async def serve(self, on_messages: OnMessages, on_ask: OnAsk | None = None) -> None:
        """Deliver what arrives, until the link closes."""
        unbroken = 0
        try:
            while self.is_open and (batch := await self._transport.receive()) is not None and self.is_open:
                try:
                    messages = self._sort(_decode(batch), on_ask)
                except (msgspec.DecodeError, UnicodeDecodeError, Refusal) as error:
                    _log.warning("Closing the link to %s %s: %s", self.peer.kind, self.peer.identity, error)
                    return
                if messages:
                    on_messages(messages)
                # A backlog is received without waiting, and would keep every other link from its turn.
                if (unbroken := unbroken + len(batch)) > _BYTES_A_TURN:
                    unbroken = 0
                    await asyncio.sleep(0)
        finally:
            self.close()

    def close(self) -> None:
        """What has been sent still leaves, if the peer takes it promptly."""
        if not self.is_open:
            return
        self.is_open = False
        self._has_work.set()
        asyncio.get_running_loop().call_later(1, self._writer.cancel)
        for reply in self._awaited.values():
            if not reply.done():
                reply.set_exception(self._loss())

    async def closed(self) -> None:
        """Returns when the link has closed and its last batch has left."""
        await asyncio.wait([self._writer])

    def _loss(self) -> Refusal:
        return Refusal(f"The connection to the {self.peer.kind} was lost. Try again in a moment.", "unavailable")

    def _queue(self, number: int, caller: Caller | None, packed: Packed, is_urgent: bool = True) -> None:
        if not self.is_open:
            return
        self._unsent.append((number, caller, packed))
        self._unsent_bytes += len(packed[1]) + _ENTRY_OVERHEAD
        if is_urgent:
            self._has_work.set()
        if self._unsent_bytes > MAX_UNSENT_BYTES:
            _log.warning("Closing the link to %s %s: it reads too slowly.", self.peer.kind, self.peer.identity)
            self._unsent.clear()
            self.close()

    async def _write(self) -> None:
        try:
            while self.is_open or self._unsent:
                if self._unsent:
                    await self._transport.send(self._next_batch())
                else:
                    self._has_work.clear()
                    await self._has_work.wait()
        except OSError as error:
            _log.info("Lost the link to %s %s: %s", self.peer.kind, self.peer.identity, error)
        finally:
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
