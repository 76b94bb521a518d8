"""What a worker reads on its link when the core gives orders."""

import asyncio
import socket

import pytest
from harness.virtual import VirtualPool

from kuntur.manager import worker_orders
from kuntur.manager.worker_orders import WorkerOrders
from kuntur.pool.orders import ForgetOrder
from kuntur.protocol import work
from kuntur.protocol.link import Link, Peer
from kuntur.protocol.stream import StreamTransport


class Line:
    """The manager's orders to one worker, and the batches that reach it."""

    def __init__(self):
        self.links, self.batches, self.listeners = {}, asyncio.Queue(), []
        self.orders = WorkerOrders(self.links)

    async def connect(self):
        near, far = [Link(await StreamTransport.open(end), Peer("w", "worker")) for end in socket.socketpair()]
        self.links["w"] = near
        self.listeners.append((near, asyncio.create_task(far.serve(self.batches.put_nowait))))

    def commit(self, *orders, are_starts_coming=False):
        for deed in self.orders.deeds_for(list(orders), are_starts_coming):
            deed()


def talk(conversation):
    async def run():
        await (line := Line()).connect()
        async with asyncio.timeout(30):
            result = await conversation(line)
            for near, listener in line.listeners:
                near.close()
                await listener
        return result

    return asyncio.run(run())


def starts_of_a_cluster(virtual, count, command):
    virtual.submit(count, Cmd=command)
    return virtual.starts()


@pytest.fixture
def virtual():
    virtual = VirtualPool()
    virtual.join(cpus=8)
    return virtual


def test_a_clusters_ad_is_sent_only_when_the_last_start_on_that_link_had_another(virtual):
    ones, twos = starts_of_a_cluster(virtual, 5, "/bin/one"), starts_of_a_cluster(virtual, 1, "/bin/two")

    async def conversation(line):
        heard = []
        for orders in (ones[:2], ones[2:3], [twos[0], ones[3]]):
            line.commit(*orders)
            heard += await line.batches.get()
        await line.connect()
        line.commit(ones[4])
        return [start.shared for start in heard + await line.batches.get()]

    one, two = ones[0].shared, twos[0].shared
    assert talk(conversation) == [one, b"", b"", two, one, one]


def test_while_slots_are_being_filled_the_word_that_an_end_is_stored_leaves_with_the_next_start(virtual, monkeypatch):
    monkeypatch.setattr(worker_orders, "_WAIT_FOR_A_START_SECONDS", 3600)
    (start,) = starts_of_a_cluster(virtual, 1, "/bin/one")

    async def conversation(line):
        line.commit(ForgetOrder("w", 1))
        at_rest = await line.batches.get()
        line.commit(ForgetOrder("w", 2), are_starts_coming=True)
        await asyncio.sleep(0.05)
        line.commit(start, are_starts_coming=True)
        return at_rest, [type(message) for message in await line.batches.get()]

    assert talk(conversation) == ([work.Stored([1])], [work.Stored, work.Start])


def test_it_also_leaves_if_no_start_comes():
    async def conversation(line):
        line.commit(ForgetOrder("w", 1), are_starts_coming=True)
        return await line.batches.get()

    assert talk(conversation) == [work.Stored([1])]
