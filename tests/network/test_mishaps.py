"""What an administrator is told when machines go away, fail their jobs or are set up wrongly."""

import asyncio
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.machine import MANAGER_ONLY, Machine
from harness.pool import until

from kuntur.durable import write_whole
from kuntur.manager import succession
from kuntur.protocol.websocket import WebSocketTransport
from kuntur.security.keys import KEYS_FILE, PoolKeys
from kuntur.security.tokens import fingerprint


def test_a_peer_that_is_gone_before_its_ping_is_answered_ends_the_link_quietly():
    class Socket:
        async def receive(self):
            raise ConnectionResetError

    assert asyncio.run(WebSocketTransport(Socket()).receive()) is None


def test_a_file_that_cannot_be_written_is_named_and_its_draft_is_not(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        write_whole(f"{tmp_path}/absent/token", "", 0o600)
    assert raised.value.filename == f"{tmp_path}/absent/token"


@pytest.mark.pool
def test_a_mistaken_backup_or_restore_names_the_file_and_harms_nothing():
    with Machine() as manager:
        manager.start(MANAGER_ONLY).run("kuntur", "backup", "whole")
        assert "is a folder" in manager.fails("kuntur", "backup", "local")
        assert "absent/backup" in manager.fails("kuntur", "backup", "absent/backup")
        assert "the store itself" in manager.fails("kuntur", "backup", "local/spool/manager/queue.sqlite")
        (manager.root / "short").write_bytes((manager.root / "whole").read_bytes()[:5000])
        for name in ("short", "condor_config"):
            assert manager.fails("kuntur", "restore", "--force", name).startswith(f"ERROR: {name} is not a backup")
        manager.run("kuntur", "status")


@pytest.mark.parametrize(("has_same_keys", "seconds", "may"), [(True, 60, True), (False, 60, False), (False, 5, True)])
def test_a_manager_with_other_keys_takes_over_only_from_what_may_be_its_last_run(
    monkeypatch, has_same_keys, seconds, may
):
    keys, clock = PoolKeys.new(), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(succession, "time", clock)

    async def read(_):
        return fingerprint(keys if has_same_keys else PoolKeys.new())

    daemon = SimpleNamespace(setup=SimpleNamespace(keys=keys.to_text()), master=SimpleNamespace(send=id), ready=id)
    standby = succession.Succession(daemon, SimpleNamespace(read=read))
    clock.monotonic = lambda: seconds
    assert asyncio.run(standby.may_take_over()) == may


@pytest.mark.pool
def test_a_standby_says_that_it_is_one_and_whether_it_has_the_leaders_keys(postgresql):
    config = f"{MANAGER_ONLY}STORE_URL = {postgresql.new_url()}\nSEC_PASSWORD_DIRECTORY = $(LOCAL_DIR)/keys\n"
    with Machine() as leader, Machine() as standby:
        leader.start(config)
        until(lambda: leader.run("condor_userprio", check=False).returncode == 0, "the leader")
        standby.start(config)
        until(lambda: "has other keys" in standby.run("kuntur", "status", check=False).stdout, "the complaint")
        standby.stop()
        shutil.copy(Path(leader.root, "local/keys", KEYS_FILE), standby.root / "local/keys")
        standby.start()
        until(lambda: standby.daemons()["manager"].note.startswith("Standing by"), "the standby")
        assert standby.daemons()["manager"].trouble == ""
        leader.stop()
        until(lambda: not standby.daemons()["manager"].note, "the standby to lead")
        standby.run("condor_userprio")


@pytest.mark.pool
@pytest.mark.root
def test_a_worker_that_fails_every_job_is_shown_closed_reopened_by_hand_and_missed_when_gone(pool):
    def why(subject):
        return json.loads(pool.out("kuntur", "why", "--json", subject))

    pool.start()
    with Machine() as hole:
        hole.hold(pool.out("kuntur", "token", "worker", user="root"))
        hole.start(f"""
            COLLECTOR_HOST = 127.0.0.1:{pool.port}
            DAEMON_LIST = MASTER STARTD
            NETWORK_HOSTNAME = hole.example.org
            NUM_CPUS = 2
            MEMORY = 1024
        """)
        until(lambda: "hole.example.org" in pool.lines("condor_status", "-af", "Machine"), "the worker")
        pool.write("job.sh", f"#!/bin/sh\ncase $PWD in {hole.root}/*) exit 1;; esac; sleep 0.2\n").chmod(0o755)
        job = pool.submit("executable = job.sh\nshould_transfer_files = YES\nqueue 20\n")
        assert pool.finished(job, "ExitCode") == ["0"] * 20
        assert "hole.example.org is closed" in pool.run("condor_status").stderr
        assert "kuntur why hole.example.org" in pool.run("kuntur", "status", user="root").stdout
        assert "condor_drain -cancel" in why("hole")["remedy"]
        assert pool.run("condor_drain", "-cancel", "hole", user="root").stderr == ""
        assert pool.run("condor_status").stderr == ""

        job = pool.submit("""
            executable = /bin/sleep
            arguments = 60
            requirements = Machine == "hole.example.org"
            queue
        """)
        until(lambda: why(job)["cause"] == "running", "the job")
        pool.run("kuntur", "token", "--revoke", "condor@example.org", user="root")
        until(lambda: why(job)["cause"] == "disconnected", "the link to close")
        assert (why("hole")["cause"], why("hole")["facts"]["jobs"]) == ("disconnected", 1)
        pool.run("condor_rm", job)
        assert any(entry["event"].startswith("Started on") for entry in why(job)["timeline"])
