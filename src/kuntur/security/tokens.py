"""Issuing and verifying tokens: JSON Web Tokens, signed with a key that only the manager's machine has."""

import base64
import hashlib
import secrets
import ssl
import time

import jwt
import msgspec

from kuntur.errors import KunturError
from kuntur.security.claims import MANAGER_NAME, Claims
from kuntur.security.keys import PoolKeys

_ALGORITHM = "HS256"


class BadToken(KunturError):
    """A token is not this pool's, or no longer counts."""


def fingerprint(keys: PoolKeys) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(keys.authority)).hexdigest()


def issue(
    keys: PoolKeys,
    identity: str,
    kind: str,
    *,
    issuer: str = "kuntur",
    seconds: int | None = None,
    levels: tuple[str, ...] = (),
    manager: str = MANAGER_NAME,
    id: str = "",
    serves: str = "",
) -> str:
    now = int(time.time())
    claims = Claims(
        identity=identity,
        id=id or secrets.token_hex(8),
        issuer=issuer,
        issued_at=now,
        authority=base64.b64encode(ssl.PEM_cert_to_DER_cert(keys.authority)).decode(),
        fingerprint=fingerprint(keys),
        expires_at=None if seconds is None else now + seconds,
        kind=kind,
        scope=" ".join(f"condor:/{level}" for level in levels),
        serves=serves,
        manager=manager,
    )
    return jwt.encode(msgspec.to_builtins(claims), keys.token_key, _ALGORITHM)


def verify(keys: PoolKeys, token: str) -> Claims:
    """The claims of a token that this pool signed. Expiry and revocation are the policy's to judge, at each use."""
    try:
        fields = jwt.decode(token, keys.token_key, [_ALGORITHM], options={"verify_exp": False, "verify_iat": False})
        return msgspec.convert(fields, Claims)
    except (jwt.InvalidTokenError, msgspec.ValidationError, UnicodeError):
        raise BadToken("The token was not signed by this pool. Get one with 'kuntur token' on its manager.") from None
