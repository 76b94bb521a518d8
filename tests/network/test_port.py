"""The manager's port: its certificates, its limits, and tokens that stop counting."""

import asyncio
import os
import shutil
import signal
import socket
import ssl
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest
from cryptography import x509
from harness.callers import calls, linked, token_of
from harness.machine import MANAGER_ONLY, Machine
from harness.pool import until

from kuntur.client.remote import RemoteConnection
from kuntur.daemon import dialer
from kuntur.manager.doorway import MAX_VISITORS_PER_ADDRESS
from kuntur.manager.server import MAX_READER_BYTES
from kuntur.protocol.access import CheckTicket
from kuntur.protocol.addresses import LINK_PATH, VERSION_HEADER
from kuntur.protocol.admin import ListMachines, Ping
from kuntur.protocol.message import MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Refusal
from kuntur.protocol.status import QueryStatus
from kuntur.protocol.websocket import HEARTBEAT_SECONDS
from kuntur.security import tls
from kuntur.security.certificates import new_authority, server_certificate
from kuntur.security.claims import ACCESS_NAME, MANAGER_NAME, peek
from kuntur.security.keys import PoolKeys
from kuntur.security.tokens import issue
from kuntur.security.wallet import Held

pytestmark = pytest.mark.pool


@pytest.fixture(scope="module")
def running():
    with Machine() as machine:
        yield machine.start(MANAGER_ONLY)


@pytest.fixture
def machine(running):
    before = running.config_file.read_text()
    yield running
    if running.config_file.read_text() != before:
        running.reconfigure(MANAGER_ONLY)


def certificate_at(port, context, name):
    with socket.create_connection(("127.0.0.1", port)) as plain, context.wrap_socket(plain, server_hostname=name) as to:
        return x509.load_der_x509_certificate(to.getpeercert(binary_form=True))


def last_word(machine, held, meanwhile):
    async def wait():
        async with linked(machine, "worker", held) as link:
            await asyncio.to_thread(meanwhile)
            await link.ended
            return link.troubles[-1]

    return asyncio.run(wait())


def test_a_token_is_never_shown_to_the_manager_of_another_pool(machine):
    token = issue(PoolKeys.new(), "alice@example.org", "user")
    refusals = machine.log("ManagerLog").count("not signed")
    with pytest.raises(Refusal, match="certificate cannot be trusted"):
        calls(machine, Held(token, peek(token))).call(ListMachines())
    assert machine.log("ManagerLog").count("not signed") == refusals


def test_the_port_does_not_answer_without_tls(machine):
    with socket.create_connection(("127.0.0.1", machine.port)) as plain:
        plain.sendall(b"POST /call HTTP/1.1\r\nHost: x\r\n\r\n")
        assert not plain.recv(100).startswith(b"HTTP")


def test_a_link_that_a_proxy_did_not_upgrade_is_refused_with_the_reason(machine):
    headers = {"Authorization": f"Bearer {token_of(machine, 'worker').token}", VERSION_HEADER: str(PROTOCOL_VERSION)}
    context = ssl.create_default_context(cafile=machine.root / "local/run/authority.pem")
    plain = socket.create_connection(("127.0.0.1", machine.port), 60)
    with closing(HTTPConnection(MANAGER_NAME)) as connection:
        connection.sock = context.wrap_socket(plain, server_hostname=MANAGER_NAME)
        connection.request("GET", f"{LINK_PATH}/worker", headers=headers)
        response = connection.getresponse()
        assert (response.status, response.read()) == (400, b"A link must be opened as a WebSocket.")


def test_a_daemon_of_another_protocol_version_is_told_so(machine, monkeypatch):
    monkeypatch.setattr(dialer, "PROTOCOL_VERSION", 99)
    with pytest.raises(Refusal, match="version 1 of Kuntur's protocol, not '99'"):
        last_word(machine, token_of(machine, "worker"), print)


