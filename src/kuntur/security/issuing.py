"""Issuing a token on the manager's machine, by its config."""

import re

from cryptography import x509

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.security.claims import MANAGER_NAME, peek
from kuntur.security.keys import load_keys
from kuntur.security.ledger import Ledger
from kuntur.security.policy import LEVELS
from kuntur.security.tokens import issue
from kuntur.security.wallet import Held

MAX_LIFETIME_SECONDS = 100 * 365 * 86400
_IDENTITY = re.compile(r"[^\s@/*,]{1,128}@[^\s@/*,]{1,253}")


def require_manager(config: Config) -> None:
    """Keys made anywhere else would sign tokens that no pool takes."""
    listed = {name.upper() for name in config.words("DAEMON_LIST")}
    if config.is_set("DAEMON_LIST") and not listed & {"COLLECTOR", "NEGOTIATOR", "MANAGER"}:
        raise KunturError("Tokens are issued on the manager's machine, and DAEMON_LIST here has no COLLECTOR.")


def issue_recorded(
    config: Config, identity: str, kind: str, seconds: int | None, levels: tuple[str, ...], host: str
) -> Held:
    """`host` is the name by which others dial the manager."""
    require_manager(config)
    identity = identity if "@" in identity else f"{identity}@{config.string('UID_DOMAIN')}"
    if not (_IDENTITY.fullmatch(identity) and identity.isprintable()):
        raise KunturError(f"{identity[:80]!r} is not an identity. Write one such as alice@example.org.")
    if unknown := [level for level in levels if level not in LEVELS]:
        raise KunturError(f"{unknown[0]} is not one of the permissions {', '.join(LEVELS)}.")
    if seconds is not None and not 0 < seconds <= MAX_LIFETIME_SECONDS:
        raise KunturError("A token's lifetime is from one second to 100 years.")
    if (longest := config.integer("SEC_ISSUED_TOKEN_EXPIRATION")) > 0:
        seconds = min(seconds or longest, longest)
    keys, issuer, manager = load_keys(config), config.string("TRUST_DOMAIN"), _certified_name(config, host)
    token = issue(keys, identity, kind, issuer=issuer, seconds=seconds, levels=levels, manager=manager)
    Ledger(config).record(claims := peek(token))
    return Held(token, claims)


def _certified_name(config: Config, host: str) -> str:
    """The name that the token's holder will ask of the manager: with a site's certificate, one that it has."""
    knob = "AUTH_SSL_SERVER_CERTFILE"
    if not config.get(knob):
        return MANAGER_NAME
    with open(config.path(knob), "rb") as file:
        try:
            extensions = x509.load_pem_x509_certificate(file.read()).extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except (ValueError, x509.ExtensionNotFound):
            problem = f"{config.path(knob)} is not a certificate with a subjectAltName."
            raise config.mistake(knob, problem, "Get one in PEM for the manager's host name.") from None
    hosts = [name.lower() for name in names.get_values_for_type(x509.DNSName)]
    if host.lower() in hosts or f"*.{host.lower().partition('.')[2]}" in hosts:
        return host
    for name in hosts:
        if "*" not in name:
            return name
    problem = f"The certificate has no host name that the manager, {host}, could go by."
    raise config.mistake(knob, problem, "Get one for that name, or set CONDOR_HOST to a name that it covers.")
