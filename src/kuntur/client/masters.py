"""Reaching a machine's master: on its socket if it is this machine's, and otherwise by way of the manager."""

from kuntur.client.connection import Connection, LocalConnection, connect
from kuntur.config import Config
from kuntur.protocol.admin import MASTER_SOCKET, MasterRequest
from kuntur.protocol.message import Reply


def local_master(config: Config) -> Connection:
    return LocalConnection(config, MASTER_SOCKET, "master")


def ask_master(config: Config, request: MasterRequest[Reply], pool: str | None = None) -> Reply:
    """`request.machine` is the -name. With no name and no pool, this machine is meant."""
    connection = connect(config, pool) if request.machine or pool else local_master(config)
    try:
        return connection.call(request)
    finally:
        connection.close()
