"""Reaching a machine's master: on its socket if it is this machine's, and otherwise by way of the manager."""

import os

from kuntur.client.connection import Connection, LocalConnection, connect
from kuntur.config import Config
from kuntur.protocol.admin import MASTER_SOCKET, MasterRequest
from kuntur.protocol.message import Reply
from kuntur.security.wallet import OWNER_TOKEN_FILE


def local_master(config: Config) -> Connection:
    return LocalConnection(config, MASTER_SOCKET, "master")


def to_manager(config: Config, pool: str | None = None) -> Connection:
    """The owner of the manager's machine goes straight there, which works while the access point is off."""
    if pool is None and os.access(os.path.join(config.path("RUN"), OWNER_TOKEN_FILE), os.R_OK):
        from kuntur.client.remote import RemoteConnection

        return RemoteConnection(config, None)
    return connect(config, pool)


def ask_master(config: Config, request: MasterRequest[Reply], pool: str | None = None) -> Reply:
    """`request.machine` is the -name. With no name and no pool, this machine is meant."""
    connection = to_manager(config, pool) if request.machine or pool else local_master(config)
    try:
        return connection.call(request)
    finally:
        connection.close()
