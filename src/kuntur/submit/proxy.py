"""What a grid proxy says of its holder. Nothing here checks a signature."""

from __future__ import annotations

from collections.abc import Iterator

from cryptography import x509
from cryptography.x509.oid import NameOID

from kuntur.classad.wire import WireAd

_LARGEST_FILE = 2**20
_PROXY_INFO = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14")
_VOMS = x509.ObjectIdentifier("1.3.6.1.4.1.8005.100.100.5")
_FQANS = bytes.fromhex("060a2b06010401be45646404")  # The DER form of 1.3.6.1.4.1.8005.100.100.4.
_CONSTRUCTED, _OCTETS, _URI = 0x20, 0x04, 0x86
_LABELS = {NameOID.EMAIL_ADDRESS: "emailAddress", NameOID.SERIAL_NUMBER: "serialNumber"}


def proxy_attributes(path: str) -> WireAd:
    """The job attributes for the proxy in `path`. Raises OSError, or ValueError if it holds no certificate."""
    with open(path, "rb") as file:
        chain = x509.load_pem_x509_certificates(file.read(_LARGEST_FILE))
    holder = next((certificate.subject for certificate in chain if not _is_proxy(certificate)), chain[-1].issuer)
    subject = "".join(f"/{_LABELS.get(part.oid, part.rfc4514_attribute_name)}={part.value!s}" for part in holder)
    attributes: WireAd = {
        "x509UserProxyExpiration": int(min(certificate.not_valid_after_utc for certificate in chain).timestamp()),
        "x509UserProxySubject": subject,
    }
    for address in holder.get_attributes_for_oid(NameOID.EMAIL_ADDRESS)[:1]:
        attributes["x509UserProxyEmail"] = str(address.value)
    organisation, roles = _membership(chain)
    if roles:
        attributes["x509UserProxyVOName"] = organisation
        attributes["x509UserProxyFirstFQAN"] = roles[0]
        escaped = (part.replace("&", "&amp;").replace(",", "&comma;") for part in (subject, *roles))
        attributes["x509UserProxyFQAN"] = ",".join(escaped)
    return attributes


def _is_proxy(certificate: x509.Certificate) -> bool:
    """RFC 3820 proxies have an extension; older ones only add a common name to their issuer's."""
    if any(extension.oid == _PROXY_INFO for extension in certificate.extensions):
        return True
    parts = list(certificate.subject)
    return bool(parts) and parts[-1].value in ("proxy", "limited proxy") and parts[:-1] == list(certificate.issuer)


def _membership(chain: list[x509.Certificate]) -> tuple[str, list[str]]:
    """The organisation and the roles (FQANs) in the first VOMS attribute certificate."""
    for certificate in chain:
        for extension in certificate.extensions:
            if extension.oid == _VOMS:
                _, found, rest = extension.value.public_bytes().partition(_FQANS)
                if found:
                    leaves = [(tag, body.decode()) for tag, body in _leaves(_element(rest, 0)[1])]
                    authority = next((text for tag, text in leaves if tag == _URI), "")
                    return authority.partition("://")[0], [text for tag, text in leaves if tag == _OCTETS]
    return "", []


def _element(der: bytes, at: int) -> tuple[int, bytes, int]:
    """The tag and body of the DER element at `at`, and where the next one starts."""
    tag, length = der[at : at + 2]
    at += 2
    if length & 0x80:
        digits = length & 0x7F
        length, at = int.from_bytes(der[at : at + digits]), at + digits
    return tag, der[at : at + length], at + length


def _leaves(der: bytes, depth: int = 0) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(der):
        tag, body, at = _element(der, at)
        if tag & _CONSTRUCTED and depth < 8:
            yield from _leaves(body, depth + 1)
        else:
            yield tag, body
