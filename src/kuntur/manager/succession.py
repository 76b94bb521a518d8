"""Whether a standby manager may take over. One with other keys would lead a pool in which nobody trusts it."""

import logging
import time

from kuntur.daemon import Daemon
from kuntur.pool.core import Pool
from kuntur.protocol.supervision import DaemonTrouble
from kuntur.security.keys import KEYS_FILE, PoolKeys
from kuntur.security.tokens import fingerprint
from kuntur.store.leadership import RENEWAL_SECONDS, TERM_SECONDS
from kuntur.store.store import Store

_KIND, _NAME = "leader", "fingerprint"
_OTHER_KEYS = (
    f"It will not take over, as the leading manager has other keys. Copy {KEYS_FILE} from that machine's "
    "SEC_PASSWORD_DIRECTORY over this one's, and run condor_restart."
)
_log = logging.getLogger(__name__)


class Succession:
    def __init__(self, daemon: Daemon, store: Store) -> None:
        self._daemon = daemon
        self._store = store
        self._fingerprint = fingerprint(PoolKeys.from_text(daemon.setup.keys))
        # Until then, the term may be that of this manager's last run, before its keys were replaced.
        self._leader_is_alive_at = time.monotonic() + TERM_SECONDS + 2 * RENEWAL_SECONDS
        self._trouble: str | None = None

    async def may_take_over(self) -> bool:
        """Also tells the master how the standby is. Standing by is a way of serving, and may last for ever."""
        leaders = await self._store.read(lambda reader: reader.record(_KIND, _NAME))
        trouble = "" if leaders in (None, self._fingerprint) else _OTHER_KEYS
        if trouble != self._trouble:
            self._tell(trouble)
            self._daemon.ready("Standing by, as another manager leads.")
        return not trouble or time.monotonic() < self._leader_is_alive_at

    def take_office(self, pool: Pool) -> None:
        pool.records(_KIND)[_NAME] = self._fingerprint
        if self._trouble:
            self._tell("")

    def _tell(self, trouble: str) -> None:
        self._trouble = trouble
        self._daemon.master.send(DaemonTrouble(trouble))
        if trouble:
            _log.error("%s", trouble)
