"""What a token says. Its holder reads it without checking the signature, and so without a cryptography library."""

import base64
import re
import time

import msgspec

from kuntur.errors import KunturError

MANAGER_NAME = "manager.kuntur.invalid"
"""The name in the certificate that the pool's authority gives its manager, however that is dialled."""
ACCESS_NAME = "access.kuntur.invalid"

OWN = "own"
"""The kind of the token that the master gives to the daemons and the owner of the manager's machine."""

_FORM = r"[\w-]+\.[\w-]+\.[\w-]{43}"
_NAMES = {"identity": "sub", "id": "jti", "issuer": "iss", "issued_at": "iat", "expires_at": "exp"}


class Claims(msgspec.Struct, frozen=True, omit_defaults=True, rename=_NAMES):
    identity: str
    """name@domain. An access point vouches for the users of this domain."""
    id: str
    issuer: str
    issued_at: int
    authority: str
    """The certificate authority's certificate: DER, in base64."""
    fingerprint: str
    """The SHA-256 of that certificate."""
    expires_at: int | None = None
    kind: str = ""
    """worker, access, user, administrator or own. A token with no kind has what the ALLOW rules grant its identity."""
    scope: str = ""
    """Empty, or the only permissions that it carries, as in `condor:/READ condor:/WRITE`."""
    serves: str = ""
    """Only in the worker token of a pilot: whose jobs it may be given, each name@domain or *."""
    manager: str = MANAGER_NAME
    """The name that the manager's certificate must bear. Any other than the default is in a site's own certificate."""

    @property
    def domain(self) -> str:
        return self.identity.rpartition("@")[2]

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()


def peek(token: str) -> Claims:
    try:
        _, body, _ = token.split(".")
        if not re.fullmatch(_FORM, token, re.ASCII):
            raise ValueError(token)
        fields = msgspec.json.decode(base64.urlsafe_b64decode(body + "=="), type=dict)
        if "authority" not in fields:
            raise KunturError("This token was not issued by Kuntur, and names no certificate authority.")
        return msgspec.convert(fields, Claims)
    except (ValueError, msgspec.DecodeError):
        raise KunturError("This is not a whole token.") from None
