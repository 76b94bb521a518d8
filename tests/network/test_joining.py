"""Building a pool with kuntur init, token and join, and administering its machines from the manager's."""

import re

import pytest
from harness.machine import Machine
from harness.pool import until

from kuntur.security.keys import PoolKeys
from kuntur.security.tokens import issue

pytestmark = pytest.mark.pool


@pytest.fixture(scope="module")
def manager():
    with Machine() as manager:
        manager.said = manager.run("kuntur", "init", manager.address, "--domain", "example.org", "--no-worker").stdout
        yield manager


@pytest.fixture(scope="module")
def node(manager):
    with Machine() as node:
        append(node, "NETWORK_HOSTNAME = node7.example.org\n")
        manager.run("kuntur", "token", "worker", "--output", f"{node.root}/worker.token")
        node.run("kuntur", "join", manager.address, "--token-file", "worker.token")
        slots_are(manager, "node7.example.org")
        yield node


@pytest.fixture
def stranger():
    with Machine() as stranger:
        yield stranger


def append(machine, text):
    with machine.config_file.open("a") as file:
        file.write(text)


def slots_are(manager, wanted, attribute="Machine"):
    until(lambda: manager.run("condor_status", "-af", attribute).stdout.strip() == wanted, f"slots with {wanted!r}")


def test_init_shows_the_fingerprint_and_how_to_add_a_worker(manager):
    assert re.search(r"fingerprint [0-9a-f]{64}\.", manager.said)
    assert f"kuntur join {manager.address} --token-file" in manager.said
    assert set(manager.daemons()) == {"manager", "access", "local"}


def test_init_keeps_the_rest_of_a_config_and_replaces_only_its_own_lines(stranger):
    append(stranger, "# café\r\nMEMORY = 1024")
    before = stranger.config_file.read_bytes()
    for port in (1001, 1002):
        stranger.run("kuntur", "init", f"127.0.0.1:{port}", "--no-start")
    assert stranger.config_file.read_bytes().startswith(before)
    assert re.findall(r"COLLECTOR_HOST = (.*)", stranger.config_file.read_text()) == ["127.0.0.1:1002"]
    assert stranger.config.integer("MEMORY") == 1024


def test_a_joined_worker_keeps_its_token_private_and_can_query_the_pool(node):
    assert (node.root / "tokens.d/kuntur-startd").stat().st_mode & 0o777 == 0o600
    assert node.run("condor_status", "-af", "Machine").stdout == "node7.example.org\n"
    assert "issued on the manager's machine" in node.fails("kuntur", "token", "worker")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda manager: issue(PoolKeys.new(), "condor@x", "worker"), "certificate cannot be trusted"),
        (lambda manager: manager.run("kuntur", "token", "user", "alice").stdout, "not a machine's"),
        (lambda manager: manager.run("kuntur", "token", "worker").stdout[:-20], "line 1: This is not a whole token"),
        (lambda manager: manager.run("condor_token_create", "-identity", "guest").stdout, "no entry of ALLOW_DAEMON"),
        (lambda manager: "", "holds 0 tokens"),
    ],
)
def test_a_join_with_the_wrong_token_says_why_and_changes_nothing(manager, stranger, make, cause):
    before = stranger.config_file.read_text()
    (stranger.root / "token").write_text(make(manager))
    assert cause in stranger.fails("kuntur", "join", manager.address, "--token-file", "token")
    assert stranger.config_file.read_text() == before
    assert not (stranger.root / "tokens.d").exists()


def test_an_access_point_joins_with_the_domain_of_its_token_and_has_its_own_queue(manager, stranger):
    append(stranger, "SCHEDD_NAME = second@lab.org\n")
    token = manager.run("kuntur", "token", "access", "--domain", "lab.org").stdout
    stranger.run("kuntur", "join", manager.address, "--token-file", "-", stdin=token)
    assert re.search(r"succeeded as \S+@lab\.org", stranger.run("condor_ping", "WRITE").stdout)
    assert "second@lab.org" in manager.run("condor_q", "-name", "second@lab.org").stdout
    assert "no entry of ALLOW_ADMINISTRATOR" in stranger.fails("condor_reconfig", "-all")