def test_a_link_closes_when_its_token_is_revoked_and_stays_shut_after_a_restart(machine):
    held = token_of(machine, "worker")
    said = last_word(machine, held, lambda: machine.run("kuntur", "token", "--revoke", held.claims.id))
    assert f"its token {held.claims.id} was revoked" in said
    listed = [
        row.split()[2] for row in machine.run("kuntur", "token", "--list").stdout.splitlines() if held.claims.id in row
    ]
    assert listed == ["revoked"]

    # A standby has the store, but not this machine's record of tokens.
    (machine.root / "local/spool/keys/kuntur-tokens" / f"{held.claims.id}.json").unlink()
    machine.stop()
    machine.start()
    with pytest.raises(Refusal, match="was revoked"):
        last_word(machine, held, print)


def test_a_link_closes_when_its_token_expires(machine):
    assert " expired at " in last_word(machine, token_of(machine, "worker", seconds=3), print)


def test_a_link_closes_when_a_new_rule_shuts_it_out(machine):
    rule = MANAGER_ONLY + "DENY_DAEMON = guest@*/127.0.0.0/8"
    said = last_word(machine, token_of(machine, "worker"), lambda: machine.reconfigure(rule))
    assert "DENY_DAEMON has the entry guest@*/127.0.0.0/8" in said


def test_the_certificates_of_manager_and_access_point_are_renewed_before_they_expire(machine):
    machine.reconfigure(MANAGER_ONLY + "SERVER_CERTIFICATE_LIFETIME = 4")
    held = token_of(machine, "access")
    trusting = tls.manager_context(machine.config, held.claims)

    async def watch():
        async with linked(machine, "access", held) as link:
            files = await asyncio.start_server(lambda _, out: out.close(), "127.0.0.1", 0, ssl=link.dialer.server_tls)
            places = [(machine.port, MANAGER_NAME), (files.sockets[0].getsockname()[1], ACCESS_NAME)]
            serials, began = set(), time.monotonic()
            while time.monotonic() < began + 5:
                await asyncio.sleep(0.3)
                for port, name in places:
                    serials.add((name, (await asyncio.to_thread(certificate_at, port, trusting, name)).serial_number))
            files.close()
            return [name for name, _ in serials]

    names = asyncio.run(watch())
    assert names.count(MANAGER_NAME) >= 2
    assert names.count(ACCESS_NAME) >= 2


def test_a_sites_own_certificate_is_shown_and_checked_against_the_sites_authority(machine):
    earlier = token_of(machine, "user")
    authority, key = new_authority()
    (machine.root / "site-ca.pem").write_text(authority)
    (machine.root / "other-ca.pem").write_text(new_authority()[0])
    (machine.root / "host.pem").write_text(server_certificate(authority, key, "cm.example.org", 3600))
    site = f"AUTH_SSL_SERVER_CERTFILE = {machine.root}/host.pem\nAUTH_SSL_CLIENT_CAFILE = {machine.root}/site-ca.pem"
    machine.reconfigure(MANAGER_ONLY + site)

    held = token_of(machine, "user")
    assert held.claims.manager == "cm.example.org"
    assert calls(machine, held).call(Ping("WRITE")).refusal == ""
    assert calls(machine, earlier).call(Ping("WRITE")).refusal == ""
    distrustful = machine.config.with_values({"AUTH_SSL_CLIENT_CAFILE": f"{machine.root}/other-ca.pem"})
    with pytest.raises(Refusal, match=r"certificate cannot be trusted.*AUTH_SSL_CLIENT_CAFILE"):
        RemoteConnection(distrustful, machine.address, held).call(Ping("WRITE"))
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        certificate_at(machine.port, tls.site_context(machine.config), "other.example.org")


def test_a_site_certificate_without_its_key_is_refused_at_its_line(machine):
    (machine.root / "keyless.pem").write_text(new_authority()[0])
    machine.configure(MANAGER_ONLY + f"AUTH_SSL_SERVER_CERTFILE = {machine.root}/keyless.pem")
    assert "line 9: AUTH_SSL_SERVER_CERTFILE and" in machine.fails("condor_reconfig")


