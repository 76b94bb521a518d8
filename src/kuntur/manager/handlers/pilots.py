"""Pilots' tokens. The store says until when and how often each admits, so a standby manager knows it too."""

import re
import time
from typing import Literal

import msgspec

from kuntur.manager.authority import KnownCaller
from kuntur.manager.manager import Manager, handles
from kuntur.pool.records import Records
from kuntur.protocol import pilots
from kuntur.protocol.message import Caller, Done, Refusal
from kuntur.security.claims import peek
from kuntur.security.issuing import MAX_LIFETIME_SECONDS
from kuntur.security.tokens import issue

_LAST_REPORTS_SECONDS = 300
"""A worker token outlasts the stay by this much."""
_REMEMBERED_NONCES = 64
_USER = re.compile(r"[\w.+-]{1,128}(@[\w.-]{1,253})?")


class _Grant(msgspec.Struct):
    format: Literal[1]
    users: list[str]
    issued_at: int
    admits_until: int
    stay: int
    uses_left: int
    nonces: list[str] = []

    @property
    def matters_until(self) -> int:
        return self.admits_until + self.stay + _LAST_REPORTS_SECONDS


@handles(pilots.IssuePilotToken)
async def issue_pilot_token(manager: Manager, caller: Caller, request: pilots.IssuePilotToken) -> pilots.PilotToken:
    if not (0 < request.seconds <= MAX_LIFETIME_SECONDS and 0 < request.stay <= MAX_LIFETIME_SECONDS):
        raise Refusal("A token's lifetime, and a pilot's stay, are from one second to 100 years.")
    if request.uses < 1:
        raise Refusal("A pilot token needs at least one use.")
    for user in request.users:
        if user != pilots.EVERYONE and not _USER.fullmatch(user):
            raise Refusal(f"{user[:80]!r} is not a user. Write alice, alice@example.org, or * for everyone.")
    domain = manager.daemon.config.string("UID_DOMAIN")
    users = [user if user == pilots.EVERYONE or "@" in user else f"{user}@{domain}" for user in request.users]
    users = users or [caller.user]
    _forget_old(manager)
    token = _sign(manager, f"condor@{domain}", pilots.PILOT, _allowed(manager, request.seconds))
    claims = peek(token)
    assert claims.expires_at
    _store(manager, claims.id, _Grant(1, users, claims.issued_at, claims.expires_at, request.stay, request.uses))
    return pilots.PilotToken(token, users)


@handles(pilots.ExtendPilotTokens)
async def extend(manager: Manager, caller: Caller, request: pilots.ExtendPilotTokens) -> pilots.LapsedPilotTokens:
    lapsed, now = [], int(time.time())
    for id in request.ids:
        grant = _grant(manager, id)
        if grant and grant.nonces:
            continue
        if grant is None or grant.admits_until <= now:
            lapsed.append(id)
        elif grant.admits_until < now + request.seconds / 2:
            age = _allowed(manager, now + min(request.seconds, MAX_LIFETIME_SECONDS) - grant.issued_at)
            grant.admits_until = grant.issued_at + age
            _store(manager, id, grant)
    return pilots.LapsedPilotTokens(lapsed)


@handles(pilots.WithdrawPilotTokens)
async def withdraw(manager: Manager, caller: Caller, request: pilots.WithdrawPilotTokens) -> Done:
    grants = {id: _grant(manager, id) for id in request.ids}
    if used := [id for id, grant in grants.items() if grant and grant.nonces]:
        manager.authority.revoke(used)
    for id, grant in grants.items():
        if grant and not grant.nonces:
            del _grants(manager)[id]
    return Done([f"No pilot token has the id {id[:40]}." for id, grant in grants.items() if grant is None])


@handles(pilots.ListPilotTokens)
async def list_tokens(manager: Manager, caller: Caller, request: pilots.ListPilotTokens) -> pilots.KnownPilotTokens:
    _forget_old(manager)
    tokens, revoked = [], manager.pool.records("revoked_tokens")
    for id, grant in msgspec.convert(dict(_grants(manager)), dict[str, _Grant]).items():
        token = pilots.KnownPilotToken(id, "valid", grant.issued_at, grant.admits_until, grant.users)
        if id in revoked:
            token.state = "revoked"
        elif not grant.uses_left:
            token.state = "used"
        elif grant.admits_until <= time.time():
            token.state = "expired"
        tokens.append(token)
    return pilots.KnownPilotTokens(sorted(tokens, key=lambda token: token.issued_at))


@handles(pilots.JoinAsPilot)
async def join(manager: Manager, caller: Caller, request: pilots.JoinAsPilot) -> pilots.PilotAdmitted:
    claims = caller.party.claims if isinstance(caller, KnownCaller) else None
    if claims is None or claims.kind != pilots.PILOT:
        raise Refusal(f"{caller.user} is refused: a pilot joins with a token from 'kuntur token pilot'.", "denied")
    grant, nonce = _grant(manager, claims.id), request.nonce[:64]
    if grant is None:
        raise Refusal(f"The pilot is refused: its token {claims.id} has expired, or was withdrawn.", "denied")
    if lapse := manager.authority.policy.lapse(msgspec.structs.replace(claims, expires_at=grant.admits_until)):
        raise Refusal(f"The pilot is refused: {lapse}.", "denied")
    if nonce not in grant.nonces:
        if not grant.uses_left:
            problem = f"The pilot is refused: its token {claims.id} has been used."
            raise Refusal(f"{problem} For several pilots, issue one with 'kuntur token pilot --uses N'.", "denied")
        grant.uses_left, grant.nonces = grant.uses_left - 1, [*grant.nonces, nonce][-_REMEMBERED_NONCES:]
        _store(manager, claims.id, grant)
    stay = max(min(request.seconds or grant.stay, grant.stay), 1)
    seconds = _allowed(manager, stay + _LAST_REPORTS_SECONDS)
    # It has the same id, so that one revocation covers both.
    token = _sign(manager, claims.identity, "worker", seconds, claims.id, " ".join(grant.users))
    return pilots.PilotAdmitted(token, min(stay, seconds), grant.users)


def _sign(manager: Manager, identity: str, kind: str, seconds: int, id: str = "", serves: str = "") -> str:
    issuer = manager.daemon.config.string("TRUST_DOMAIN")
    return issue(manager.authority.keys, identity, kind, issuer=issuer, seconds=seconds, id=id, serves=serves)


def _allowed(manager: Manager, seconds: int) -> int:
    limits = map(manager.daemon.config.integer, ("SEC_ISSUED_TOKEN_EXPIRATION", "SEC_TOKEN_MAX_AGE"))
    return min([seconds, *(limit for limit in limits if limit > 0)])


def _grants(manager: Manager) -> Records:
    return manager.pool.records("pilot_tokens")


def _grant(manager: Manager, id: str) -> _Grant | None:
    return msgspec.convert(_grants(manager).get(id), _Grant | None)


def _store(manager: Manager, id: str, grant: _Grant) -> None:
    _grants(manager)[id] = msgspec.to_builtins(grant)


def _forget_old(manager: Manager) -> None:
    now = time.time()
    for id, grant in msgspec.convert(dict(_grants(manager)), dict[str, _Grant]).items():
        if grant.matters_until < now:
            del _grants(manager)[id]
            manager.pool.records("revoked_tokens").pop(id, None)
