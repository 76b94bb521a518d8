"""Who gets in, and how clients find the gateway."""

import contextlib
import os
import re
import socket

import pytest
from harness import htcondor
from harness.pool import USER_A, USER_B, account, until

from kuntur.cedar.seats import SEATS
from kuntur.cedar.stream import Stream

pytestmark = [pytest.mark.pool, pytest.mark.root]

CONFIG = f"DENY_WRITE = {USER_B}@example.org"
COUNT_SLOTS = "say(len(htc.Collector().query(htc.AdType.Startd)))"


def dial(gateway):
    port = int(re.search(r":(\d+)", gateway.address_file.read_text())[1])
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def offer(stream, methods):
    """Returns the method that the gateway picks."""
    stream.send(60010, {"Command": 516})
    stream.receive()
    stream.send(methods)
    return stream.receive().integer()


def verdict(gateway, make_proof):
    """Go through the handshake by hand. Returns whom the gateway takes us for."""
    with dial(gateway) as connection:
        stream = Stream(connection)
        offer(stream, methods=4)
        proof = stream.receive().string()
        make_proof(proof)
        stream.send(0)
        is_accepted = stream.receive().integer() == 0
        with contextlib.suppress(FileNotFoundError):
            (os.rmdir if os.path.isdir(proof) and not os.path.islink(proof) else os.unlink)(proof)
        return is_accepted and stream.receive() and stream.receive().ad().string("User")


def test_only_a_fresh_private_folder_proves_who_the_client_is(gateway):
    def theirs(path, mode=0o700):
        os.mkdir(path)
        os.chmod(path, mode)
        os.chown(path, account(USER_A).pw_uid, -1)

    theirs(other := gateway.root / "private")
    assert verdict(gateway, theirs) == f"{USER_A}@example.org"
    assert not verdict(gateway, lambda path: None)
    assert not verdict(gateway, lambda path: os.symlink(other, path))
    assert not verdict(gateway, lambda path: theirs(path, 0o777))
    assert not verdict(gateway, lambda path: open(path, "x").close())


@pytest.mark.parametrize(
    ("opening", "reason"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "not a CEDAR packet"),
        (b"\1\0\x0f\0\0", "past the limit"),
        (b"\1\0\0\0\x08" + (516).to_bytes(8), "Command 516 came with no authentication"),
    ],
)
def test_a_bad_opening_is_logged_and_ends_the_connection(gateway, opening, reason):
    with dial(gateway) as connection:
        connection.sendall(opening)
        assert connection.recv(1) == b""
    assert reason in gateway.log()


def test_silent_connections_keep_nobody_out(gateway):
    with contextlib.ExitStack() as silent:
        for _ in range(SEATS):
            silent.enter_context(dial(gateway))
        assert gateway.python("say(len(htc.Schedd().query()))") == 0
    assert "Dropped a stranger" in gateway.log()


@pytest.mark.parametrize("wish", ["REQUIRED", "NEVER"])
@pytest.mark.parametrize("version", [24, 25])
def test_a_client_gets_the_encryption_that_it_asks_for(gateway, version, wish):
    code = f"""
        htc.param["TOOL_LOG"], htc.param["TOOL_DEBUG"] = "{version}{wish}.log", "D_SECURITY:2"
        htc.enable_log()
        {COUNT_SLOTS}
    """
    assert gateway.python(code, version=version, SEC_CLIENT_ENCRYPTION=wish, SEC_CLIENT_INTEGRITY=wish) == 1
    assert ("enabled encryption" in gateway.read(f"{version}{wish}.log")) == (wish == "REQUIRED")


def test_a_client_without_fs_is_turned_away(gateway):
    with dial(gateway) as connection:
        assert offer(Stream(connection), methods=2) == 0
        assert connection.recv(1) == b""
    assert "does not offer FS" in gateway.log()


def test_the_pools_own_rules_hold(gateway):
    code = 'say([len(htc.Schedd().query()), failure(htc.Schedd().submit, htc.Submit({"executable": "/bin/true"}))])'
    count, refusal = gateway.python(code, USER_B)
    assert count == 0 and "DENY_WRITE" in refusal
    assert "root's jobs" in gateway.python(code, "root")[1]


