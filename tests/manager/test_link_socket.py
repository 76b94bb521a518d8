"""The manager's WebSocket frames, against aiohttp's client and against bytes written out here."""

import asyncio
import itertools
import random
import socket
from types import SimpleNamespace

import aiohttp
import pytest
import uvloop
from aiohttp import web

from kuntur.manager import link_socket
from kuntur.manager.link_socket import LinkSocket
from kuntur.manager.reading_line import ReadingLine
from kuntur.protocol.link import MAX_BATCH_BYTES

BINARY, PING, PONG, CLOSE = 0x82, 0x89, 0x8A, 0x88
GOODBYE = bytes([CLOSE, 2]) + (1000).to_bytes(2)
MASK = b"\x37\xfa\x21\x3d"


def frame(kind, body=b""):
    size = bytes([0x80 | len(body)]) if len(body) < 126 else b"\xfe" + len(body).to_bytes(2)
    return bytes([kind]) + size + MASK + bytes(byte ^ MASK[place % 4] for place, byte in enumerate(body))


def talk(conversation, line=None):
    """Run `conversation(managers_end, reader, writer)`. The last two are the other end's."""

    async def run():
        near, far = socket.socketpair()
        connection, _ = await asyncio.get_running_loop().connect_accepted_socket(asyncio.Protocol, near)
        reader, writer = await asyncio.open_connection(sock=far)
        try:
            async with asyncio.timeout(30):
                return await conversation(LinkSocket(connection, line or ReadingLine()), reader, writer)
        finally:
            connection.abort()
            writer.transport.abort()

    return uvloop.run(run())


async def batches_of(end):
    batches = []
    await end.deliver(lambda batch: batches.append(batch) is None)
    return batches


def exchange(*pieces):
    """The batches that these bytes deliver, and the bytes that come back. They must end the connection."""

    async def conversation(end, reader, writer):
        delivery = asyncio.create_task(batches_of(end))
        for piece in pieces:
            writer.write(piece)
            await asyncio.sleep(0.001)
        return await delivery, await reader.read()

    return talk(conversation)


def test_batches_of_every_size_go_both_ways_with_another_implementation():
    sent = [random.Random(size).randbytes(size) for size in (0, 1, 5, 125, 126, 127, 2**16 - 1, 2**16, 3 * 2**20)]

    async def echo(request):
        end, handshake = LinkSocket(request.transport, ReadingLine()), web.WebSocketResponse(compress=False)
        await handshake.prepare(request)
        await end.deliver(lambda batch: (end.send(batch), True)[1])
        return handshake

    async def run():
        application = web.Application()
        application.router.add_get("/", echo)
        await (runner := web.AppRunner(application)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
        async with asyncio.timeout(30), aiohttp.ClientSession() as session, session.ws_connect(url) as client:
            for batch in sent:
                await client.send_bytes(batch)
            heard = [await client.receive_bytes() for _ in sent]
        await runner.cleanup()
        return heard, client.close_code

    assert uvloop.run(run()) == (sent, 1000)


def test_a_frame_may_arrive_a_byte_at_a_time():
    stream = frame(BINARY, b"short") + frame(BINARY, b"x" * 130) + frame(CLOSE)
    assert exchange(*(bytes([byte]) for byte in stream)) == ([b"short", b"x" * 130], GOODBYE)


def test_a_batch_that_a_proxy_cut_into_frames_is_joined_and_a_ping_among_them_is_answered():
    pieces = frame(0x02, b"one "), frame(PING, b"?"), frame(0x00, b"two "), frame(PONG), frame(0x80, b"three")
    heard = exchange(*pieces, frame(BINARY, b"next"), frame(CLOSE))
    assert heard == ([b"one two three", b"next"], bytes([PONG, 1]) + b"?" + GOODBYE)


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (bytes([BINARY, 4]) + b"bare", "no mask"),
        (bytes([BINARY, 0xFF]) + (MAX_BATCH_BYTES + 1).to_bytes(8) + MASK, "past the limit"),
        (frame(0x02, b"ab") + bytes([0x80, 0xFF]) + (MAX_BATCH_BYTES - 1).to_bytes(8) + MASK, "past the limit"),
        (frame(0x81, b"text"), "out of place"),
        (frame(BINARY | 0x40, b"deflated"), "out of place"),
        (frame(0x80, b"an end with no start"), "out of place"),
        (frame(0x02, b"a start") + frame(BINARY, b"another"), "out of place"),
        (frame(PING, b"x" * 126), "out of place"),
    ],
    ids=["unmasked", "huge", "huge in pieces", "text", "compressed", "headless", "interleaved", "long ping"],
)
def test_a_bad_frame_ends_the_link_after_what_came_before_it(bad, complaint, caplog):
    assert exchange(frame(BINARY, b"before") + bad + frame(BINARY, b"after")) == ([b"before"], GOODBYE)
    assert complaint in caplog.text


