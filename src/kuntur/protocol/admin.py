"""What administrators ask of a machine's master, on its socket or by way of the manager."""

from typing import Literal

import msgspec

from kuntur.protocol.message import Done, Message, Reply, Request

MASTER_SOCKET = "master.sock"
"""In the folder that RUN names."""


class MasterRequest(Request[Reply], kw_only=True):
    machine: str = ""
    """For the manager: the name of the machine, or of one of its daemons or slots, to pass the request to."""
    permissions: list[str] = []
    """Set by the manager: those that it found the caller to have. The machine's own rules may narrow them."""
    origin: str = ""
    """Set by the manager: the caller's address, or nothing if that is the manager's machine."""


class Reconfigure(MasterRequest[Done]):
    """Read the config again. It is answered once every daemon has taken it, or has kept the old one."""


class Switch(MasterRequest[Done]):
    """Answered when the change has begun."""

    action: Literal["on", "off", "restart"]
    daemons: list[str] = []
    """Names as in DAEMON_LIST. With none: all but the master, and for a restart the master too."""
    mode: Literal["peaceful", "graceful", "fast"] = "graceful"


_TITLES = {"access": "access point", "local": "local worker", "cedar": "gateway"}


class DaemonFacts(msgspec.Struct):
    role: str
    state: str
    """starting, running, stopping, waiting (to be started again) or off"""
    pid: int
    failures: int
    trouble: str
    log: str
    note: str = ""

    @property
    def title(self) -> str:
        return _TITLES.get(self.role, self.role)

    @property
    def is_ailing(self) -> bool:
        return self.state not in ("running", "off") or bool(self.trouble)


class MasterFacts(Message):
    name: str
    pid: int
    version: str
    started_at: float
    is_shared: bool
    manager_at: str
    daemons: list[DaemonFacts]
    trouble: str = ""


class DescribeMaster(MasterRequest[MasterFacts]):
    needs = "READ"
    when_settled: bool = False
    """Wait until each daemon is running, or has failed."""


class MasterHello(Message):
    """Opens a master's link to the manager."""

    names: list[str]
    """The machine's own name first, then those of its daemons."""
    instance: str = ""


class RevokeTokens(Request[Done]):
    ids: list[str]


class MachineNames(Message):
    names: list[str]


class ListMachines(Request[MachineNames]):
    needs = "READ"


class Permission(Message):
    identity: str
    refusal: str = ""


class Ping(Request[Permission]):
    """Whether the caller has the permission `level`, and as whom they are seen. Anyone may ask."""

    needs = "ALLOW"
    level: str
