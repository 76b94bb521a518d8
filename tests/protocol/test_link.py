import asyncio
import socket

import msgspec
import pytest

from kuntur.protocol import link as links
from kuntur.protocol.admin import Permission, Ping
from kuntur.protocol.link import Link, Peer
from kuntur.protocol.message import Caller, Refusal, pack
from kuntur.protocol.stream import StreamTransport
from kuntur.protocol.work import Renew


def talk(conversation):
    """Run `conversation(near, far, raw)`, where `raw` is the transport under `near`."""

    async def run():
        ends = [await StreamTransport.open(end) for end in socket.socketpair()]
        async with asyncio.timeout(30):
            return await conversation(*(Link(end, Peer("someone", "manager")) for end in ends), ends[0])

    return asyncio.run(run())


def ask(on_ask, *requests):
    async def conversation(near, far, raw):
        serving = [asyncio.create_task(near.serve(print)), asyncio.create_task(far.serve(print, on_ask))]
        replies = await asyncio.gather(*(near.ask(each, Caller("a@b")) for each in requests), return_exceptions=True)
        near.close()
        await asyncio.gather(*serving)
        return replies

    return talk(conversation)


def batches_heard(speak):
    async def conversation(near, far, raw):
        batches = []
        speak(near, raw)
        near.close()
        await far.serve(batches.append)
        return batches

    return talk(conversation)


def test_what_is_sent_in_one_turn_arrives_as_one_batch_even_if_the_link_is_then_closed():
    sent = [Renew(n) for n in range(100)]
    assert batches_heard(lambda near, raw: list(map(near.send, sent))) == [sent]


def test_a_burst_is_cut_into_batches_and_keeps_its_order():
    sent = [Renew(n) for n in range(20_000)]
    batches = batches_heard(lambda near, raw: list(map(near.send, sent)))
    assert len(batches) > 1
    assert [message for batch in batches for message in batch] == sent


def test_a_message_of_a_newer_version_is_skipped():
    batch = msgspec.msgpack.encode([(0, None, ("FromTheFuture", {})), (0, None, pack(Renew(1)))])
    assert batches_heard(lambda near, raw: raw.post(batch)) == [[Renew(1)]]


@pytest.mark.parametrize("batch", [b"\xc1", msgspec.msgpack.encode([(0, None, ("Renew", {"asked_at": "soon"}))])])
def test_nonsense_closes_the_link(batch):
    assert batches_heard(lambda near, raw: (raw.post(batch), near.send(Renew(1)))) == []


def test_replies_find_their_requests_in_any_order():
    async def answer(caller, request):
        await asyncio.sleep(0.02 * (request.level == "slow"))
        return Permission(caller.user, request.level)

    assert ask(answer, Ping("slow"), Ping("quick")) == [Permission("a@b", "slow"), Permission("a@b", "quick")]


def test_a_refusal_and_a_fault_both_reach_the_one_who_asked():
    async def answer(caller, request):
        raise Refusal("No.", "denied") if request.level == "refuse" else KeyError("secret")

    refusal, fault = ask(answer, Ping("refuse"), Ping("fail"))
    assert (str(refusal), refusal.code) == ("No.", "denied")
    assert "fault" in str(fault)
    assert "secret" not in str(fault)


def test_requests_past_the_limit_are_told_to_try_again(monkeypatch):
    monkeypatch.setattr(links, "MAX_OPEN_REQUESTS", 2)

    async def answer(caller, request):
        return Permission("")

    assert [getattr(reply, "code", "") for reply in ask(answer, *[Ping("")] * 3)] == ["", "", "unavailable"]


def test_a_lost_link_fails_the_requests_that_wait():
    async def conversation(near, far, raw):
        serving = asyncio.create_task(near.serve(print))
        far.close()
        with pytest.raises(Refusal) as refusal:
            await near.ask(Ping("READ"))
        await serving
        return refusal.value.code

    assert talk(conversation) == "unavailable"


def test_a_peer_that_does_not_read_is_dropped_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(links, "MAX_UNSENT_BYTES", 2**20)

    async def conversation(near, far, raw):
        for sent in range(1000):
            near.send(Permission("x" * 2**16))
            await asyncio.sleep(0)
            if not near.is_open:
                return sent
        return None

    assert 16 <= talk(conversation) < 100


def test_a_backlog_sent_lazily_arrives_in_order_however_long_it_is(monkeypatch):
    monkeypatch.setattr(links, "MAX_UNSENT_BYTES", 2**20)
    backlog = [Permission(str(number) * 2**16) for number in range(100)]

    def speak(near, raw):
        for message in backlog:
            near.send_lazily(message)
        near.send(Renew(1.0))

    assert [message for batch in batches_heard(speak) for message in batch] == [*backlog, Renew(1.0)]


def test_an_unhurried_message_waits_for_the_next_one_or_else_leaves_by_itself():
    async def conversation(near, far, raw):
        batches = asyncio.Queue()
        serving = asyncio.create_task(far.serve(batches.put_nowait))
        await asyncio.sleep(0)
        near.send_within(3600, Renew(1))
        await asyncio.sleep(0.05)
        near.send(Renew(2))
        heard = [await batches.get()]
        near.send_within(0.01, Renew(3))
        heard.append(await batches.get())
        near.close()
        await serving
        return heard

    assert talk(conversation) == [[Renew(1), Renew(2)], [Renew(3)]]
