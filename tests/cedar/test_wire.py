import random
from contextlib import suppress
from io import BytesIO

import pytest

from kuntur.cedar.fields import Fields, encode
from kuntur.cedar.locations import Target
from kuntur.cedar.seats import SEATS, SEATS_PER_USER, Seats
from kuntur.cedar.stream import MAX_PACKET_BYTES, Stream
from kuntur.protocol.message import Refusal

AD = {"Name": 'a "b" \n\\', "Count": -3, "Share": 0.5, "Is": True, "Rule": ("Count > 1",), "Long": "x" * 70_000}


class Tape:
    def __init__(self, data=b""):
        self.recv, self.sent = BytesIO(data).read, bytearray()

    def sendall(self, data):
        self.sent += data


def stream_on(tape, key):
    stream = Stream(tape)
    if key:
        stream.encrypt(key)
    return stream


def recorded(*fields, key=None):
    stream_on(tape := Tape(), key).send(*fields)
    return bytes(tape.sent)


def test_a_message_is_laid_out_as_htcondor_lays_it_out():
    assert (
        recorded(-2, "é", {"A": 1}) == b"\1\0\0\0\x1b" + b"\xff" * 7 + b"\xfe\xc3\xa9\0" + bytes(7) + b"\1A = 1\0\0\0"
    )


@pytest.mark.parametrize("key", [None, bytes(32)])
def test_a_message_of_several_packets_is_read_back(key):
    message = stream_on(Tape(recorded(7, AD, "end", key=key)), key).receive()
    assert (message.integer(), message.ad().to_wire(), message.string()) == (7, AD, "end")


def test_a_changed_or_repeated_packet_fails_its_check():
    key = bytes(32)
    sealed = recorded("hello", key=key)
    for at in (0, 6, 25, len(sealed) - 1):
        with pytest.raises(Refusal, match="integrity"):
            stream_on(Tape(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]), key).receive()
    stream = stream_on(Tape(sealed * 2), key)
    assert stream.receive().string() == "hello"
    with pytest.raises(Refusal, match="integrity"):
        stream.receive()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"GET / HTTP/1.1\r\n", "not a CEDAR packet"),
        (b"\1" + (MAX_PACKET_BYTES + 1).to_bytes(4), "not a CEDAR packet"),
        (b"\1" + (2000).to_bytes(4), "past the limit"),
        (bytes(5) * 1000, "past the limit"),
    ],
)
def test_what_is_too_long_or_endless_is_refused_before_it_is_read(data, reason):
    with pytest.raises(Refusal, match=reason):
        Stream(Tape(data)).receive(1000)


@pytest.mark.parametrize("counted", [False, True])
def test_a_damaged_ad_is_read_or_refused_and_nothing_else(counted):
    whole, chance, read = encode(AD | {"Long": ""}, counted), random.Random(11), 0
    for _ in range(3000):
        damaged = bytearray(whole)
        at = chance.randrange(len(whole))
        damaged[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        with suppress(Refusal):
            Fields(bytes(damaged), counted).ad()
            read += 1
    assert 100 < read < 2900


def test_an_address_says_which_daemon_is_meant():
    target = Target("SCHEDD", "a&b=c d@example.org")
    assert Target.of(target.address(1)) == target
    assert Target.of("<127.0.0.1:9618?alias=cm>") == Target("COLLECTOR")


def test_one_user_cannot_take_every_seat():
    seats = Seats()
    taken = [seats.take() for _ in range(SEATS)]
    assert seats.take() is None
    assert [seats.claim(seat, 1000) for seat in taken[: SEATS_PER_USER + 1]] == [True] * SEATS_PER_USER + [False]
    assert seats.claim(taken[-1], 1001)
    seats.free(taken[3])
    assert seats.take() == taken[3]
