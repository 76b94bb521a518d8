"""Issue, list and revoke tokens."""

import os
import re
import sys
import time

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.client.masters import to_manager
from kuntur.client.personal import pool_address, running_master
from kuntur.config import Config, load_config
from kuntur.config.durations import seconds_of
from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.protocol.addresses import manager_addresses, show_address
from kuntur.protocol.admin import RevokeTokens
from kuntur.protocol.message import Refusal
from kuntur.protocol.pilots import PILOT, IssuePilotToken, ListPilotTokens, WithdrawPilotTokens
from kuntur.security.claims import Claims, peek
from kuntur.security.issuing import issue_recorded, require_manager
from kuntur.security.ledger import Entry, Ledger

COMMAND = Command(
    "kuntur token",
    "Issue a token for a worker, a pilot, an access point, flocking, a user or an administrator; or list or revoke.",
    "worker | pilot [USER...] | access | flock | user NAME | administrator NAME [OPTIONS]",
    [
        Option("lifetime", "Its life, as 90s or 12h. By default 1y for a machine, 1d for a pilot, else 30d", "TIME"),
        Option("uses", "How many pilots may join with it. By default 1", "N"),
        Option("stay", "How long each of them may then remain. By default 7d", "TIME"),
        Option("identity", "A machine's identity, for the ALLOW rules. By default condor@UID_DOMAIN", "NAME@DOMAIN"),
        Option("domain", "The UID_DOMAIN that an access point or a pool vouches for. By default this one", "DOMAIN"),
        Option("o|utput", "Write it to a file that only you can read, and not to standard output", "FILE"),
        Option("list", "Show the tokens that were issued here"),
        Option("revoke", "Revoke the token with this id, or all that this identity has been issued", "ID"),
    ],
    "kuntur token worker --lifetime 2y --output worker.token",
)
_ROW = "{:<17}{:<14}{:<8}{:<18}{:<18}{}"
_LIFETIMES = {"worker": "1y", "access": "1y", "flock": "1y", "user": "30d", "administrator": "30d"}


def _token(arguments: Arguments) -> int:
    config = load_config()
    if arguments.words[:1] == [PILOT]:
        _issue_for_pilots(config, arguments)
        return 0
    if "uses" in arguments or "stay" in arguments:
        raise UsageError("--uses and --stay are for 'kuntur token pilot'.")
    require_manager(config)
    if "list" in arguments:
        _list(Ledger(config).entries())
        _list_for_pilots(config)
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
        raise UsageError("Say what the token is for: worker, pilot, access, flock, user NAME or administrator NAME.")
    if domain := arguments.value("domain"):
        identity = f"{identity.partition('@')[0]}@{domain}"
    manager = manager_addresses(config)[0]
    seconds = seconds_of(arguments.value("lifetime") or _LIFETIMES[kind], "a lifetime")
    token, claims = issue_recorded(config, identity, kind, seconds, (), manager[0])
    _advise(claims, show_address(manager) if manager[1] else "", _hand_over(token, arguments))


def _issue_for_pilots(config: Config, arguments: Arguments) -> None:
    """The running manager issues it, as that counts its uses."""
    if unfit := arguments.every("identity", "domain", "list", "revoke"):
        raise UsageError(f"--{unfit[0].name} does not go with 'kuntur token pilot'.")
    users, uses = arguments.words[1:], arguments.integer("uses")
    if os.geteuid() == 0 and not (users or config.is_personal):
        raise UsageError("Say whose jobs the pilot takes: kuntur token pilot alice bob, or '*' for everyone's.")
    seconds = seconds_of(arguments.value("lifetime") or "1d", "a lifetime")
    request = IssuePilotToken(users, seconds, seconds_of(arguments.value("stay") or "7d"), 1 if uses is None else uses)
    issued = to_manager(config).call(request)
    claims, file = peek(issued.token), _hand_over(issued.token, arguments)
    print(
        f"Issued the pilot token {claims.id}, for the jobs of {', '.join(issued.users)}. It admits {request.uses} "
        f"pilot(s), until {_when(claims.expires_at)}.\n"
        f"Run there: kuntur worker {pool_address(config)} --token-file {file}",
        file=sys.stderr,
    )


def _hand_over(token: str, arguments: Arguments) -> str:
    """Returns what to call its file."""
    if path := arguments.value("output"):
        write_whole(path, token + "\n", 0o600)
    else:
        print(token)
    return path or "FILE"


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


def _list(entries: list[Entry]) -> None:
    print(_ROW.format("ID", "KIND", "STATE", "ISSUED", "EXPIRES", "IDENTITY"))
    for entry in entries:
        has_expired = entry.expires_at is not None and entry.expires_at <= time.time()
        state = "revoked" if entry.revoked_at else "expired" if has_expired else "valid"
        times = _when(entry.issued_at), _when(entry.expires_at)
        print(_ROW.format(entry.id, entry.kind or "-", state, *times, entry.identity))


def _list_for_pilots(config: Config) -> None:
    """These are in the store, which only a running manager reads."""
    try:
        tokens = to_manager(config).call(ListPilotTokens()).tokens if running_master(config) else []
    except Refusal as refusal:
        print(f"Pilots' tokens are not shown. {refusal}", file=sys.stderr)
        return
    for token in tokens:
        times = _when(token.issued_at), _when(token.expires_at)
        print(_ROW.format(token.id, PILOT, token.state, *times, f"for {', '.join(token.users)}"))


def _revoke(config: Config, which: str) -> None:
    entries = Ledger(config).revoke(which)
    is_unknown_id = not entries and re.fullmatch("[0-9a-f]{16}", which)
    if is_unknown_id and running_master(config) and not to_manager(config).call(WithdrawPilotTokens([which])).warnings:
        print(f"Revoked the pilot token {which}.")
        return
    if is_unknown_id and len(manager_addresses(config)) > 1:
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
