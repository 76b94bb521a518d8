"""Which database a config means."""

import os

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.store.database import Database
from kuntur.store.sqlite import Sqlite


def sqlite_path(config: Config) -> str:
    return os.path.join(config.path("SPOOL"), "manager", "queue.sqlite")


def open_database(config: Config) -> Database:
    """A new connection."""
    url = config.string("STORE_URL")
    if not url:
        return Sqlite(sqlite_path(config))
    try:
        from kuntur.store.postgresql import Postgresql
    except ImportError as error:
        remedy = "Install Kuntur with its 'postgresql' extra."
        raise config.mistake("STORE_URL", f"STORE_URL needs psycopg: {error}.", remedy) from None
    return Postgresql(url)


def open_as_administrator(config: Config) -> Database:
    """For commands that go past the manager, straight to its store."""
    path = sqlite_path(config)
    needed = os.path.dirname(path) if config.string("STORE_URL") else path
    if not os.access(needed, os.R_OK | os.W_OK):
        raise KunturError(
            f"Cannot open {needed}. Run this on the manager's machine, as the user who starts its master, "
            "once the pool has been started."
        )
    return open_database(config)
