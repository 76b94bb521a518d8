"""Issue, list and revoke tokens."""

import re
import sys
import time

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.client.masters import to_manager
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.protocol.addresses import manager_addresses, show_address
from kuntur.protocol.admin import RevokeTokens
from kuntur.protocol.message import Refusal
from kuntur.security.claims import Claims
from kuntur.security.files import write_whole
from kuntur.security.issuing import issue_recorded, require_manager
from kuntur.security.ledger import Entry, Ledger

COMMAND = Command(
    "kuntur token",
    "Issue a token for a worker, an access point, flocking, a user or an administrator. Or list or revoke tokens.",
    "worker | access | flock | user NAME | administrator NAME [OPTIONS]",
    [
        Option("lifetime", "How long it lasts: 90s, 12h, 30d, 2y. By default 1y for a machine, else 30d", "TIME"),
        Option("identity", "A machine's identity, for the ALLOW rules. By default condor@UID_DOMAIN", "NAME@DOMAIN"),
        Option("domain", "The UID_DOMAIN that an access point or a pool vouches for. By default this one", "DOMAIN"),
        Option("o|utput", "Write it to a file that only you can read, and not to standard output", "FILE"),
        Option("list", "Show the tokens that were issued here"),
        Option("revoke", "Revoke the token with this id, or all that this identity has been issued", "ID"),
    ],
    "kuntur token worker --lifetime 2y --output worker.token",
)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_LIFETIMES = {"worker": "1y", "access": "1y", "flock": "1y", "user": "30d", "administrator": "30d"}


def _token(arguments: Arguments) -> int:
    config = load_config()
    require_manager(config)
    if "list" in arguments:
        _list(Ledger(config).entries())
    elif (which := arguments.value("revoke")) is not None:
        _revoke(config, which)
    else:
        _issue(config, arguments)
    return 0


def _issue(config: Config, arguments: Arguments) -> None:
    kind, *names = arguments.words or [""]
    is_machine = kind in ("worker", "access", "flock")
    identity = arguments.value("identity") or next(iter(names), "condor" * is_machine)
    if kind not in _LIFETIMES or len(names) > 1 or not identity:
        raise UsageError("Say what the token is for: worker, access, flock, user NAME or administrator NAME.")
    if domain := arguments.value("domain"):
        identity = f"{identity.partition('@')[0]}@{domain}"
    manager = manager_addresses(config)[0]
    seconds = _seconds(arguments.value("lifetime") or _LIFETIMES[kind])
    token, claims = issue_recorded(config, identity, kind, seconds, (), manager[0])
    if path := arguments.value("output"):
        write_whole(path, token + "\n", 0o600)
    else:
        print(token)
    _advise(claims, show_address(manager) if manager[1] else "", path or "FILE")


def _advise(claims: Claims, manager: str, file: str) -> None:
    if not manager:
        use = "Only this machine can reach this pool. 'kuntur init' opens it to others."
    elif claims.kind in ("worker", "access"):
        use = f"Copy it to the new machine, and run there: kuntur join {manager} --token-file {file}"
    elif claims.kind == "flock":
        use = f"Save it in tokens.d on the other pool's access point, and set there: FLOCK_TO = {manager}"
    else:
        use = f"Its holder saves it in ~/.condor/tokens.d, and gives commands the option: -pool {manager}"
    until = _when(claims.expires_at)
    print(f"Issued the {claims.kind} token {claims.id} to {claims.identity}, until {until}.\n{use}", file=sys.stderr)


def _seconds(text: str) -> int:
    found = re.fullmatch(r"(\d{1,12}) ?([smhdwy]?)", text.strip().lower(), re.ASCII)
    if not found:
        raise UsageError(f"{text!r} is not a lifetime. Write a number and one of s, m, h, d, w and y, as in 30d.")
    return int(found[1]) * _UNITS[found[2]]


def _list(entries: list[Entry]) -> None:
    print(f"{'ID':<17}{'KIND':<14}{'STATE':<8}{'ISSUED':<18}{'EXPIRES':<18}IDENTITY")
    for entry in entries:
        has_expired = entry.expires_at is not None and entry.expires_at <= time.time()
        state = "revoked" if entry.revoked_at else "expired" if has_expired else "valid"
        times = f"{_when(entry.issued_at):<18}{_when(entry.expires_at):<18}"
        print(f"{entry.id:<17}{entry.kind or '-':<14}{state:<8}{times}{entry.identity}")


def _revoke(config: Config, which: str) -> None:
    entries = Ledger(config).revoke(which)
    if not entries and re.fullmatch("[0-9a-f]{16}", which) and len(manager_addresses(config)) > 1:
        to_manager(config).call(RevokeTokens([which]))
        print(f"The pool now refuses the id {which}. It was not issued here: check it on the other manager.")
        return
    if not entries:
        raise KunturError(f"No token has the id or the identity {which!r}. 'kuntur token --list' shows them all.")
    try:
        to_manager(config).call(RevokeTokens([entry.id for entry in entries]))
    except Refusal as refusal:
        raise KunturError(
            f"The revocation is recorded, but holds only from the manager's next start or reconfig. {refusal}"
        ) from None
    for entry in entries:
        print(f"Revoked the token {entry.id} of {entry.identity}.")


def _when(moment: int | None) -> str:
    return time.strftime("%F %H:%M", time.localtime(moment)) if moment else "never"


def main() -> int:
    return COMMAND.run(_token)
