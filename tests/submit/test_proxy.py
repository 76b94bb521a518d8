from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOLDER = "CN=Ada Lovelace,OU=People,DC=example,DC=org"
ROLES = [b"/atlas/Role=production/Capability=NULL", b"/atlas/" + b"long" * 40]


def der(tag, *parts):
    body = b"".join(parts)
    return bytes([tag, len(body)] if len(body) < 128 else [tag, 0x82, *len(body).to_bytes(2)]) + body


def voms_extension():
    """The attribute certificate of GFD.182, with only the fields that lead to its FQANs."""
    authority = der(0xA0, der(0x86, b"atlas://voms.example.org:15001"))
    roles = der(0x30, *(der(0x04, role) for role in ROLES))
    attribute = der(0x30, der(0x06, bytes.fromhex("2b06010401be45646404")), der(0x31, der(0x30, authority, roles)))
    signature = der(0x03, bytes(9))
    value = der(0x30, der(0x30, der(0x30, der(0x30, der(0x02, b"\1"), der(0x30, attribute)), signature)))
    return x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.8005.100.100.5"), value)


def write_proxy(path, hours, extensions=()):
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)

    def certificate(subject, issuer, hours, extensions):
        names = map(x509.Name.from_rfc4514_string, (issuer, subject))
        builder = x509.CertificateBuilder(*names, key.public_key(), 1, now - timedelta(9), now + timedelta(hours=hours))
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    policy = der(0x30, der(0x30, der(0x06, bytes.fromhex("2b06010505071501"))))
    is_proxy = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.5.5.7.1.14"), policy)
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    proxy = certificate(f"CN=12345,{HOLDER}", HOLDER, hours, [is_proxy, *extensions])
    path.write_bytes(proxy + secret + certificate(HOLDER, "CN=Authority", 1000, []))


def test_a_proxy_gives_its_holder_and_first_role(desk):
    write_proxy(desk.folder / "proxy", 12, [voms_extension()])
    job = desk.job("x509userproxy = proxy")
    assert job["x509userproxy"] == str(desk.folder / "proxy")
    assert job["x509UserProxySubject"] == "/DC=org/DC=example/OU=People/CN=Ada Lovelace"
    assert (job["x509UserProxyVOName"], job["x509UserProxyFirstFQAN"]) == ("atlas", ROLES[0].decode())
    assert job["x509UserProxyFQAN"].split(",")[1:] == [role.decode() for role in ROLES]
    assert job["x509UserProxyExpiration"] - job["QDate"] == pytest.approx(12 * 3600, abs=60)


def test_the_usual_proxy_and_token_are_found_through_the_environment(desk):
    write_proxy(desk.folder / "usual", 1)
    desk.environ = {"X509_USER_PROXY": str(desk.folder / "usual"), "BEARER_TOKEN_FILE": "/run/token"}
    job = desk.job("use_x509userproxy = true\nuse_scitokens = auto")
    assert (job["x509userproxy"], job["ScitokensFile"]) == tuple(desk.environ.values())
    assert "x509UserProxyFirstFQAN" not in job


def test_an_expired_damaged_or_missing_proxy_is_refused(desk):
    write_proxy(desk.folder / "old", -1)
    (desk.folder / "damaged").write_text("not a certificate")
    for name, said in (("old", "has expired"), ("damaged", "no valid certificate"), ("absent", "No such file")):
        assert said in desk.error(f"x509userproxy = {name}\nqueue").problem
