"""Ways to come to a test's own manager as each kind of caller, with the product's own clients."""

import asyncio
from contextlib import asynccontextmanager

import msgspec

from kuntur.client.remote import RemoteConnection
from kuntur.config import Config
from kuntur.daemon.dialer import Dialer
from kuntur.protocol.access import AccessHello
from kuntur.security.issuing import issue_recorded


def token_of(machine, kind, identity="guest@example.org", seconds=3600, levels=()):
    return issue_recorded(machine.config, identity, kind, seconds, levels, "127.0.0.1")


def calls(machine, held):
    """With no token, it trusts the authority that the machine publishes."""
    if held:
        return RemoteConnection(machine.config, machine.address, held)
    folder = machine.root / "stranger"
    folder.mkdir(exist_ok=True)
    (folder / "authority.pem").write_text((machine.root / "local/run/authority.pem").read_text())
    names = ("RUN", "SEC_TOKEN_DIRECTORY", "SEC_TOKEN_SYSTEM_DIRECTORY")
    return RemoteConnection(Config.from_text("".join(f"{name} = {folder}\n" for name in names)), machine.address)


@asynccontextmanager
async def linked(machine, role, held):
    """A link that is being served. Its `troubles` are what the manager said in closing it; `ended` is a task."""
    troubles, config = [], machine.config
    dialer = Dialer(role, lambda: config, troubles.append)
    async with asyncio.timeout(60), dialer.client() as client:
        link = await dialer.open(client, ("127.0.0.1", machine.port), held)
        link.troubles, link.dialer, link.heard = troubles, dialer, []
        link.ended = asyncio.create_task(link.serve(link.heard.extend))
        try:
            yield link
        finally:
            link.close()
            await link.closed()
            await link.ended


def access_hello(name, text="UID_DOMAIN = example.org"):
    return AccessHello(name, "127.0.0.1:1", msgspec.Raw(msgspec.msgpack.encode(Config.from_text(text).to_wire())))
