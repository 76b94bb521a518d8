"""Messages on a connection. A message is a run of packets, each a flag for the last one, a length and a body."""

import hashlib
import struct
from typing import Protocol

from kuntur.cedar.cipher import Opener, Sealer
from kuntur.cedar.fields import Field, Fields, encode
from kuntur.protocol.message import MAX_MESSAGE_BYTES, Refusal

MAX_PACKET_BYTES = 2**20
_SENT_PACKET_BYTES = 2**16
_HEADER = struct.Struct("!BI")


class Socket(Protocol):
    def recv(self, size: int, /) -> bytes: ...
    def sendall(self, data: bytes, /) -> None: ...


class Stream:
    """It raises EOFError or OSError when the client has gone, and Refusal at what is not CEDAR."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._unread = bytearray()
        self._unsent = bytearray()
        self._heard, self._said = hashlib.sha256(), hashlib.sha256()
        self._sealer: Sealer | None = None
        self._opener: Opener | None = None

    def encrypt(self, key: bytes) -> None:
        heard, said = self._heard.digest(), self._said.digest()
        self._sealer, self._opener = Sealer(key, said + heard), Opener(key, heard + said)

    def receive(self, most_bytes: int = MAX_MESSAGE_BYTES) -> Fields:
        message, size, is_last = bytearray(), 0, 0
        while not is_last:
            header = self._read(_HEADER.size)
            is_last, length = _HEADER.unpack(header)
            if is_last > 1 or length > MAX_PACKET_BYTES:
                raise Refusal("That is not a CEDAR packet.")
            if (size := size + _HEADER.size + length) > most_bytes:
                raise Refusal(f"A message is past the limit of {most_bytes} bytes.")
            body = self._read(length)
            if self._opener:
                body = self._opener.open(header, body)
            else:
                self._heard.update(header + body)
            message += body
        return Fields(bytes(message), counted=self._opener is not None)

    def _read(self, size: int) -> bytes:
        while len(self._unread) < size:
            if not (more := self._socket.recv(2**16)):
                raise EOFError
            self._unread += more
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def add(self, *fields: Field, has_types: bool = True) -> None:
        """Begin a message, or go on with it."""
        for field in fields:
            self._unsent += encode(field, self._sealer is not None, has_types)
        while len(self._unsent) > _SENT_PACKET_BYTES:
            self._send_packet(is_last=False)

    def send(self, *fields: Field, has_types: bool = True) -> None:
        """End a message with these fields."""
        self.add(*fields, has_types=has_types)
        self._send_packet(is_last=True)

    def _send_packet(self, is_last: bool) -> None:
        body = bytes(self._unsent[:_SENT_PACKET_BYTES])
        del self._unsent[:_SENT_PACKET_BYTES]
        if self._sealer:
            header = _HEADER.pack(is_last, len(body) + self._sealer.overhead())
            packet = header + self._sealer.seal(header, body)
        else:
            packet = _HEADER.pack(is_last, len(body)) + body
            self._said.update(packet)
        self._socket.sendall(packet)
