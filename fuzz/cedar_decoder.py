"""Fuzz the CEDAR decoder: `python fuzz/cedar_decoder.py -max_total_time=60`. Needs atheris.

Any bytes may be refused or run out, but nothing else may go wrong, and an ad that was read must survive being sent.
"""

import sys
from contextlib import suppress
from io import BytesIO

import atheris

with atheris.instrument_imports(include=["kuntur.cedar"]):
    from kuntur.cedar.fields import Fields, encode
    from kuntur.cedar.handshake import Handshake
    from kuntur.cedar.locations import Target
    from kuntur.cedar.stream import Stream
    from kuntur.protocol.message import Refusal


class Recording:
    def __init__(self, data):
        self.recv = BytesIO(data).read
        self.sendall = len


def packets(data):
    stream = Stream(Recording(data))
    while True:
        stream.receive(4096).ad()


def sealed_packets(data):
    stream = Stream(Recording(data))
    stream.encrypt(bytes(32))
    stream.receive()
    raise AssertionError("a forged packet was accepted")


def values(data):
    """The first bytes choose what to read."""
    fields = Fields(data[5:], counted=data[:1] > b"\x7f")
    readers = [fields.byte, fields.integer, fields.real, fields.string, fields.ad]
    for choice in data[1:5]:
        readers[choice % len(readers)]()


def ad_of(data):
    """Lines parted by NULs, behind a correct count, so that the fuzzer gets past it."""
    return encode(data.count(0) + 1, False) + data + b"\0\0\0"


def round_trip(data):
    ad = Fields(ad_of(data)).ad()
    for counted in (False, True):
        assert Fields(encode(ad.to_wire(), counted), counted).ad().to_text() == ad.to_text()


def handshake(data):
    body = encode(60010, False) + ad_of(b'Encryption="REQUIRED"\0CryptoMethods="AES"\0ECDHPublicKey=' + data)
    opened = Handshake(Stream(Recording(b"\1" + len(body).to_bytes(4) + body)))
    Target.of(opened.dialled)
    opened.authenticate("/nonexistent", ("127.0.0.1", 1))


def check(data):
    for read in (packets, sealed_packets, values, round_trip, handshake):
        with suppress(Refusal, EOFError):
            read(data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