def test_a_user_with_a_token_reaches_the_pool_from_a_machine_with_no_daemons(manager, node, stranger):
    assert "You hold no token" in stranger.fails("condor_status", "-pool", manager.address)
    stranger.hold(manager.run("kuntur", "token", "user", "alice").stdout)
    assert stranger.run("condor_status", "-pool", manager.address, "-af", "Machine").stdout == "node7.example.org\n"
    done = stranger.run("condor_ping", "-pool", manager.address, "-table", "WRITE", "ADMINISTRATOR", check=False)
    assert [row.split()[-2:] for row in done.stdout.splitlines()[1:]] == [
        ["ALLOW", "alice@example.org"],
        ["DENY", "alice@example.org"],
    ]
    assert done.returncode == 1
    assert "kuntur token administrator" in stranger.fails("condor_off", "-pool", manager.address, "-name", "node7")


def test_a_worker_is_reconfigured_from_the_manager_and_a_broken_file_is_reported_there(manager, node):
    append(node, 'Rack = "b"\nSTARTD_ATTRS = Rack\n')
    said = manager.run("condor_reconfig", "-name", "node7").stdout
    assert said == 'Sent "Reconfig" command to master node7\n'
    slots_are(manager, "b", "Rack")
    good = node.config_file.read_text()
    append(node, "broken line\n")
    for command in ("condor_reconfig", "condor_restart"):
        assert f"{node.config_file}, line" in manager.fails(command, "slot1@node7.example.org")
    node.config_file.write_text(good)


def test_a_worker_is_turned_off_and_on_and_restarted_from_the_manager(manager, node):
    manager.run("condor_off", "-fast", "-startd", "-constraint", 'Machine == "node7.example.org"')
    slots_are(manager, "")
    manager.run("condor_on", "-name", "node7.example.org")
    slots_are(manager, "node7.example.org")
    started_at = node.facts().started_at
    manager.run("condor_restart", "node7")
    until(lambda: (facts := node.facts()) and facts.started_at > started_at, "the restart")
    slots_are(manager, "node7.example.org")
    until(lambda: manager.run("condor_reconfig", "node7", check=False).returncode == 0, "the master to be back")


def test_a_machine_or_a_daemon_that_is_not_there_is_named(manager, node):
    assert "It has node7.example.org, " in manager.fails("condor_off", "-name", "node8")
    assert "has no SCHEDD" in manager.fails("condor_off", "-schedd", "-name", "node7")


def test_a_workers_own_rules_can_shut_out_an_administrator_of_the_pool(manager, node):
    good = node.config_file.read_text()
    append(node, "ALLOW_ADMINISTRATOR = */192.0.2.1\n")
    node.run("condor_reconfig")
    assert "no entry of ALLOW_ADMINISTRATOR matches" in manager.fails("condor_reconfig", "node7")
    node.config_file.write_text(good + "ALLOW_ADMINISTRATOR = $(CONDOR_HOST)\n")
    node.run("condor_reconfig")
    manager.run("condor_reconfig", "node7")


def test_a_worker_with_no_token_says_what_it_needs_and_joins_when_it_gets_one(manager, stranger):
    stranger.start(f"DAEMON_LIST = MASTER STARTD\nCOLLECTOR_HOST = {manager.address}\nSTARTD_NAME = late@example.org")
    until(lambda: "kuntur token worker" in stranger.run("kuntur", "status", check=False).stdout, "the advice")
    stranger.hold(manager.run("condor_token_create", "-identity", "condor", "-authz", "ADVERTISE_STARTD").stdout)
    until(lambda: "late@" in manager.run("condor_status").stdout, "the slot")
    until(lambda: manager.run("condor_reconfig", "late@example.org", check=False).returncode == 0, "its master")
