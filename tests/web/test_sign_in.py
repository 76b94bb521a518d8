"""What opens and what ends a session. tests/network/test_permissions.py has who may reach each route."""

import asyncio
import hashlib
import socket
import ssl
import subprocess
import sys

import pytest
from harness.callers import access_hello, calls, linked, token_of
from harness.dashboard import Visitor
from harness.machine import MANAGER_ONLY, Machine
from harness.pool import until

from kuntur.manager.web.viewers import MOST_PER_USER
from kuntur.protocol.addresses import CALL_PATH, VERSION_HEADER
from kuntur.protocol.dashboard import OpenDashboard
from kuntur.protocol.message import PROTOCOL_VERSION, Caller
from kuntur.security.claims import MANAGER_NAME

pytestmark = pytest.mark.pool


@pytest.fixture(scope="module")
def machine():
    with Machine() as machine:
        yield machine.start(MANAGER_ONLY)


@pytest.fixture
def reconfigure(machine):
    yield lambda text: machine.reconfigure(MANAGER_ONLY + text)
    machine.reconfigure(MANAGER_ONLY)


def link_of(machine, held):
    connection = calls(machine, held)
    link = connection.call(OpenDashboard())
    connection.close()
    return link.url


def signed_in(machine, held):
    return Visitor(machine).sign_in(link_of(machine, held))


def outcome(visitor, link):
    return visitor.fetch("/dashboard/sign-in", {"code": link.rpartition("=")[2]}).status


def test_the_command_prints_the_link_alone_and_names_the_certificate_that_a_browser_will_see(machine):
    done = machine.run("kuntur", "dashboard")
    assert done.stdout.startswith(f"https://{machine.address}/dashboard/#") and len(done.stdout.split()) == 1
    shown = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", machine.port)))
    assert hashlib.sha256(shown).hexdigest() in done.stderr


def test_the_page_may_load_nothing_from_elsewhere_and_run_nothing_inline(machine):
    page = Visitor(machine).fetch("/dashboard")
    policy = dict(part.split(None, 1) for part in page.headers["Content-Security-Policy"].split(";"))
    assert "<title>Kuntur" in page.text
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert Visitor(machine).fetch("/dashboard/site.py").status == 404


def test_a_link_is_no_session_and_a_session_ends_at_sign_out(machine):
    link, visitor = link_of(machine, token_of(machine, "user")), Visitor(machine)
    visitor.headers["Kuntur-Session"] = link.rpartition("=")[2]
    assert visitor.view("holds").status == 401
    assert visitor.sign_in(link).view("holds").status == 200
    visitor.fetch("/dashboard/sign-out", {})
    assert visitor.view("holds").status == 401


def test_links_and_sessions_expire(machine, reconfigure):
    held = token_of(machine, "user")
    reconfigure("DASHBOARD_SESSION_LIFETIME = 0")
    assert signed_in(machine, held).view("holds").status == 401
    reconfigure("DASHBOARD_LINK_LIFETIME = 0\nDASHBOARD_URL = https://pool.example.org/kuntur/")
    link = link_of(machine, held)
    assert link.startswith("https://pool.example.org/kuntur/#") and outcome(Visitor(machine), link) == 401


def test_a_user_who_asks_for_many_links_spoils_only_their_own(machine):
    bystander, greedy = link_of(machine, token_of(machine, "user", "ana")), token_of(machine, "user", "bo")
    links = [link_of(machine, greedy) for _ in range(MOST_PER_USER + 1)]
    assert [outcome(Visitor(machine), link) for link in (bystander, links[0], links[1])] == [200, 401, 200]


def test_a_session_is_judged_by_todays_rules_and_ends_with_its_token(machine, reconfigure):
    visitor = signed_in(machine, held := token_of(machine, "user", "cy"))
    assert visitor.act("hold").status == 200
    reconfigure("DENY_WRITE = cy@*")
    assert "DENY_WRITE has the entry cy@*" in visitor.act("hold").text
    assert visitor.view("holds").status == 200
    machine.run("kuntur", "token", "--revoke", held.claims.id)
    assert "was revoked" in visitor.view("holds").text