def test_a_backlog_is_delivered_whole_with_breaks_though_its_sender_has_gone():
    sent = [number.to_bytes(100) for number in range(5000)]

    async def conversation(end, reader, writer):
        writer.write(b"".join(frame(BINARY, batch) for batch in sent))
        writer.close()
        batches, counts = [], [0]
        delivery = asyncio.create_task(end.deliver(lambda batch: batches.append(batch) is None))
        while not delivery.done():
            await asyncio.sleep(0)
            counts.append(len(batches))
        return batches, max(after - before for before, after in itertools.pairwise(counts))

    batches, most_in_a_turn = talk(conversation)
    assert batches == sent
    assert most_in_a_turn < 200


def test_a_sender_is_held_back_while_nobody_takes_its_batches():
    async def conversation(end, reader, writer):
        writer.write(frame(BINARY, b"x" * 1000) * 5000 + frame(CLOSE))
        await asyncio.sleep(0.2)
        return writer.transport.get_write_buffer_size(), len(await batches_of(end))

    held_back, delivered = talk(conversation)
    assert held_back > 2**20
    assert delivered == 5000


@pytest.mark.parametrize("does_read", [True, False])
def test_a_slow_reader_makes_the_sender_wait_until_it_reads_or_goes(does_read):
    async def conversation(end, reader, writer):
        room = end.send(b"x" * 2**23)
        await asyncio.sleep(0.05)
        had_to_wait = not room.done()
        await reader.readexactly(2**23) if does_read else writer.transport.abort()
        await room
        return had_to_wait

    assert talk(conversation)


def test_a_peer_is_kept_while_it_answers_pings_and_dropped_when_it_stops(monkeypatch):
    monkeypatch.setattr(link_socket, "HEARTBEAT_SECONDS", 0.3)

    async def conversation(end, reader, writer):
        delivery, pings = asyncio.create_task(batches_of(end)), []
        for _ in range(3):
            pings.append(await reader.readexactly(2))
            writer.write(frame(PONG))
        return b"".join(pings) + await reader.read(), await delivery

    assert talk(conversation) == (bytes([PING, 0]) * 4, [])


def test_a_ping_is_answered_while_its_link_waits_in_a_long_line():
    stuck = SimpleNamespace(longest_wait=5, join=lambda read: None)

    async def conversation(end, reader, writer):
        delivery = asyncio.create_task(batches_of(end))
        await asyncio.sleep(0)
        writer.write(frame(BINARY, b"report") + frame(PING))
        answer = await reader.readexactly(2)
        end.close()
        return answer, await delivery

    assert talk(conversation, stuck) == (bytes([PONG, 0]), [])


def test_a_fault_in_handling_a_batch_reaches_whoever_waits_and_ends_the_delivery():
    async def conversation(end, reader, writer):
        batches = []
        delivery = asyncio.create_task(end.deliver(lambda batch: batches.append(batch) or 1 / 0))
        await asyncio.sleep(0)
        writer.write(frame(BINARY, b"first") + frame(BINARY, b"second"))
        with pytest.raises(ZeroDivisionError):
            await delivery
        return batches

    assert talk(conversation) == [b"first"]


def test_a_peer_that_ignores_the_goodbye_is_hung_up_on():
    async def conversation(end, reader, writer):
        end.send(b"last")
        end.close()
        end.send(b"too late")
        await end.lost
        return await reader.read()

    assert talk(conversation) == bytes([BINARY, 4]) + b"last" + GOODBYE
