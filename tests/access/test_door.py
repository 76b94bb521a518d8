"""The Unix socket and the file port, given callers that are slow, greedy or wrong."""

import os
import socket
import ssl
import subprocess
from contextlib import ExitStack

import pytest
from harness.files import outcome, sandboxed
from harness.pool import USER_A, USER_B, account, until

from kuntur.access.door import MAX_CONNECTIONS_PER_USER
from kuntur.protocol.files import Exchange
from kuntur.protocol.frames import ACCESS_SOCKET, HEADER_BYTES, Greeting, body_length, frame, socket_path, unframe
from kuntur.protocol.jobs import DescribeQueue
from kuntur.protocol.message import PROTOCOL_VERSION, Refusal, pack, unpack
from kuntur.security.claims import ACCESS_NAME
from kuntur.security.wallet import AUTHORITY_FILE
from kuntur.transfer import wire
from kuntur.transfer.records import Talk

GREETING = frame(pack(Greeting(PROTOCOL_VERSION)))
QUESTION = frame(pack(DescribeQueue()))


def call(pool, data):
    connection = socket.socket(socket.AF_UNIX)
    with socket_path(str(pool.root / "local/run"), ACCESS_SOCKET) as path:
        connection.connect(path)
    connection.sendall(data)
    return connection


def reply(connection):
    length = body_length(connection.recv(HEADER_BYTES, socket.MSG_WAITALL))
    return unpack(unframe(connection.recv(length, socket.MSG_WAITALL)))


def test_the_kernel_names_the_caller(pool):
    with call(pool, GREETING + QUESTION) as connection:
        facts = reply(connection)
    assert (facts.caller, facts.is_administrator) == ("root@example.org", True)
    job = pool.submit('executable = /bin/true\nhold = true\n+User = "root@example.org"\nqueue')
    assert pool.queued(job, "User") == [f"{USER_A}@example.org"]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (frame(pack(Greeting(99))) + QUESTION, "protocol 99"),
        (QUESTION, "greeting"),
        (GREETING + b"\xff\xff\xff\xff", "past the limit"),
        (GREETING + b"\0\0\0\3abc", "not a Kuntur message"),
    ],
)
def test_a_wrong_call_is_told_why(pool, data, said):
    with call(pool, data) as connection:
        assert said in reply(connection).reason


def test_one_users_stalled_and_surplus_connections_do_not_keep_another_out(pool):
    with ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS_PER_USER - 100):
            stack.enter_context(call(pool, GREETING + QUESTION[:5]))
        for _ in range(100):
            stack.enter_context(call(pool, GREETING + QUESTION * 20))
        assert "the limit" in reply(stack.enter_context(call(pool, b""))).reason
        pool.run("condor_q")


@pytest.mark.parametrize("purpose", ["inputs", "outputs", "referenced", "checkpoint", "spool", "retrieve"])
def test_the_file_port_refuses_a_ticket_that_the_manager_did_not_issue(pool, purpose):
    port = int((pool.root / "local/spool/access/port").read_text())
    context = ssl.create_default_context(cafile=pool.root / "local/run" / AUTHORITY_FILE)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 60), server_hostname=ACCESS_NAME) as secured:
        talk = Talk(wire.Wire(secured.makefile("rwb")))
        talk.line.send(wire.OPEN, wire.encode(Exchange(PROTOCOL_VERSION, purpose, 1, "1.0.9999999999 guess")))
        talk.over()
        with pytest.raises(Refusal, match="no longer"):
            list(talk.listen())


def test_a_pool_that_a_user_started_moves_files_and_serves_nobody_else(other):
    other.configure()
    os.chown(other.root, account(USER_A).pw_uid, -1)
    other.master = subprocess.Popen(
        ["condor_master", "-f"], env=other.env, user=USER_A, extra_groups=[], cwd=other.root
    )
    until(lambda: other.run("condor_q", check=False).returncode == 0, "the pool")
    assert outcome(other, sandboxed(other, "echo mine")) == "mine\n"
    assert "another user's" in other.run("condor_q", user=USER_B, check=False).stderr
    assert f"personal pool of {USER_A}" in other.run("condor_q", user="root", check=False).stderr
