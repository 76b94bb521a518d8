"""TLS contexts. Every client checks the server's certificate and its name."""

import base64
import ssl

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.security.claims import MANAGER_NAME, Claims
from kuntur.system_calls import memory_file


def server_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0
    return context


def client_context() -> ssl.SSLContext:
    """One that trusts nobody yet."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context


def present(context: ssl.SSLContext, pem: str) -> None:
    """Show this certificate from the next connection on. The ssl module reads only files, so it gets one in memory."""
    with open(memory_file("certificate"), "w") as file:
        file.write(pem)
        file.flush()
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")


def trust_pool(context: ssl.SSLContext, claims: Claims) -> None:
    trust(context, claims.authority)


def trust(context: ssl.SSLContext, authority: str) -> None:
    """`authority` is DER, in base64."""
    try:
        context.load_verify_locations(cadata=base64.b64decode(authority))
    except (ValueError, ssl.SSLError):
        raise KunturError("The certificate authority in this token is damaged. Copy the token again.") from None


def site_context(config: Config) -> ssl.SSLContext:
    """Trusts the authorities that the config names, or else those of the system."""
    context = client_context()
    file, folder = config.get("AUTH_SSL_CLIENT_CAFILE"), config.get("AUTH_SSL_CLIENT_CADIR")
    if not (file or folder):
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(file, folder)
    except OSError as error:
        raise KunturError(f"AUTH_SSL_CLIENT_CAFILE names {file}, which holds no certificates: {error}") from None
    return context


def ask_for_certificates(context: ssl.SSLContext, config: Config) -> None:
    """Let a client show a certificate, if the config names authorities that vouch for users."""
    file, folder = config.path("AUTH_SSL_SERVER_CAFILE"), config.path("AUTH_SSL_SERVER_CADIR")
    if file or folder:
        try:
            context.load_verify_locations(file or None, folder or None)
        except OSError as error:
            problem = f"{file} holds no certificates that the manager can read: {error}."
            raise config.mistake("AUTH_SSL_SERVER_CAFILE", problem, "Name a file in PEM.") from None
        context.verify_mode = ssl.CERT_OPTIONAL


def show_own_certificate(context: ssl.SSLContext, config: Config) -> None:
    if certificate := config.path("AUTH_SSL_CLIENT_CERTFILE"):
        try:
            context.load_cert_chain(certificate, config.path("AUTH_SSL_CLIENT_KEYFILE") or None)
        except OSError as error:
            problem = f"AUTH_SSL_CLIENT_CERTFILE and AUTH_SSL_CLIENT_KEYFILE are not a certificate and its key: {error}"
            raise KunturError(problem) from None


def manager_context(config: Config, claims: Claims) -> ssl.SSLContext:
    """Accepts only the manager of the pool that issued a token, so that the token is shown to no other."""
    if claims.manager != MANAGER_NAME:
        return site_context(config)
    context = client_context()
    trust_pool(context, claims)
    return context
