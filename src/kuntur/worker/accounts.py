"""Which account a job runs as: its owner's, or a slot user that no other owner has at the same time."""

import grp
import os
import pwd
import time
from collections.abc import Iterator

from kuntur.classad import ClassAd
from kuntur.slots import reasons
from kuntur.slots.claim import Claim
from kuntur.slots.run import CannotRun
from kuntur.transfer.account import Account, account_of
from kuntur.worker.settings import Settings

_FRESH_SECONDS = 60.0


class Accounts:
    def __init__(self) -> None:
        self._known: dict[str, tuple[float, Account, str]] = {}
        self._lent: dict[int, tuple[str, int]] = {}
        """For each uid in use: whose jobs have it, and how many."""

    def choose(self, job: ClassAd, claim: Claim | None, settings: Settings, place: str) -> tuple[Account, str]:
        """The account and its home, which is empty for a slot user. Raises CannotRun."""
        if not settings.is_shared:
            return self._own()
        user = owner_of(job)
        name, _, domain = user.rpartition("@")
        is_local = domain.lower() == settings.uid_domain and settings.runs_as_owner and job.boolean("RunAsOwner", True)
        if claim and not is_local:
            return self._slot_user(user, claim, settings, place), ""
        found = self._look_up(name)
        if found is None or found[0].uid == 0:
            problem = "Jobs never run as root." if found else f"It is in the UID_DOMAIN {domain}, so it needs one."
            reason = f"Error from {place}: The machine has no account for the jobs of {name!r}. {problem}"
            raise CannotRun(reason, reasons.NO_ACCOUNT)
        if self._lent.get(found[0].uid, (user,))[0].lower().rpartition("@")[2] != domain.lower():
            raise CannotRun(f"The account {name} is in use as a slot user on {place}.")
        return found

    def lend(self, account: Account, job: ClassAd) -> None:
        self._lent[account.uid] = owner_of(job), self._lent.get(account.uid, ("", 0))[1] + 1

    def take_back(self, account: Account) -> None:
        user, count = self._lent.pop(account.uid)
        if count > 1:
            self._lent[account.uid] = user, count - 1

    def _slot_user(self, user: str, claim: Claim, settings: Settings, place: str) -> Account:
        for account in self._slot_users(claim, settings):
            if account.uid != 0 and self._lent.get(account.uid, (user,))[0] == user:
                return account
        raise CannotRun(f"{place} has no slot user to spare. Its SLOT_UID_RANGE is too small.")

    def _slot_users(self, claim: Claim, settings: Settings) -> Iterator[Account]:
        knobs = (f"SLOT{claim.slot}_{claim.number}_USER", f"SLOT{claim.slot}_USER", "NOBODY_SLOT_USER")
        for name in filter(None, map(settings.config.get, knobs)):
            if found := self._look_up(name):
                yield found[0]
        for uid in settings.slot_uids:
            if uid in self._lent or not _is_assigned(uid):
                yield Account(uid, uid, (uid,), str(uid))

    def _own(self) -> tuple[Account, str]:
        if "" not in self._known:
            uid = os.getuid()
            try:
                name, home = (entry := pwd.getpwuid(uid)).pw_name, entry.pw_dir
            except KeyError:
                name, home = str(uid), os.environ.get("HOME", "")
            self._known[""] = 0.0, Account(uid, os.getgid(), tuple(os.getgroups()), name), home
        return self._known[""][1:]

    def _look_up(self, name: str) -> tuple[Account, str] | None:
        """A directory service may be slow, so an answer is kept for a while."""
        now = time.monotonic()
        if name not in self._known or self._known[name][0] < now:
            try:
                entry = pwd.getpwnam(name)
            except (KeyError, ValueError):
                return None
            self._known[name] = now + _FRESH_SECONDS, account_of(name, entry), entry.pw_dir
        return self._known[name][1:]


def owner_of(job: ClassAd) -> str:
    """name@domain"""
    return job.string("User")


def _is_assigned(number: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        try:
            look_up(number)
        except KeyError:
            continue
        return True
    return False
