"""Calls to a manager over TLS, for `-pool` and on machines that have no access point."""

import http.client
import os
import queue
import socket
import ssl
import threading
import time
from collections.abc import Iterator

from kuntur.client.connection import REPLY_SECONDS, Connection
from kuntur.config import Config
from kuntur.protocol.addresses import (
    ADDRESS_FILE,
    CALL_PATH,
    VERSION_HEADER,
    Address,
    manager_addresses,
    parse_address,
    show_address,
)
from kuntur.protocol.frames import body_of, unframe
from kuntur.protocol.message import PROTOCOL_VERSION, Packed, Refusal
from kuntur.security import tls
from kuntur.security.claims import MANAGER_NAME
from kuntur.security.wallet import (
    AUTHORITY_FILE,
    OWNER_TOKEN_FILE,
    Held,
    bearer_token,
    find_tokens,
    host_authority_file,
    read_tokens,
    token_folders,
)

_DIAL_SECONDS = 15
_PREFERENCE = ("own", "administrator", "user", "", "access", "worker")
_REUSE_SECONDS = 10
"""The manager drops a connection that has been idle for a little longer."""

_Opened = tuple[http.client.HTTPConnection, dict[str, str]]


class RemoteConnection(Connection):
    def __init__(self, config: Config, pool: str | None, held: Held | None = None) -> None:
        """With `held`, only that token is tried."""
        self._config = config
        self._pool = pool
        self._held = held
        self._http: http.client.HTTPConnection | None = None
        self._headers: dict[str, str] = {}
        self._stale_at = 0.0
        self._shown_certificate = ""
        self._has_answered = False

    def close(self) -> None:
        if self._http:
            self._http.close()
            self._http = None

    def _exchange(self, packed: Packed) -> Packed:
        body = body_of(packed)
        if time.monotonic() > self._stale_at:
            self.close()
        connection = self._http = self._http or self._open()
        try:
            connection.request("POST", CALL_PATH, body, self._headers)
            response = connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            # In TLS 1.3 the handshake has ended for a client before the server turns its certificate down.
            if self._shown_certificate and not self._has_answered:
                raise Refusal(
                    f"The manager hung up on the certificate {self._shown_certificate}. It does so if that has "
                    "expired, is a proxy, or is from no authority in its AUTH_SSL_SERVER_CAFILE. Check it with "
                    "'openssl x509 -noout -issuer -dates -in FILE'.",
                    "unavailable",
                ) from None
            raise Refusal(f"The manager did not answer ({error}). Try again in a moment.", "unavailable") from None
        except BaseException:
            self.close()
            raise
        self._stale_at, self._has_answered = time.monotonic() + _REUSE_SECONDS, True
        if response.will_close or response.status != 200:
            self.close()
        if response.status != 200:
            raise Refusal(reply.decode(errors="replace"), "unavailable" if response.status == 503 else "denied")
        return unframe(reply)

    def _open(self) -> http.client.HTTPConnection:
        """A standby or a frozen manager takes connections and says nothing, so all are dialled at once."""
        addresses = self._addresses()
        outcomes: queue.SimpleQueue[_Opened | Exception] = queue.SimpleQueue()

        def dial(address: Address) -> None:
            try:
                outcomes.put(self._verify(address))
            except OSError as error:
                problem = f"No manager answers at {show_address(address)} ({error.strerror or error})."
                outcomes.put(Refusal(f"{problem} Check the address, and 'kuntur status' there.", "unavailable"))
            except Exception as error:
                outcomes.put(error)

        for address in addresses:
            threading.Thread(target=dial, args=[address], daemon=True).start()
        failures = []
        for _ in addresses:
            if not isinstance(outcome := outcomes.get(), Exception):
                connection, self._headers = outcome
                self._was_reached = True
                return connection
            failures.append(outcome)
        raise failures[0]

    def _addresses(self) -> list[Address]:
        if self._pool is not None:
            return [parse_address(word, self._config.integer("COLLECTOR_PORT")) for word in self._pool.split(",")]
        try:
            with open(self._in_run(ADDRESS_FILE)) as file:
                return [parse_address(file.read())]
        except FileNotFoundError:
            return manager_addresses(self._config)

    def _verify(self, address: Address) -> _Opened:
        """Connect with the first credential under which the manager's certificate is good."""
        detail = "nothing here says which authority to trust"
        for token, context, name in self._credentials(address):
            with socket.create_connection(address, _DIAL_SECONDS) as plain:
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                try:
                    secured = context.wrap_socket(plain, server_hostname=name)
                except ssl.SSLCertVerificationError as error:
                    detail = error.verify_message
                    continue
            secured.settimeout(REPLY_SECONDS)
            connection = http.client.HTTPConnection(*address)
            # It must never reconnect by itself, which would be without TLS.
            connection.auto_open = 0
            connection.sock = secured
            headers = {VERSION_HEADER: str(PROTOCOL_VERSION)}
            return connection, headers | ({"Authorization": f"Bearer {token}"} if token else {})
        held = [self._held] if self._held else self._tokens()
        if sites := [one.claims.manager for one in held if one.claims.manager != MANAGER_NAME]:
            raise Refusal(
                f"{show_address(address)} does not prove to be {sites[0]}, as its certificate cannot be trusted "
                f"({detail}). If your token is that pool's, set AUTH_SSL_CLIENT_CAFILE to the site's authority. "
                "If not, get one with 'kuntur token' on that manager.",
                "denied",
            )
        if self._held:
            raise Refusal(
                f"The token is not of the pool at {show_address(address)}, so its certificate cannot be trusted "
                f"({detail}). Name the manager that issued the token, or get one with 'kuntur token' on this one.",
                "denied",
            )
        if self._shown_certificate or (self._pool and bearer_token(self._config)):
            raise Refusal(
                f"The certificate of {show_address(address)} cannot be trusted ({detail}), so you were not made known "
                "to it. Call it by the name in its certificate, and set AUTH_SSL_CLIENT_CAFILE to its authority.",
                "denied",
            )
        raise Refusal(
            f"You hold no token of the pool at {show_address(address)}, so its certificate cannot be trusted "
            f"({detail}). Get one with 'kuntur token' on that manager, and save it in "
            f"{token_folders(self._config)[0]}.",
            "denied",
        )

    def _credentials(self, address: Address) -> Iterator[tuple[str, ssl.SSLContext, str]]:
        """Each token with the means to check the manager that issued it, then those for a caller with no token."""
        for held in [self._held] if self._held else self._tokens():
            yield held.token, tls.manager_context(self._config, held.claims), held.claims.manager
        if self._held:
            return
        for path in (self._in_run(AUTHORITY_FILE), host_authority_file(self._config, *address)):
            if os.access(path, os.R_OK):
                context = tls.client_context()
                context.load_verify_locations(path)
                yield "", context, MANAGER_NAME
        # Another issuer's token names no authority, so it goes only to a host for which one of the site's vouches.
        context = tls.site_context(self._config)
        tls.show_own_certificate(context, self._config)
        self._shown_certificate = self._config.path("AUTH_SSL_CLIENT_CERTFILE")
        yield bearer_token(self._config) if self._pool else "", context, address[0]

    def _tokens(self) -> list[Held]:
        held, _ = find_tokens(self._config)
        if os.access(self._in_run(OWNER_TOKEN_FILE), os.R_OK):
            held += read_tokens(self._in_run(OWNER_TOKEN_FILE))[0]
        known = [one for one in held if one.claims.kind in _PREFERENCE]
        return sorted(known, key=lambda one: (one.claims.has_expired, _PREFERENCE.index(one.claims.kind)))

    def _in_run(self, name: str) -> str:
        return os.path.join(self._config.path("RUN"), name)
