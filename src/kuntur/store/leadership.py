"""Which manager may write. One row names the leader's epoch, and every commit checks it.

In a shared database the row also expires, as a lock would outlast a leader that has frozen. The leader counts its term
from before it asked, and the server from after, so the leader always stops acting before another can start.
"""

import math
import time

from kuntur.store.database import Database, StoreError

TERM_SECONDS = 5.0
RENEWAL_SECONDS = 1.0
_SERVER_TIME = "extract(epoch FROM clock_timestamp())"


class Deposed(StoreError):
    def __init__(self) -> None:
        super().__init__("Another manager has taken over the store, or a restore or an import has changed it.")


def _ticks() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def depose(database: Database) -> None:
    """For a transaction that changes the store behind its manager, which must then load it again."""
    database.execute("UPDATE leader SET epoch = epoch + 1")


class Leadership:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._epoch = -1
        self._ends = -math.inf

    @property
    def is_certain(self) -> bool:
        return _ticks() < self._ends

    def claim(self) -> bool:
        """Become the leader, unless another's term is still running."""
        database, asked = self._database, _ticks()
        change = "UPDATE leader SET epoch = epoch + 1"
        if database.is_shared:
            change += f", expires_at = {_SERVER_TIME} + {TERM_SECONDS} WHERE expires_at < {_SERVER_TIME}"
        with database.transaction():
            if not database.execute(change):
                return False
            ((self._epoch,),) = database.rows("SELECT epoch FROM leader")
        self._ends = asked + TERM_SECONDS if database.is_shared else math.inf
        return True

    def renew(self) -> None:
        asked = _ticks()
        self._set_expiry(f"{_SERVER_TIME} + {TERM_SECONDS}")
        self._ends = asked + TERM_SECONDS

    def resign(self) -> None:
        self._ends = -math.inf
        self._set_expiry("0")

    def _set_expiry(self, value: str) -> None:
        if not self._database.execute(f"UPDATE leader SET expires_at = {value} WHERE epoch = ?", [self._epoch]):
            self._ends = -math.inf
            raise Deposed

    def fence(self, database: Database) -> None:
        """Call first in a transaction on any connection. Until it ends, nobody else can become the leader."""
        # The epoch is the key: this lock keeps it from changing, and lets the expiry be renewed.
        lock = " FOR KEY SHARE" if database.is_shared else ""
        if not list(database.rows(f"SELECT 1 FROM leader WHERE epoch = ?{lock}", [self._epoch])):
            raise Deposed
