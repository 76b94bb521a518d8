"""The conversation between a master and the daemons that it starts, and the manager's welcome to those that dial it."""

import msgspec

from kuntur.protocol.message import Done, Message, Request

CHANNEL_VARIABLE = "KUNTUR_MASTER_CHANNEL"
"""The environment variable that holds the number of the daemon's socket to its master."""


class Settings(Request[Done]):
    """All that a reconfig can change. A daemon that refuses it goes on with what it had."""

    config: msgspec.Raw
    """`Config.to_wire()` in MessagePack."""
    revoked: list[str] = []
    """For the manager: the ids of revoked tokens."""
    site_certificate: str = ""
    """For the manager: the site's own certificate chain and key, in PEM."""


class Setup(Message):
    """The first frame that a daemon reads. A link follows it."""

    role: str
    settings: Settings
    is_shared: bool
    master_instance: str = ""
    state_folder: str = ""
    manager_at: tuple[str, int] | None = None
    """Set, with `token`, if the manager is on this machine."""
    token: str = ""
    keys: str = ""
    """For the manager: `PoolKeys.to_text()`."""
    listener: int = -1
    """For the manager: the descriptor of its port."""
    account: tuple[int, int] | None = None
    """For the manager of a shared pool: the uid and gid to become."""
    account_name: str = ""


class DaemonReady(Message):
    note: str = ""
    """What an administrator should know of how it serves."""


class DaemonTrouble(Message):
    """Why the daemon is about to exit, or cannot reach the manager. Empty when that is over."""

    reason: str


class GridJobsWait(Message):
    """From the manager to an access point, and from that to its master, which starts the router if none runs."""


class StopDaemon(Message):
    mode: str
    """peaceful, graceful or fast"""


class ServerCertificate(Message):
    """From the manager to an access point, at once and at each renewal: a certificate and its key, in PEM."""

    pem: str


class Dismissed(Message):
    """The manager's last word on a link that it will not keep."""

    reason: str
