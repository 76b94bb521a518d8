"""What the manager knows of each access point. It is stored, so that their policy holds while they are away."""

from typing import Any

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.pool.records import Records
from kuntur.queue.rules import SiteRules


class AccessPoint:
    def __init__(self, name: str, files_at: str, config: Config, wants_every_departure: bool) -> None:
        self.name = name
        self.files_at = files_at
        self.domain = config.string("UID_DOMAIN")
        self.wants_every_departure = wants_every_departure
        self.has_site_log = bool(config.get("EVENT_LOG"))
        try:
            self.rules = SiteRules(name, config)
        except KunturError as error:
            self.rules = SiteRules(name, Config.from_text(""), str(error))

    @property
    def fault(self) -> str:
        return self.rules.fault


class AccessPoints(dict[str, AccessPoint]):
    def __init__(self, records: Records) -> None:
        super().__init__((name, _restored(name, record)) for name, record in records.items())
        self._records = records

    def announce(self, name: str, files_at: str, config: Any, wants_every_departure: bool) -> bool:
        """Take in what an access point says of itself, with its config in wire form. Returns whether it is news."""
        record = {"files_at": files_at, "config": config, "wants_every_departure": wants_every_departure}
        if self._records.get(name) == record:
            return False
        self[name] = _restored(name, record)
        self._records[name] = record
        return True


def _restored(name: str, record: dict[str, Any]) -> AccessPoint:
    config = Config.from_wire(record["config"], "SCHEDD")
    return AccessPoint(name, record["files_at"], config, record["wants_every_departure"])
