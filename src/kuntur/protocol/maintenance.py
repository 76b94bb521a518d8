"""What administrators ask of a worker, by way of the manager."""

from typing import Literal

from kuntur.classad.wire import WireAd
from kuntur.protocol.message import Done, Message, Reply, Request


class WorkerRequest(Request[Reply], kw_only=True):
    name: str = ""
    """Of a worker, of its machine, or of one of its slots."""


class Draining(Message):
    request_id: str
    worker: str
    address: str


class Drain(WorkerRequest[Draining]):
    """Take no more jobs, and stop those that run."""

    pace: Literal["graceful", "quick", "fast"] = "graceful"
    """They get their retirement time, only their vacate time, or neither."""
    reason: str = ""
    check: str = ""
    """An expression that must be true in every slot."""
    start: str = ""
    """Replaces START while jobs retire. The jobs that it lets in get no retirement."""
    then: Literal["stay", "resume", "exit", "restart", "reconfig"] = "stay"


class CancelDrain(WorkerRequest[Done]):
    request_id: str = ""


class VacateSlots(WorkerRequest[Done]):
    is_fast: bool = False


class Tenants(Message):
    slots: list[WireAd]
    """The ad of each claimed slot, with its job's JobPid and Cmd."""


class ListTenants(WorkerRequest[Tenants]):
    needs = "READ"