def test_the_collector_is_found_by_its_address_file_too(gateway):
    assert gateway.python(COUNT_SLOTS, COLLECTOR_HOST="127.0.0.1:0") == 1


def test_no_user_can_pass_a_connection_in_as_the_manager_does(gateway):
    hatch = str(gateway.root / "local/run/cedar.sock")
    assert gateway.python(f"import os; say([os.path.exists({hatch!r}), os.access({hatch!r}, os.W_OK)])") == [
        True,
        False,
    ]


def test_a_personal_pool_serves_its_owner_alone(own_gateway):
    pool = own_gateway
    pool.config_file.write_text(
        f"ENABLE_CEDAR_GATEWAY = true\nLOCAL_DIR = {pool.work}/own\nCOLLECTOR_HOST = 127.0.0.1:0\n"
    )
    pool.run("condor_master")
    try:
        until((pool.work / "own/spool/.schedd_classad").exists, "the gateway to say where it is")
        cluster = pool.python('say(htc.Schedd().submit(htc.Submit({"executable": "/bin/true"})).cluster())')
        assert pool.finished(str(cluster), "ExitCode") == ["0"]
        assert pool.python(COUNT_SLOTS) >= 1
        address = pool.read("own/spool/.schedd_classad")
        code = f"say(failure(htc.Schedd(classad2.parseOne({address!r})).query))"
        assert "another user's personal pool" in pool.python(code, USER_B)
    finally:
        pool.run("condor_off", "-master", "-fast")
        until(lambda: not (pool.work / "own/spool/.schedd_classad").exists(), "the pool to stop")


def test_another_access_points_queue_is_reached_by_name(gateway, other):
    (other.root / "tokens.d").mkdir(mode=0o700)
    (token := other.root / "tokens.d/access").touch(mode=0o600)
    token.write_text(gateway.run("kuntur", "token", "access", user="root").stdout)
    other.launch(f"""
        DAEMON_LIST = MASTER SCHEDD
        ENABLE_CEDAR_GATEWAY = true
        SCHEDD_NAME = second@example.org
        MASTER_NAME = second@example.org
        COLLECTOR_HOST = 127.0.0.1:{gateway.port}
    """)
    until(lambda: len(gateway.lines("condor_status", "-schedd", "-af", "Name")) == 2, "the second access point")
    cluster = other.submit("executable = /bin/true\nhold = true\nqueue")
    assert gateway.theirs("condor_q", "-af", "ClusterId").stdout == ""
    assert gateway.theirs("condor_q", "-name", "second@example.org", "-af", "ClusterId").stdout == f"{cluster}\n"
    until((other.root / "local/spool/.schedd_classad").exists, "the second gateway")
    assert other.out(str(htcondor.commands() / "condor_q"), "-af", "ClusterId") == cluster
    status = ["env", "_CONDOR_COLLECTOR_HOST=127.0.0.1:0", str(htcondor.commands() / "condor_status")]
    assert other.out(*status, "-af", "TotalCpus") == gateway.out("condor_status", "-af", "TotalCpus")


def test_a_reconfig_switches_the_gateway_off_and_the_pool_goes_on(own_gateway):
    pool = own_gateway.start()
    pool.configure("SCHEDD_NAME = ap@example.org")
    pool.run("condor_reconfig", user="root")
    until(lambda: not pool.address_file.exists(), "the address to be withdrawn")
    assert pool.theirs("condor_status", check=False).returncode == 1
    assert pool.finished(pool.submit("executable = /bin/true\nqueue"), "ExitCode") == ["0"]


def test_a_folder_in_which_proofs_could_be_stolen_is_refused(gateway):
    config = gateway.config_file.read_text()
    gateway.config_file.write_text(f"{config}\nFS_LOCAL_DIR = {gateway.work}\n")
    refused = gateway.run("condor_reconfig", user="root", check=False)
    gateway.config_file.write_text(config)
    assert "one user can rename what another has made" in refused.stderr
