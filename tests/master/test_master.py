"""The master's own life: its lock, its daemons' restarts, and a reconfig."""

import os
import pwd
import re
import signal
import socket
import subprocess
import sys
import threading

import msgspec
import psutil
import pytest
from harness.machine import MANAGER_ONLY, Machine
from harness.pool import USER_A, USER_B, until
from harness.steps import alive

from kuntur.client.masters import ask_master
from kuntur.config import Config
from kuntur.errors import InputError
from kuntur.master import home, logfiles
from kuntur.protocol.admin import Switch
from kuntur.protocol.frames import frame
from kuntur.protocol.message import pack
from kuntur.protocol.supervision import CHANNEL_VARIABLE, Settings, Setup


@pytest.fixture(scope="module")
def running():
    with Machine() as machine:
        yield machine.start("")


@pytest.mark.pool
class TestARunningPool:
    def test_a_second_master_cannot_have_the_same_folders(self, running):
        assert f"process {running.master.pid}, already runs" in running.fails("condor_master", "-f")
        assert "already runs" in running.fails("condor_master")

    def test_nothing_listens_beyond_loopback_and_a_worker_nowhere(self, running):
        listening = {
            role: {each.laddr.ip for each in psutil.Process(daemon.pid).net_connections() if each.status == "LISTEN"}
            for role, daemon in running.daemons().items()
        }
        assert listening == {"manager": {"127.0.0.1"}, "access": {"127.0.0.1"}, "worker": set(), "local": set()}

    @pytest.mark.root
    def test_the_manager_has_an_account_of_its_own(self, running):
        manager, account = psutil.Process(running.daemons()["manager"].pid), home.manager_account(running.config)
        assert set(manager.uids()) == {account.uid} != {0}
        assert set(manager.gids()) == {account.gid}

    @pytest.mark.parametrize("role", ["manager", "access", "worker"])
    def test_a_daemon_that_is_killed_is_started_again_and_rejoins(self, running, role):
        pid = running.daemons()[role].pid
        os.kill(pid, signal.SIGKILL)
        until(lambda: (now := running.daemons()[role]).pid != pid and now.state == "running", f"a new {role}")
        until(lambda: running.run("condor_status", "-af", "Name", check=False).stdout, "the slot")
        assert f"The {role} was killed by SIGKILL" in running.log("MasterLog")

    @pytest.mark.parametrize(
        ("line", "cause"),
        [
            ("this is no setting", "sets nothing"),
            ("START = (true", "START"),
            ("PRIORITY_HALFLIFE = soon", "PRIORITY_HALFLIFE"),
            ("DENY_WRITE = +netgroup", "DENY_WRITE"),
            ("SPOOL = $(LOCAL_DIR)/elsewhere", "SPOOL cannot move"),
        ],
    )
    def test_a_reconfig_with_a_broken_file_keeps_the_old_config_and_says_why(self, running, line, cause):
        def colour():
            return running.run("condor_status", "-af", "Colour").stdout

        running.reconfigure('Colour = "red"\nSTARTD_ATTRS = Colour')
        until(lambda: colour() == "red\n", "the first colour")
        pids = [daemon.pid for daemon in running.daemons().values()]
        running.configure(f'Colour = "blue"\nSTARTD_ATTRS = Colour\n{line}')
        said = running.fails("condor_reconfig")
        running.configure("")
        assert re.search(rf"old config stays.*condor_config, line 10: .*{cause}", said)
        until(lambda: colour() == "red\n", "the old colour")
        assert [daemon.pid for daemon in running.daemons().values()] == pids

    def test_sighup_is_a_reconfig_and_its_findings_are_logged(self, running):
        running.configure('Colour = "green"\nSTARTD_ATTRS = Colour\nPRIORITY_HALFLIVE = 1')
        running.master.send_signal(signal.SIGHUP)
        until(lambda: running.run("condor_status", "-af", "Colour").stdout == "green\n", "the new colour")
        until(lambda: "PRIORITY_HALFLIVE" in running.log("MasterLog"), "the finding")

    def test_sigterm_stops_the_workers_then_the_access_point_then_the_manager(self, running):
        pids = [daemon.pid for daemon in running.daemons().values()]
        running.master.send_signal(signal.SIGTERM)
        assert running.master.wait(60) == 0
        stopped = re.findall(r"Stopping the (\w+): graceful", running.log("MasterLog"))
        running.start()
        assert stopped == ["worker", "local", "access", "manager"]
        assert not any(map(alive, pids))


@pytest.mark.pool
def test_daemons_that_were_turned_off_stay_off_through_a_reconfig_and_come_on_by_name(machine):
    machine.start("MASTER_NAME = here@").run("condor_off", "-schedd", "-startd")
    until(lambda: [each.state for each in machine.daemons().values()] == ["running", "off", "off", "off"], "the stop")
    machine.run("condor_reconfig")
    machine.run("condor_on", "-startd", "-name", "here@")
    assert [each.state for each in machine.daemons().values()] == ["running", "off", "running", "off"]


@pytest.mark.root
def test_an_ordinary_user_cannot_administer_the_master_unless_a_rule_names_them(pool):
    pool.start(f"ALLOW_ADMINISTRATOR = {USER_B}@example.org")
    for command in ("condor_reconfig", "condor_off", "condor_restart"):
        said = pool.run(command, check=False).stderr
        assert f"{USER_A}@example.org at 127.0.0.1 is refused ADMINISTRATOR permission: no entry of ALLOW_ADM" in said
    assert "may not read the pool's keys" in pool.run("condor_token_create", "-identity", "root", check=False).stderr
    assert "This pool is shared" in pool.run("kuntur", "down", user="root", check=False).stderr
    pool.run("condor_reconfig", user=USER_B)


