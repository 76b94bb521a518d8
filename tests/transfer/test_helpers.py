"""The life of a helper."""

import asyncio
import os
import subprocess
import sys

import psutil
import pytest
from harness.pool import USER_A, account, until
from harness.steps import alive

from kuntur.protocol.files import Tailed
from kuntur.transfer.account import Account
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.tasks import Tail
from kuntur.transfer.wire import Severed

ME = Account(os.geteuid(), os.getegid(), (), "me")


async def read(helpers, who, path):
    async with helpers.line(who) as line:
        (tail,) = await line.perform(Tail([os.fsencode(path)], [0], 100), list[Tailed])
    return tail.data or tail.problem


def running(parent=None):
    nurseries = [child for child in psutil.Process(parent).children() if "kuntur.transfer.sandbox" in child.cmdline()]
    return [helper for nursery in nurseries for helper in nursery.children()]


async def eventually(check):
    await asyncio.to_thread(until, check, "the helpers to change")


def test_a_helper_is_replaced_when_it_is_killed_resumed_when_it_is_stopped_and_ends_when_it_is_idle(tmp_path):
    (tmp_path / "file").write_text("text")

    async def scenario():
        helpers = Helpers("kuntur.transfer.sandbox", 0.3)
        try:
            with pytest.raises(Severed):
                async with helpers.line(ME) as line:
                    assert await read(helpers, ME, tmp_path / "file") == b"text"
                    (helper,) = running()
                    helper.kill()
                    await eventually(lambda: not running())
                    await line.receive()
            assert await read(helpers, ME, tmp_path / "file") == b"text"
            running()[0].suspend()
            assert await read(helpers, ME, tmp_path / "file") == b"text"
            await eventually(lambda: not running())
        finally:
            helpers.close()

    asyncio.run(scenario())


DAEMON = """
import asyncio, os, sys
from kuntur.transfer.account import Account
from kuntur.transfer.helpers import Helpers
from kuntur.transfer.tasks import Tail

async def main():
    async with Helpers("kuntur.transfer.sandbox", 60).line(Account(int(sys.argv[1]), os.getegid(), (), "")) as line:
        await line.perform(Tail([], [], 0), list)
        print(flush=True)
        sys.stdin.read()

asyncio.run(main())
"""


def test_a_helper_dies_with_its_daemon_even_if_it_is_stopped():
    uid = os.geteuid() or account(USER_A).pw_uid
    with subprocess.Popen(
        [sys.executable, "-c", DAEMON, str(uid)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as daemon:
        daemon.stdout.readline()
        (helper,) = running(daemon.pid)
        assert helper.uids() == (uid, uid, uid)
        helper.parent().suspend()
        helper.suspend()
        daemon.kill()
        until(lambda: not alive(helper.pid), "the helper to die")
