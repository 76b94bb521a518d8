"""What opens every connection: the client names its command, proves who it is, and hears whether it may go on."""

import os
import secrets
import stat

from kuntur.cedar.cipher import agree_on_key
from kuntur.cedar.stream import Stream
from kuntur.classad import WireAd
from kuntur.protocol.addresses import Address
from kuntur.protocol.message import Refusal
from kuntur.version import CONDOR_VERSION

MAX_OPENING_BYTES = 2**16
RESCHEDULE = 421
_AUTHENTICATE = 60010
_NO_METHOD, _FS = 0, 4


class Handshake:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        opening = stream.receive(MAX_OPENING_BYTES)
        if (command := opening.integer()) != _AUTHENTICATE:
            raise Refusal(f"Command {command} came with no authentication. Leave SEC_CLIENT_NEGOTIATION on.", "denied")
        self._offer = opening.ad()
        self.command = self._offer.integer("Command", -1)
        if self.command == _AUTHENTICATE and self._offer.integer("AuthCommand") == RESCHEDULE:
            # condor_release sends this one by UDP whatever the address says, and authenticates here first.
            self.command = RESCHEDULE
        self.dialled = self._offer.string("ConnectSinful")

    def authenticate(self, folder: str, own_address: Address) -> int:
        """The client's uid, which it proves by making a folder in `folder`."""
        stream, key = self._stream, self._answer_offer()
        if not stream.receive(MAX_OPENING_BYTES).integer() & _FS:
            stream.send(_NO_METHOD)
            raise Refusal("The client does not offer FS. Add it to SEC_CLIENT_AUTHENTICATION_METHODS.", "denied")
        stream.send(_FS)
        # Clients check this address against the one that they dialled, which stops a relay.
        proof = os.path.join(folder, "FS_{}_{}_{}".format(*own_address, secrets.token_hex(16)))
        stream.send(proof)
        uid = _maker_of(proof) if stream.receive(MAX_OPENING_BYTES).integer() == 0 else None
        if uid is None:
            stream.send(-1)
            raise Refusal(f"The client did not make the folder {proof}, so it may be anyone.", "denied")
        stream.send(0)
        stream.send(0)  # No key follows, as any was agreed on already.
        if key:
            stream.encrypt(key)
        return uid

    def _answer_offer(self) -> bytes:
        """Returns the key, if there is to be one."""
        wishes = {self._offer.string(feature).upper() for feature in ("Encryption", "Integrity")}
        terms: WireAd = {"Authentication": "YES", "AuthMethods": "FS", "AuthMethodsList": "FS", "Enact": "YES"}
        terms |= {"RemoteVersion": CONDOR_VERSION, "SessionDuration": "60", "Encryption": "NO", "Integrity": "NO"}
        key, knows_aes = b"", "AES" in self._offer.string("CryptoMethods").upper()
        if "REQUIRED" in wishes and not knows_aes:
            raise Refusal("The client needs a cipher, and does not offer AES. Add it to SEC_CLIENT_CRYPTO_METHODS.")
        if knows_aes and wishes & {"REQUIRED", "PREFERRED"}:
            key, terms["ECDHPublicKey"] = agree_on_key(self._offer.string("ECDHPublicKey"))
            terms |= {"Encryption": "YES", "Integrity": "YES", "CryptoMethods": "AES", "CryptoMethodsList": "AES"}
        self._stream.send(terms)
        return key

    def admit(self, identity: str) -> None:
        """The session is good for no real command, so the client never tries to resume it."""
        verdict: WireAd = {"ReturnCode": "AUTHORIZED", "User": identity, "TriedAuthentication": True}
        self._stream.send(verdict | {"Sid": "kuntur", "ValidCommands": "-1"})

    def turn_away(self, identity: str, reason: str) -> None:
        """Clients quote the return code in their own message."""
        self._stream.send({"ReturnCode": f"DENIED: {reason}", "User": identity})


def _maker_of(path: str) -> int | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    is_fresh = found.st_mode == stat.S_IFDIR | 0o700 and found.st_nlink <= 2
    return found.st_uid if is_fresh else None