def test_a_session_does_not_come_back_when_a_revoked_access_point_rejoins_with_a_new_token(machine):
    async def joined(held, meanwhile):
        async with linked(machine, "access", held) as link:
            link.send(access_hello("ap1"))
            opened = await link.ask(OpenDashboard(), Caller("di@example.org"))
            return await asyncio.to_thread(meanwhile, opened.url)

    old, visitor = token_of(machine, "access"), Visitor(machine)
    assert asyncio.run(joined(old, lambda url: visitor.sign_in(url).view("holds"))).status == 200
    machine.run("kuntur", "token", "--revoke", old.claims.id)
    page = asyncio.run(joined(token_of(machine, "access"), lambda _: visitor.view("holds")))
    assert (page.status, "was revoked" in page.text) == (401, True)


def request(line, body=b"", header=b""):
    return b"%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n%s\r\n%s" % (line, len(body), header, body)


CALL = b"POST " + CALL_PATH.encode()
MALFORMED = {
    "no HTTP": b"hello\r\n\r\n",
    "long header": request(b"GET /metrics", header=b"X: " + b"x" * 10_000 + b"\r\n"),
    "deep JSON": request(b"POST /dashboard/sign-in", b'{"more":' + b"[" * 60_000),
    "deep call": request(CALL, b"\x92\xa4Ping" + b"\x91" * 60_000 + b"\0"),
    "bytes in a search": request(b"GET /dashboard/view/jobs?q=\xff&owner=\xff&state=held"),
    "bytes in a name": request(b"GET /dashboard/view/machines?name=\xff"),
    "bytes in a constraint": request(b"GET /api/v1/jobs?constraint=\xff&owner=\xff"),
    "bytes in an owner": request(b"GET /api/v1/history?owner=\xff"),
    "NUL in an owner": request(b"GET /api/v1/history?owner=%00"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_request_is_answered_and_leaves_no_traceback(machine, name):
    held, before = token_of(machine, "user", "eve"), machine.log("ManagerLog")
    headers = signed_in(machine, held).headers | {"Authorization": f"Bearer {held.token}"}
    lines = "".join(f"\r\n{key}: {value}" for key, value in (headers | {VERSION_HEADER: PROTOCOL_VERSION}).items())
    context = ssl.create_default_context(cafile=machine.root / "local/run/authority.pem")
    plain = socket.create_connection(("127.0.0.1", machine.port), 60)
    with context.wrap_socket(plain, server_hostname=MANAGER_NAME) as connection:
        connection.sendall(MALFORMED[name].replace(b"Host: x", b"Host: x" + lines.encode()))
        assert connection.recv(100).split()[1] in (b"200", b"400")
    assert "Traceback" not in machine.log("ManagerLog").removeprefix(before)


def test_the_dashboard_can_be_turned_off_and_the_metrics_stay(machine, reconfigure):
    visitor = signed_in(machine, held := token_of(machine, "user"))
    reconfigure("ENABLE_DASHBOARD = false")
    assert "ENABLE_DASHBOARD is false" in machine.fails("kuntur", "dashboard")
    visitor.headers["Authorization"] = f"Bearer {held.token}"
    assert [visitor.fetch(path).status for path in ("/dashboard/", "/dashboard/view/pool", "/metrics")] == [
        404,
        404,
        200,
    ]


def test_the_map_follows_a_machines_health_and_samples_outlast_a_restart(pool):
    def sees(state):
        visitor = Visitor(pool).sign_in(pool.out("kuntur", "dashboard"))
        until(lambda: f'class="tile {state}"' in visitor.view("pool").text, f"a machine that is {state}")
        return visitor

    pool.start("NUM_CPUS = 1")
    cluster = pool.submit("executable = /bin/sleep\narguments = 900\nqueue")
    sees("full")
    pool.run("condor_rm", cluster)
    pool.finished(cluster, "JobStatus")
    pool.run("condor_drain", pool.out("condor_status", "-af", "Machine"), user="root")
    earlier = sees("draining")
    pool.run("condor_drain", "-cancel", pool.out("condor_status", "-af", "Machine"), user="root")
    pool.configure("NUM_CPUS = 1\nSTART = false\nDENY_WRITE = mallory@*")
    pool.run("condor_reconfig", user="root")
    until(lambda: "which vouched for you, has changed" in earlier.view("holds").text, "the session to end")
    pool.stop()
    pool.start()
    assert "pooltest_a@example.org <small>peak" in sees("refusing").view("pool", span="day").text


def test_the_manager_starts_without_the_libraries_that_render():
    code = "import sys, kuntur.manager.server; print(*{'jinja2', 'pygal', 'prometheus_client'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
