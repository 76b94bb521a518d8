"""A start order, with what this machine decided for it."""

from functools import lru_cache

import msgspec

from kuntur.classad import ClassAd
from kuntur.job_terms import NODE_MARK
from kuntur.protocol.work import Start, decode_shared
from kuntur.transfer.account import Account


class Order(msgspec.Struct, omit_defaults=True):
    """The keeper stores it for a restarted worker, so new fields need defaults."""

    start: Start
    account: Account
    scratch: str
    uses_transfer: bool
    home: str = ""
    cores: list[int] = []
    private_folders: list[str] = []
    format: int = 1
    engine: str = ""
    """For a Docker job, docker or podman."""


@lru_cache(maxsize=64)
def _shared(shared: bytes) -> tuple[bytes, ClassAd]:
    return shared, ClassAd.from_wire(decode_shared(shared))


def job_ad(start: Start) -> ClassAd:
    """It also makes `start.shared` the one copy that the cluster's jobs have here."""
    if start.nodes:
        node = str(start.node)
        start.shared = start.shared.replace(NODE_MARK.encode(), node.encode())
        for name, value in start.own.items():
            if isinstance(value, str):
                start.own[name] = value.replace(NODE_MARK, node)
            elif isinstance(value, tuple):
                start.own[name] = (value[0].replace(NODE_MARK, node),)
    start.shared, cluster = _shared(start.shared)
    return ClassAd.from_wire(start.own, cluster)
