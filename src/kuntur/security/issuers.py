"""Tokens from other issuers, such as SciTokens and those of the WLCG. The issuer publishes its keys over HTTPS."""

import http.client
import json
import ssl
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import jwt

from kuntur.security.tokens import BadToken

_ALGORITHMS = ["RS256", "RS384", "RS512", "ES256", "ES384", "ES512"]
_MOST_BYTES = 2**18
_FETCH_SECONDS = 5
_CLOCK_SKEW = 60
_FRESH_SECONDS = 600
_RETRY_SECONDS = 10
_STALE_SECONDS = 4 * 86400
_TO_WRITE = {"compute.create", "compute.modify", "compute.cancel"}


def issuer_of(token: str) -> str:
    """What a token that is signed with a public key's twin says, unchecked. Nothing for any other token."""
    try:
        if jwt.get_unverified_header(token).get("alg") not in _ALGORITHMS:
            return ""
        issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
    except (jwt.InvalidTokenError, UnicodeError):
        return ""
    return issuer if isinstance(issuer, str) else ""


def levels_in(scope: str) -> list[str]:
    scopes = set(scope.split())
    granted = {
        "READ": scopes & {"condor:/READ", "compute.read"},
        "WRITE": "condor:/WRITE" in scopes or scopes >= _TO_WRITE,
    }
    return [level for level, is_granted in granted.items() if is_granted]


@dataclass
class Issuer:
    url: str
    keys: jwt.PyJWKSet | None = None
    fetched_at: float = 0.0
    tried_at: float = 0.0
    trouble: str = ""

    def wants_keys(self, token: str) -> bool:
        """They are fetched when they grow old or a token names a new one, but no caller can have that done often."""
        is_due = time.time() - self.fetched_at > _FRESH_SECONDS or self._key_for(token) is None
        return is_due and time.time() - self.tried_at > _RETRY_SECONDS

    def fetch_keys(self, context: ssl.SSLContext) -> None:
        """It blocks. An issuer that is down leaves its last keys in force for some days."""
        try:
            location = _fetch(f"{self.url.rstrip('/')}/.well-known/openid-configuration", context)["jwks_uri"]
            self.keys, self.fetched_at = jwt.PyJWKSet.from_dict(_fetch(str(location), context)), time.time()
            self.trouble = ""
        except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError, jwt.PyJWTError) as error:
            self.trouble = f"The keys of {self.url} cannot be fetched: {error}."
        self.tried_at = time.time()

    def verify(self, token: str, audiences: list[str]) -> dict[str, Any]:
        key = self._key_for(token)
        if key is None:
            raise BadToken(self.trouble or f"The token is signed with no key that {self.url} publishes.")
        try:
            return jwt.decode(
                token,
                key,
                _ALGORITHMS,
                {"require": ["exp", "sub", "aud"]},
                audience=audiences,
                issuer=self.url,
                leeway=_CLOCK_SKEW,
            )
        except jwt.InvalidAudienceError:
            raise BadToken("The token's aud is not in this pool's SCITOKENS_SERVER_AUDIENCE.") from None
        except jwt.PyJWTError as error:
            raise BadToken(f"The token from {self.url} is not good: {error}.") from None

    def _key_for(self, token: str) -> jwt.PyJWK | None:
        if self.keys is None or time.time() - self.fetched_at > _STALE_SECONDS:
            return None
        wanted = jwt.get_unverified_header(token).get("kid")
        return next((key for key in self.keys.keys if key.key_id == wanted), None)


def _fetch(url: str, context: ssl.SSLContext) -> dict[str, Any]:
    parts = urlsplit(url)
    if parts.scheme != "https" or not parts.hostname:
        raise ValueError(f"{url[:200]} is not an https:// address")
    connection = http.client.HTTPSConnection(parts.hostname, parts.port, timeout=_FETCH_SECONDS, context=context)
    try:
        connection.request("GET", f"{parts.path}?{parts.query}".removesuffix("?"))
        response = connection.getresponse()
        if response.status != 200:
            raise ValueError(f"{url[:200]} answers with status {response.status}")
        document = json.loads(response.read(_MOST_BYTES))
    finally:
        connection.close()
    if not isinstance(document, dict):
        raise ValueError(f"{url[:200]} holds no JSON object")
    return document
