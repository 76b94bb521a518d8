"""The config as each daemon of this machine reads it, checked before any of them gets it."""

import glob
import os

import msgspec

from kuntur.config import Config, load_config
from kuntur.config.check import require_safeguards
from kuntur.config.overrides import RuntimeSettings
from kuntur.master.credentials import site_certificate
from kuntur.master.logfiles import log_limit
from kuntur.master.roles import ACCESS, MANAGER, ROUTER, Role, listed_roles
from kuntur.protocol.addresses import listen_host
from kuntur.protocol.message import Refusal
from kuntur.protocol.supervision import Settings
from kuntur.security.advice import rule_findings
from kuntur.security.ledger import Ledger
from kuntur.security.policy import Policy

_INTERVALS = (
    "MASTER_BACKOFF_CEILING",
    "MASTER_CHECK_NEW_EXEC_INTERVAL",
    "MASTER_NEW_BINARY_DELAY",
    "SHUTDOWN_GRACEFUL_TIMEOUT",
    "SHUTDOWN_FAST_TIMEOUT",
)


class Configs:
    """Making one raises InputError if a file is broken."""

    def __init__(self, runtime: RuntimeSettings, has_grid_jobs: bool = False) -> None:
        self.runtime = runtime
        self.master = self._load("MASTER")
        require_safeguards(self.master)
        self.roles = listed_roles(self.master)
        # Jobs that are out in other systems need the router, whatever has become of their routes.
        if has_grid_jobs or glob.glob(os.path.join(glob.escape(self.master.path("SPOOL")), "router/errands/*")):
            self.add_router()
        self._daemons = {name: self._load(name) for name in {role.subsystem for role in self.roles}}
        self.policy = Policy(self.master)
        self.rule_findings = rule_findings(self.master)
        for subsystem in ("COLLECTOR", "SCHEDD"):
            Policy(self.of(subsystem))
        # A bad value must come to light now, and not in the middle of a shutdown.
        for knob in _INTERVALS:
            self.master.integer(knob)
        log_limit(self.master)
        listen_host(self.master)
        self._site_certificate = ""
        self._revoked: list[str] = []
        if MANAGER in self.roles:
            self._site_certificate = site_certificate(self.master)
            self._revoked = Ledger(self.master).revoked()

    def add_router(self) -> bool:
        """Whether it was missing."""
        is_missing = ACCESS in self.roles and ROUTER not in self.roles
        if is_missing:
            self.roles.append(ROUTER)
        return is_missing

    def of(self, subsystem: str) -> Config:
        return self._daemons.get(subsystem) or self.master.for_subsystem(subsystem)

    def of_running(self, subsystem: str) -> Config:
        """For a name that a caller gives."""
        if subsystem != "MASTER" and subsystem not in self._daemons:
            raise Refusal(f"This machine runs no {subsystem[:40]}.", "not_found")
        return self._daemons.get(subsystem) or self.master

    def settings_for(self, role: Role) -> Settings:
        wire = msgspec.Raw(msgspec.msgpack.encode(self.of(role.subsystem).to_wire()))
        return Settings(wire, self._revoked, self._site_certificate) if role is MANAGER else Settings(wire)

    def _load(self, subsystem: str) -> Config:
        return self.runtime.applied_to(load_config(subsystem))