@pytest.mark.pool
def test_without_f_the_master_goes_into_the_background_and_its_daemons_die_with_it(machine):
    machine.configure(MANAGER_ONLY)
    machine.run("condor_master", "-pidfile", "master.pid")
    facts = machine.facts()
    assert int((machine.root / "master.pid").read_text()) == facts.pid
    os.kill(facts.daemons[0].pid, signal.SIGSTOP)
    os.kill(facts.pid, signal.SIGKILL)
    until(lambda: not alive(facts.daemons[0].pid), "the manager to die")


@pytest.mark.pool
def test_without_f_the_command_returns_when_the_pool_serves(machine):
    machine.configure("")
    machine.run("condor_master")
    facts = machine.facts()
    try:
        assert {daemon.state for daemon in facts.daemons} == {"running"}
    finally:
        os.kill(facts.pid, signal.SIGTERM)
        until(lambda: not alive(facts.pid), "the master to stop")


@pytest.mark.pool
def test_a_shutdown_ordered_during_a_restart_is_not_lost(machine):
    machine.start(MANAGER_ONLY)
    ask_master(machine.config, Switch("restart"))
    ask_master(machine.config, Switch("off", daemons=["MASTER"]))
    assert machine.master.wait(30) == 0


@pytest.mark.pool
def test_a_daemon_that_cannot_start_is_retried_ever_more_slowly_until_a_reconfig_mends_it(machine):
    machine.start(MANAGER_ONLY + "SERVER_CERTIFICATE_LIFETIME = long")
    until(lambda: machine.daemons()["manager"].failures >= 3, "three failures")
    pauses = [float(pause) for pause in re.findall(r"starts again in ([\d.]+) s", machine.log("MasterLog"))]
    assert pauses[0] < pauses[1] < pauses[2]
    assert "line 9: SERVER_CERTIFICATE_LIFETIME" in machine.run("kuntur", "status", check=False).stdout
    machine.reconfigure(MANAGER_ONLY)
    until(lambda: machine.daemons()["manager"].state == "running", "the manager")


@pytest.mark.pool
def test_a_port_that_is_taken_is_reported_at_the_line_that_names_it(machine):
    machine.configure(MANAGER_ONLY)
    with socket.create_server(("127.0.0.1", machine.port)):
        said = machine.fails("condor_master")
    assert f"line 6: The manager cannot listen on 127.0.0.1, port {machine.port}" in said


@pytest.mark.pool
def test_a_master_waits_for_the_port_that_its_predecessors_manager_still_has(machine):
    def let_go():
        until(lambda: (machine.root / "local/log/MasterLog").exists() and machine.log("MasterLog"), "the master")
        threading.Timer(0.5, taken.close).start()

    with socket.create_server(("127.0.0.1", machine.port)) as taken:
        threading.Thread(target=let_go).start()
        assert machine.start(MANAGER_ONLY).daemons()["manager"].state == "running"


@pytest.mark.parametrize(("is_master_dead", "printed"), [(False, "worked\n"), (True, "")])
def test_a_daemon_whose_master_died_while_it_was_starting_does_no_work(machine, is_master_dead, printed):
    program = "from kuntur.daemon import run_daemon\nasync def main(_): print('worked')\nrun_daemon('SCHEDD', main)"
    settings = Settings(msgspec.Raw(msgspec.msgpack.encode(machine.config.to_wire())))
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(frame(pack(Setup("access", settings, is_shared=False))))
        if is_master_dead:
            ours.close()
        environ = machine.env | {CHANNEL_VARIABLE: str(theirs.fileno())}
        said = subprocess.check_output(
            [sys.executable, "-c", program], env=environ, pass_fds=[theirs.fileno()], text=True
        )
    assert said == printed


def test_the_managers_account_is_condor_ids_or_else_one_that_no_user_has():
    assert home.manager_account(Config.from_text("CONDOR_IDS = 4321.8765"))[:2] == (4321, 8765)
    names = {entry.pw_uid: entry.pw_name for entry in pwd.getpwall()}
    assert names.get(home.manager_account(Config.from_text("")).uid) in (None, "kuntur", "condor")


@pytest.mark.parametrize("ids", ["0.0", "condor", "64", "-1.-1"])
def test_condor_ids_cannot_be_root_or_a_name(ids):
    with pytest.raises(InputError, match="line 1: CONDOR_IDS"):
        home.manager_account(Config.from_text(f"CONDOR_IDS = {ids}"))


def test_a_log_past_its_limit_moves_aside_under_the_daemon_that_writes_it(tmp_path):
    config = Config.from_text(f"LOG = {tmp_path}\nMAX_DEFAULT_LOG = 1 Kb")
    with logfiles.open_log(config, "Log") as log:
        for text in (b"a" * 1024, b"b", b"c"):
            os.write(log.fileno(), text)
            logfiles.rotate(config, "Log")
    assert (tmp_path / "Log.old").read_bytes() == b"a" * 1024 + b"b"
    assert (tmp_path / "Log").read_bytes() == b"c"
