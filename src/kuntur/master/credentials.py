"""The keys and tokens that a master hands out, and the files by which commands on its machine find the manager."""

import contextlib
import os
import ssl

from kuntur.config import Config
from kuntur.config.machine import user_name
from kuntur.durable import write_whole
from kuntur.protocol.addresses import ADDRESS_FILE, Address, manager_addresses, show_address
from kuntur.security import tls
from kuntur.security.claims import OWN
from kuntur.security.wallet import AUTHORITY_FILE, OWNER_TOKEN_FILE, find_tokens


class Credentials:
    """Those of the manager's machine."""

    def __init__(self, config: Config, manager_at: Address) -> None:
        # These are slow to import, and only this machine needs them.
        from kuntur.security.keys import load_keys
        from kuntur.security.tokens import issue

        withdraw(config)
        keys = load_keys(config)
        self.keys = keys.to_text()
        self.token = issue(
            keys, f"{user_name()}@{config.string('UID_DOMAIN')}", OWN, issuer=config.string("TRUST_DOMAIN")
        )
        _publish(config, OWNER_TOKEN_FILE, self.token + "\n", 0o600)
        _publish(config, AUTHORITY_FILE, keys.authority)
        if len(manager_addresses(config)) == 1:
            _publish(config, ADDRESS_FILE, show_address(manager_at) + "\n")


def publish_authorities(config: Config) -> None:
    """On any other machine, its tokens say which authority users' commands may trust."""
    withdraw(config)
    pems = {
        f"-----BEGIN CERTIFICATE-----\n{held.claims.authority}\n-----END CERTIFICATE-----\n"
        for held in find_tokens(config)[0]
    }
    if pems:
        _publish(config, AUTHORITY_FILE, "".join(sorted(pems)))


def withdraw(config: Config) -> None:
    for name in (OWNER_TOKEN_FILE, ADDRESS_FILE):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(config.path("RUN"), name))


def site_certificate(config: Config) -> str:
    """The site's chain and key in PEM, read here because the manager's account may not."""
    knobs = ("AUTH_SSL_SERVER_CERTFILE", "AUTH_SSL_SERVER_KEYFILE")
    if not config.get(knobs[0]):
        return ""
    pem = ""
    for knob in knobs if config.get(knobs[1]) else knobs[:1]:
        try:
            with open(config.path(knob), encoding="utf-8-sig", errors="replace") as file:
                pem += file.read() + "\n"
        except OSError as error:
            problem = f"Cannot read {config.path(knob)}: {error.strerror}."
            raise config.mistake(knob, problem, "Correct it, or leave it out to use Kuntur's certificate.") from None
    try:
        tls.present(tls.server_context(), pem)
    except ssl.SSLError:
        problem = f"{knobs[0]} and {knobs[1]} are not a certificate and its key."
        raise config.mistake(knobs[0], problem, "Both must be in PEM, and the key must have no passphrase.") from None
    return pem


def _publish(config: Config, name: str, text: str, mode: int = 0o644) -> None:
    write_whole(os.path.join(config.path("RUN"), name), text, mode)
