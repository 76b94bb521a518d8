"""From a job's owner to the local account that handles their files, and that account's folder in the spool."""

import asyncio
import os
import pwd
import time
from urllib.parse import quote

from kuntur.daemon import Daemon
from kuntur.identity import name_of
from kuntur.protocol.message import Refusal
from kuntur.transfer.account import Account, account_of

_FRESH_SECONDS = 60


class Accounts:
    """Look-ups run in threads, as a directory service may be slow."""

    def __init__(self, daemon: Daemon, state_folder: str) -> None:
        self._daemon = daemon
        self._users = os.path.join(state_folder, "users")
        self._accounts: dict[str, tuple[float, Account]] = {}
        self._names: dict[int, tuple[float, str]] = {}
        self._own = Account(os.geteuid(), os.getegid(), (), name_of(os.geteuid()) or f"uid{os.geteuid()}")
        make_open_folder(self._users)

    def local_name(self, owner: str) -> str:
        """An owner of another domain keeps it, and so has no account."""
        if not self._daemon.is_shared:
            return self._own.name
        name, _, domain = owner.rpartition("@")
        return name if domain.lower() == self._daemon.config.string("UID_DOMAIN").lower() else owner

    async def account(self, local_name: str) -> Account:
        found_at, account = self._accounts.get(local_name, (0.0, None))
        if account is None or time.monotonic() - found_at > _FRESH_SECONDS:
            account = await asyncio.to_thread(self._prepare, local_name)
            self._accounts[local_name] = time.monotonic(), account
        return account

    async def name_of(self, uid: int) -> str | None:
        if uid == self._own.uid:
            return self._own.name
        found_at, name = self._names.get(uid, (0.0, None))
        if name is None or time.monotonic() - found_at > _FRESH_SECONDS:
            name = await asyncio.to_thread(name_of, uid)
            if name:
                self._names[uid] = time.monotonic(), name
        return name

    def folder(self, local_name: str) -> str:
        """It belongs to the account, so only the account's helper opens what is in it."""
        return f"{self._users}/{quote(local_name, safe='@')}"

    def job_folder(self, local_name: str, cluster: int, proc: int) -> str:
        return f"{self.folder(local_name)}/{cluster}.{proc}"

    def _prepare(self, local_name: str) -> Account:
        account = _look_up(local_name) if self._daemon.is_shared else self._own
        folder = self.folder(local_name)
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            if os.stat(folder).st_uid != account.uid:
                os.chown(folder, account.uid, account.gid)
        except OSError as error:
            raise Refusal(f"The access point cannot make {folder}: {error.strerror}.", "unavailable") from None
        return account


def _look_up(name: str) -> Account:
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise Refusal(f"{name} has no account on the access point.", "not_found") from None
    if entry.pw_uid == 0:
        raise Refusal(f"{name} is root, whose files a shared pool never opens.", "not_found")
    return account_of(name, entry)


def make_open_folder(path: str) -> None:
    """One that every user can pass through, whatever the umask."""
    os.makedirs(path, exist_ok=True)
    os.chmod(path, 0o755)
