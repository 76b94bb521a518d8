"""From a token or a certificate to the party that it stands for here, with the record of who that really is."""

import asyncio
import ssl
from functools import cached_property
from typing import Any

import msgspec

from kuntur.config import Config
from kuntur.errors import Finding, InputError
from kuntur.security import tls
from kuntur.security.claims import Claims
from kuntur.security.issuers import Issuer, issuer_of, levels_in
from kuntur.security.mapfile import IDTOKENS, SCITOKENS, SSL, MapFile, Unmapped
from kuntur.security.rules import Party, Place
from kuntur.security.tokens import BadToken

_SHORT_NAMES = {
    "countryName": "C",
    "stateOrProvinceName": "ST",
    "localityName": "L",
    "organizationName": "O",
    "organizationalUnitName": "OU",
    "commonName": "CN",
    "domainComponent": "DC",
    "userId": "UID",
}


class Outsiders:
    """Making one raises InputError if the config or the map file is broken."""

    def __init__(self, config: Config) -> None:
        self.map = MapFile(config)
        self._config = config
        self._audiences = config.words("SCITOKENS_SERVER_AUDIENCE")
        self._issuers = {url: Issuer(url) for url in config.words("SCITOKENS_TRUSTED_ISSUERS")}
        self._fetches: dict[str, asyncio.Future[None]] = {}
        if any(not url.startswith("https://") for url in self._issuers):
            raise config.mistake(
                "SCITOKENS_TRUSTED_ISSUERS", "An issuer is an https:// address.", "Copy a token's iss."
            )
        if self._issuers and not self._audiences:
            problem = "With no SCITOKENS_SERVER_AUDIENCE, a token that was meant for another site would do here."
            raise config.mistake("SCITOKENS_TRUSTED_ISSUERS", problem, "Set it to this machine's host:port.")

    def of_own_token(self, claims: Claims, place: Place) -> Party:
        """One that this pool signed. A user's may be mapped; a daemon's or an administrator's never is."""
        proof = _token_proof(claims.identity, claims.issuer, claims.id, claims.scope)
        if claims.kind in ("user", "") and (identity := self.map.identity(IDTOKENS, claims.identity)):
            claims = msgspec.structs.replace(claims, kind="user")
            return Party(identity, place, claims, proof=proof)
        return Party(claims.identity, place, claims, proof=proof)

    async def of_foreign_token(self, token: str, place: Place) -> Party:
        """Only an issuer that the config names is ever dialled."""
        url = issuer_of(token)
        if url not in self._issuers:
            raise BadToken(f"The token's issuer, {url!r:.200}, is not in SCITOKENS_TRUSTED_ISSUERS.")
        issuer = self._issuers[url]
        if issuer.wants_keys(token):
            if url not in self._fetches or self._fetches[url].done():
                self._fetches[url] = asyncio.ensure_future(asyncio.to_thread(self._fetch_keys, issuer))
            await asyncio.shield(self._fetches[url])
        fields = issuer.verify(token, self._audiences)
        subject, id, scope = (str(fields.get(name, "")) for name in ("sub", "jti", "scope"))
        if not (levels := levels_in(scope)):
            raise BadToken("The token's scope has none of condor:/READ, condor:/WRITE and compute.read.")
        identity = self._mapped(SCITOKENS, f"{url},{subject}")
        claims = Claims(subject, id, url, int(fields.get("iat", 0)), "", "", kind="user")
        claims = msgspec.structs.replace(claims, expires_at=int(fields["exp"]), scope=" ".join(levels))
        groups = fields.get("wlcg.groups")
        return Party(identity, place, claims, proof=_token_proof(subject, url, id, scope, groups))

    def of_certificate(self, certificate: dict[str, Any], place: Place) -> Party:
        """One that TLS has verified, as `getpeercert` gives it."""
        subject = _one_line(certificate["subject"])
        issued_at, expires_at = (int(ssl.cert_time_to_seconds(certificate[end])) for end in ("notBefore", "notAfter"))
        issuer = _one_line(certificate["issuer"])
        claims = Claims(subject, certificate["serialNumber"], issuer, issued_at, "", "", expires_at, "user")
        return Party(self._mapped(SSL, subject), place, claims, proof=(("x509UserProxySubject", subject),))

    def _mapped(self, method: str, subject: str) -> str:
        if identity := self.map.identity(method, subject):
            return identity
        raise Unmapped(f"No {method} line of CERTIFICATE_MAPFILE gives {subject!r:.300} an account.")

    def _fetch_keys(self, issuer: Issuer) -> None:
        issuer.fetch_keys(self._context)

    @cached_property
    def _context(self) -> ssl.SSLContext:
        context = tls.site_context(self._config)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        return context


def entry_findings(config: Config) -> list[Finding]:
    try:
        return Outsiders(config).map.doubts
    except InputError as error:
        return [error.finding]


def _token_proof(subject: str, issuer: str, id: str, scope: str, groups: object = None) -> tuple[tuple[str, str], ...]:
    told = {
        "AuthTokenSubject": subject,
        "AuthTokenIssuer": issuer,
        "AuthTokenId": id,
        "AuthTokenScopes": ",".join(scope.split()),
        "AuthTokenGroups": ",".join(map(str, groups)) if isinstance(groups, list) else "",
    }
    return tuple((name, text.replace("\0", "")) for name, text in told.items() if text)


def _one_line(name: tuple[tuple[tuple[str, str], ...], ...]) -> str:
    """As OpenSSL writes it: /O=Example/CN=Ada. A slash in a value is marked, or it could pass for further parts."""
    parts = ("+".join(f"{_SHORT_NAMES.get(key, key)}={_escaped(value)}" for key, value in part) for part in name)
    return "".join(f"/{part}" for part in parts)


def _escaped(value: str) -> str:
    return "".join(
        f"\\{letter}" if letter in "/+\\" else letter if letter.isprintable() else f"\\x{ord(letter):02X}"
        for letter in value
    )