def test_a_long_request_from_one_who_may_only_read_is_refused_with_the_limit(machine):
    reader = calls(machine, token_of(machine, "worker"))
    with pytest.raises(Refusal, match=str(MAX_READER_BYTES)):
        reader.call(QueryStatus("slot", " " * MAX_READER_BYTES))
    assert reader.call(QueryStatus("slot")).ads == []


def test_a_link_carries_a_request_of_many_megabytes(machine):
    async def ask():
        async with linked(machine, "worker", token_of(machine, "worker")) as link:
            await link.ask(CheckTicket(1, "x" * (MAX_MESSAGE_BYTES - 100)))

    with pytest.raises(Refusal) as refusal:
        asyncio.run(ask())
    assert refusal.value.code == "denied"


def test_silent_connections_from_one_address_are_limited_and_delay_nobody_else(machine):
    def dial():
        return stack.enter_context(socket.create_connection(("127.0.0.1", machine.port), 30, ("127.0.0.2", 0)))

    context = tls.manager_context(machine.config, token_of(machine, "user").claims)
    with ExitStack() as stack:
        silent = [dial() for _ in range(MAX_VISITORS_PER_ADDRESS)]
        late = stack.enter_context(context.wrap_socket(dial(), False, False, server_hostname=MANAGER_NAME))
        late.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            late.do_handshake()
        assert calls(machine, token_of(machine, "user")).call(Ping("READ")).refusal == ""
        with pytest.raises(ssl.SSLWantReadError):
            late.do_handshake()
        silent[0].close()
        late.settimeout(30)
        late.do_handshake()
        assert late.version() == "TLSv1.3"


def test_a_visitor_who_gave_up_in_the_backlog_is_not_answered(machine):
    def answer_to_a_greeting(has_given_up):
        greeting = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            context.wrap_bio(ssl.MemoryBIO(), greeting, server_hostname=MANAGER_NAME).do_handshake()
        os.kill(manager, signal.SIGSTOP)
        try:
            visitor = socket.create_connection(("127.0.0.1", machine.port), 30)
            visitor.sendall(greeting.read())
            if has_given_up:
                visitor.shutdown(socket.SHUT_WR)
        finally:
            os.kill(manager, signal.SIGCONT)
        with visitor, suppress(ConnectionResetError):
            return visitor.recv(1)

    context, manager = (
        tls.manager_context(machine.config, token_of(machine, "user").claims),
        machine.daemons()["manager"].pid,
    )
    assert answer_to_a_greeting(has_given_up=False)
    assert not answer_to_a_greeting(has_given_up=True)


def test_a_manager_that_says_nothing_does_not_keep_anyone_from_the_one_that_answers(machine):
    held = token_of(machine, "worker")
    with socket.create_server(("127.0.0.1", 0)) as standby, Machine() as node:
        both = f"127.0.0.1:{standby.getsockname()[1]},{machine.address}"
        assert RemoteConnection(machine.config, both, held).call(Ping("READ")).refusal == ""
        node.hold(held.token)
        node.start(f"DAEMON_LIST = MASTER\nMASTER_NAME = far@\nCOLLECTOR_HOST = {both}")
        until(lambda: "far@" in calls(machine, held).call(ListMachines()).names, "the master to join", 10)


def test_with_a_standby_a_daemon_leaves_a_frozen_manager_for_the_one_that_answers(machine):
    held = token_of(machine, "worker")
    with Machine() as second, Machine() as node:
        shutil.copytree(machine.root / "local/spool/keys", second.root / "local/spool/keys")
        node.hold(held.token)
        node.start(f"DAEMON_LIST = MASTER\nMASTER_NAME = roamer@\nCOLLECTOR_HOST = {machine.address} {second.address}")
        until(lambda: "roamer@" in calls(machine, held).call(ListMachines()).names, "the master to join")
        second.start(MANAGER_ONLY)
        frozen = machine.daemons()["manager"].pid
        os.kill(frozen, signal.SIGSTOP)
        try:
            # Without a standby, a link is not even probed for HEARTBEAT_SECONDS.
            until(lambda: "roamer@" in calls(second, held).call(ListMachines()).names, "a move", HEARTBEAT_SECONDS - 5)
        finally:
            os.kill(frozen, signal.SIGCONT)
