"""What the manager lets the holder of a pilot's worker token do, whatever that holder says."""

import asyncio
from types import SimpleNamespace

import pytest
from harness.callers import linked
from harness.pool import USER_A, USER_B, until

from kuntur.client.remote import RemoteConnection
from kuntur.config import Config
from kuntur.protocol import work
from kuntur.protocol.admin import MasterHello
from kuntur.protocol.inside import SetAttribute
from kuntur.protocol.message import Refusal
from kuntur.protocol.pilots import JoinAsPilot, name_prefix
from kuntur.security.claims import peek
from kuntur.security.wallet import Held
from kuntur.slots.claim import SlotSpec
from kuntur.slots.outcome import Outcome

JOB = "executable = /bin/true\nshould_transfer_files = YES\nqueue"
FITS_ALL = {"Arch": "X86_64", "OpSys": "LINUX", "HasFileTransfer": True}


@pytest.fixture
def held(pool):
    pool.launch("DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD")
    until(lambda: pool.run("condor_q", check=False).returncode == 0, "the pool")
    token = pool.out("kuntur", "token", "pilot", USER_A, user="root")
    connection = RemoteConnection(Config(), f"127.0.0.1:{pool.port}", Held(token, peek(token)))
    token = connection.call(JoinAsPilot("nonce")).token
    connection.close()
    return Held(token, peek(token))


def as_pilot(pool, held, converse, role="worker"):
    async def run():
        async with linked(SimpleNamespace(config=Config(), port=pool.port), role, held) as link:
            return await converse(link)

    return asyncio.run(run())


def hello(held, ad, **resources):
    slot = SlotSpec(1, FITS_ALL | ad, {"Cpus": 8, "Memory": 8000, "Disk": 2**24, **resources}, is_partitionable=True)
    return work.WorkerHello(f"{name_prefix(held.claims.id)}x@node", "instance", [slot], [])


async def first_start(link):
    while not (starts := [each for each in link.heard if isinstance(each, work.Start)]):
        await asyncio.sleep(0.02)
    return starts[0]


def test_it_is_given_only_the_jobs_of_its_users(pool, held):
    pool.submit(JOB, user=USER_B)
    everyone = [True, ("true",), ("true) || (true",), ("true // ",)]

    async def converse(link):
        link.send(greeting := hello(held, {"Requirements": True, "requirements": True}, Requirements=1))
        link.send(work.SlotsChanged(greeting.slots))
        for number, requirements in enumerate([*everyone, True]):
            link.send(work.SlotAttributes(0, {"REQUIREMENTS": requirements, "Turn": number}))
            shows = lambda: pool.lines("condor_status", "-af", "Turn") == [str(number)]  # noqa: B023, E731
            await asyncio.to_thread(until, shows, "the slot's change, and no dynamic slot")
        await asyncio.to_thread(pool.submit, JOB)
        await first_start(link)
        return await asyncio.to_thread(pool.lines, "condor_status", "-constraint", "DynamicSlot", "-af", "RemoteUser")

    assert [user.partition("@")[0] for user in as_pilot(pool, held, converse)] == [USER_A]


def test_it_can_pass_for_no_other_machine(pool, held):
    async def as_worker(link):
        link.send(work.WorkerHello("node7", "instance", [], []))
        await link.ended
        return link.troubles[-1]

    async def as_master(link):
        link.send(MasterHello(["node7", own := f"{name_prefix(held.claims.id)}x"], "instance"))
        known = lambda: pool.run("condor_reconfig", "-name", "none", user="root", check=False).stderr  # noqa: E731
        await asyncio.to_thread(until, lambda: own in known(), "the master")
        return known()

    assert "a worker's name begins with glidein_" in as_pilot(pool, held, as_worker)
    assert "node7" not in as_pilot(pool, held, as_master, "master")


def test_it_writes_nothing_but_figures_into_a_job(pool, held):
    job = pool.submit(JOB)
    said = {"TransferInput": ".ssh", "WantIOProxy": True, "JobPrio": 9, "ResidentSetSize": 2048}

    async def converse(link):
        link.send(hello(held, {"Requirements": True}))
        attempt = (start := await first_start(link)).attempt
        with pytest.raises(Refusal, match="want_io_proxy"):
            await link.ask(SetAttribute("TransferInput", ".ssh", attempt=attempt, ticket=start.ticket))
        link.send(work.Executing(attempt, 0, ""))
        link.send(work.Progress(attempt, said))
        link.send(work.Ended(attempt, Outcome("exited", 0, 0, usage=said)))
        return await asyncio.to_thread(pool.finished, job, *said)

    assert as_pilot(pool, held, converse) == ["undefined undefined 0 2048"]
