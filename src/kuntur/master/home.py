"""What a master takes on its machine: folders, a lock, the manager's account and the manager's port."""

import errno
import fcntl
import os
import pwd
import socket
import time
from typing import NamedTuple

from kuntur.config import Config
from kuntur.daemon.sockets import listen_at
from kuntur.errors import KunturError
from kuntur.identity import name_of
from kuntur.protocol.addresses import Address, is_loopback, listen_host, manager_addresses

FOLDERS = ("LOG", "SPOOL", "EXECUTE", "RUN", "LOCK")

# Above the range of useradd, below that of systemd's dynamic users.
_SPARE_UID = 60618
_PORT_WAIT_SECONDS = 5


class AlreadyRunning(KunturError):
    """Another master has this pool's folders."""


class Account(NamedTuple):
    uid: int
    gid: int
    name: str


def make_folders(config: Config) -> None:
    for knob in ("LOCAL_DIR", *FOLDERS) if config.is_personal else FOLDERS:
        try:
            os.makedirs(config.path(knob), 0o700 if knob == "LOCAL_DIR" else 0o755, exist_ok=True)
        except OSError as error:
            problem = f"Cannot make the folder {config.path(knob)} for {knob}: {error.strerror}."
            raise config.mistake(knob, problem, "Start the master as root, or set LOCAL_DIR to your own.") from None


def take_locks(config: Config) -> None:
    """Hold SPOOL and RUN until this process ends. Two configs may share one and differ in every other folder."""
    for knob in ("SPOOL", "RUN"):
        path = os.path.join(config.path(knob), f"master-{knob.lower()}.lock")
        try:
            lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except PermissionError:
            raise KunturError(f"{config.path(knob)} is another user's. Start the master as that user.") from None
        except BlockingIOError:
            holder = os.read(lock, 20).decode().strip()
            raise AlreadyRunning(f"A master, process {holder}, already runs the pool in {config.path(knob)}.") from None
        os.pwrite(lock, f"{os.getpid():<10}\n".encode(), 0)


def manager_account(config: Config) -> Account:
    """CONDOR_IDS, else the account `kuntur` or `condor`, else a uid that no account has."""
    if ids := os.environ.get("CONDOR_IDS") or config.get("CONDOR_IDS"):
        uid, _, gid = ids.partition(".")
        if not all(part.isascii() and part.isdigit() and 0 < int(part) < 2**32 - 1 for part in (uid, gid)):
            problem = f"CONDOR_IDS is {ids!r}, which is not the uid.gid of an account other than root."
            raise config.mistake("CONDOR_IDS", problem, "Write it as 64.64, or leave it out.")
        return Account(int(uid), int(gid), name_of(int(uid)) or "")
    for name in ("kuntur", "condor"):
        try:
            entry = pwd.getpwnam(name)
        except KeyError:
            continue
        if entry.pw_uid:
            return Account(entry.pw_uid, entry.pw_gid, name)
    spare = _SPARE_UID
    while name_of(spare):
        spare += 1
    return Account(spare, spare, "")


def make_state_folder(config: Config, account: Account | None) -> str:
    folder = os.path.join(config.path("SPOOL"), "manager")
    os.makedirs(folder, 0o700, exist_ok=True)
    # Whoever owns SPOOL could point a link at any folder.
    if account and os.stat(folder).st_uid != account.uid and not os.path.islink(folder):
        for _, folders, files, descriptor in os.fwalk(folder):
            for name in folders + files:
                os.chown(name, account.uid, account.gid, dir_fd=descriptor, follow_symlinks=False)
        os.chown(folder, account.uid, account.gid, follow_symlinks=False)
    return folder


def open_port(config: Config) -> socket.socket:
    """The master holds the manager's port, so that those who dial a manager that is starting wait for it."""
    addresses = manager_addresses(config)
    own = {config.string(name).lower() for name in ("FULL_HOSTNAME", "HOSTNAME", "IP_ADDRESS")}
    _, port = next((each for each in addresses if each[0].lower() in own or is_loopback(each[0])), addresses[0])
    host = listen_host(config)
    try:
        return _listen_when_free((host, port))
    except OSError as error:
        knob = "COLLECTOR_HOST" if config.is_set("COLLECTOR_HOST") else "CONDOR_HOST"
        problem = f"The manager cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}."
        raise config.mistake(knob, problem, "Stop what has that port, or name another address or port.") from None


def _listen_when_free(address: Address) -> socket.socket:
    """A manager that was starting when its master was killed has the port until its imports are done."""
    deadline = time.monotonic() + _PORT_WAIT_SECONDS
    while True:
        try:
            return listen_at(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
