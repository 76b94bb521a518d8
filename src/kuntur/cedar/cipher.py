"""The key exchange and the AES-GCM packets of a connection whose client asks for encryption or integrity."""

import base64
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from kuntur.protocol.message import Refusal

_NONCE_BYTES = 16
_TAG_BYTES = 16


def agree_on_key(theirs: str) -> tuple[bytes, str]:
    """From the client's public key: the secret key, and the public key to answer with."""
    ours = ec.generate_private_key(ec.SECP256R1())
    try:
        peer = ec.EllipticCurvePublicKey.from_encoded_point(ours.curve, base64.b64decode(theirs))
    except ValueError:
        raise Refusal("The client asks for encryption, and its public key is not a point of P-256.") from None
    key = HKDF(SHA256(), 32, salt=b"htcondor", info=b"keygen").derive(ours.exchange(ec.ECDH(), peer))
    point = ours.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return key, base64.b64encode(point).decode()


class _Direction:
    """The first packet carries its nonce and vouches for the handshake. Each later one counts the nonce up."""

    def __init__(self, key: bytes, handshake: bytes) -> None:
        self._cipher = AESGCM(key)
        self._handshake = handshake
        self._nonce = b""

    def _advance(self) -> None:
        counter = (int.from_bytes(self._nonce[:4]) + 1) % 2**32
        self._nonce, self._handshake = counter.to_bytes(4) + self._nonce[4:], b""


class Sealer(_Direction):
    def overhead(self) -> int:
        return _TAG_BYTES + (0 if self._nonce else _NONCE_BYTES)

    def seal(self, header: bytes, body: bytes) -> bytes:
        opening = b"" if self._nonce else os.urandom(_NONCE_BYTES)
        self._nonce = self._nonce or opening
        sealed = self._cipher.encrypt(self._nonce, body, self._handshake + header)
        self._advance()
        return opening + sealed


class Opener(_Direction):
    def open(self, header: bytes, sealed: bytes) -> bytes:
        if not self._nonce:
            self._nonce, sealed = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            body = self._cipher.decrypt(self._nonce, sealed, self._handshake + header)
        except (InvalidTag, ValueError):
            raise Refusal("A packet fails its integrity check.") from None
        self._advance()
        return body
