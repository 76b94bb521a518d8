"""Which database a config means."""

import os

from kuntur.config import Config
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
