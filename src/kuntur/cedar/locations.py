"""How clients find the gateway. It stands in for every daemon, so each address says which one is meant."""

import contextlib
import os
from typing import NamedTuple
from urllib.parse import parse_qs, quote

from kuntur.classad import ClassAd, WireAd
from kuntur.config import Config
from kuntur.daemon.names import daemon_name
from kuntur.durable import write_whole
from kuntur.protocol.addresses import LOOPBACK
from kuntur.version import CONDOR_PLATFORM, CONDOR_VERSION

_ADDRESS_FILES = {
    "SCHEDD_ADDRESS_FILE": "SCHEDD",
    "SCHEDD_SUPER_ADDRESS_FILE": "SCHEDD",
    "COLLECTOR_ADDRESS_FILE": "COLLECTOR",
    "COLLECTOR_SUPER_ADDRESS_FILE": "COLLECTOR",
    "MASTER_ADDRESS_FILE": "MASTER",
    "STARTD_ADDRESS_FILE": "STARTD",
}


class Target(NamedTuple):
    daemon: str
    """As in DAEMON_LIST."""
    name: str = ""
    """Empty for this machine's."""

    @classmethod
    def of(cls, address: str) -> "Target":
        """An address that the gateway did not write is a COLLECTOR_HOST."""
        parameters = parse_qs(address.strip("<>").partition("?")[2])
        return cls(parameters.get("daemon", ["COLLECTOR"])[0], parameters.get("name", [""])[0])

    def address(self, port: int) -> str:
        name = f"&name={quote(self.name, safe='')}" if self.name else ""
        return f"<{LOOPBACK}:{port}?daemon={self.daemon}{name}&noUDP>"


def publish(config: Config, port: int) -> list[str]:
    """Write the files that clients read. Returns their paths."""
    texts = {
        knob: f"{Target(daemon).address(port)}\n{CONDOR_VERSION}\n{CONDOR_PLATFORM}\n"
        for knob, daemon in _ADDRESS_FILES.items()
    }
    schedd = identity_ad("Scheduler", daemon_name(config, "SCHEDD")) | {"MyAddress": Target("SCHEDD").address(port)}
    texts["SCHEDD_DAEMON_AD_FILE"] = ClassAd.from_wire(schedd).to_text()
    files = {config.path(knob): text for knob, text in texts.items() if config.get(knob)}
    for path, text in files.items():
        write_whole(path, text, 0o644)
    return list(files)


def withdraw(paths: list[str]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def identity_ad(my_type: str, name: str) -> WireAd:
    """What a client wants to know of a daemon before it calls."""
    versions: WireAd = {"CondorVersion": CONDOR_VERSION, "CondorPlatform": CONDOR_PLATFORM}
    return {"MyType": my_type, "Name": name, "Machine": name.rpartition("@")[2]} | versions
