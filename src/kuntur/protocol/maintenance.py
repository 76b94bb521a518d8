"""What administrators ask of a worker, by way of the manager."""

from typing import Literal

import msgspec

from kuntur.protocol.message import Done, Message, Reply, Request


class WorkerRequest(Request[Reply], kw_only=True):
    name: str = ""
    """Of a worker, of its machine, or of one of its slots."""


class Draining(Message):
    request_id: str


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


class Tenant(msgspec.Struct):
    user: str
    access_point: str
    slot: str
    job: str
    seconds: float
    pid: int
    program: str


class Tenants(Message):
    tenants: list[Tenant]


class ListTenants(WorkerRequest[Tenants]):
    needs = "READ"
