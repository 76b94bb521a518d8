"""Logs and files, when processes are killed and disks fill."""

import hashlib
import os
import random
import re
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from harness.files import daemon, helpers, hold_of, outcome, sandboxed
from harness.pool import USER_A, account, until
from harness.steps import open_gate, written


def lives(pool, log="log"):
    found = {}
    for code, proc in re.findall(r"(?m)^(00[015]) \(\d+\.(\d+)\.", pool.read(log)):
        found.setdefault(int(proc), []).append(int(code))
    return found


def test_events_and_files_arrive_once_through_kills_of_helpers_access_and_manager(pool):
    chance, count = random.Random(4), 300
    data = chance.randbytes(300_000)
    (pool.work / "data").write_bytes(data)
    commands = "transfer_input_files = data\noutput = out.$(Process)\nrequest_memory = 1"
    job = sandboxed(pool, "sha256sum < data", commands, count=count)
    victims = ["helpers"] * 12 + ["kuntur.access", "kuntur.manager"] * 2
    chance.shuffle(victims)
    for number, victim in enumerate(victims):
        until(lambda number=number: pool.events("log").count(5) >= 10 * number, "progress")
        time.sleep(chance.random() / 50)
        with suppress(psutil.Error):
            if victim == "helpers":
                parents = filter(None, (daemon(pool, "kuntur.access"), daemon(pool, "kuntur.worker")))
                for helper in [helper for parent in parents for helper in helpers(parent)]:
                    helper.kill()
            else:
                until(lambda victim=victim: daemon(pool, victim), victim).kill()
    pool.run("condor_wait", "-wait", "120", "log", job)
    assert lives(pool) == {proc: [0, 1, 5] for proc in range(count)}
    assert {pool.read(f"out.{proc}") for proc in range(count)} == {f"{hashlib.sha256(data).hexdigest()}  -\n"}
    assert not list(pool.work.glob(".kuntur*"))


def test_the_helper_is_the_user_and_so_is_the_log(pool):
    outcome(pool, sandboxed(pool, "true"))
    uid = account(USER_A).pw_uid
    assert [helper.uids() for helper in helpers(daemon(pool, "kuntur.access"))] == [(uid, uid, uid)]
    assert (pool.work / "log").stat().st_uid == uid


def test_a_huge_cluster_is_logged_in_order_before_condor_submit_returns(pool):
    job = pool.submit("executable = /bin/true\nrequirements = false\nlog = log\nqueue 9500")
    assert list(lives(pool).items()) == [(proc, [0]) for proc in range(9500)]
    pool.run("condor_rm", job)


def test_a_log_on_a_full_disk_holds_its_own_jobs_and_is_whole_once_there_is_room(pool):
    disk = pool.work / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16k,mode=777", "none", disk], check=False).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        (disk / "ballast").write_bytes(bytes(12288))
        stuck = pool.submit("executable = /bin/true\nrequirements = false\nlog = disk/log\nqueue 60")
        pool.reaches(stuck, "5")
        assert set(pool.queued(stuck, "HoldReasonCode", "HoldReasonSubCode")) == {"22 28"}
        job = sandboxed(pool, "echo fine; seq 9999 > big", 'transfer_output_remaps = "big = disk/big"')
        assert (hold_of(pool, job)[:2], pool.read("out")) == ((12, 28), "fine\n")
        subprocess.run(["mount", "-o", "remount,size=1m", disk], check=True)
        pool.run("condor_rm", stuck)
        until(lambda: len(pool.events("disk/log")) == 180, "the log to catch up")
        assert pool.events("disk/log") == [0] * 60 + [12] * 60 + [9] * 60
        assert sorted(os.listdir(disk)) == ["ballast", "log"]
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_output_that_was_on_its_way_when_the_job_was_removed_is_refused(pool):
    job = sandboxed(pool, f"echo up > {pool.work}/up; pause; echo late > result; echo $$ > {pool.work}/pid")
    written(pool, "up")
    (helper,) = helpers(daemon(pool, "kuntur.access"))
    helper.parent().suspend()
    helper.suspend()
    try:
        open_gate(pool)
        pid = int(written(pool, "pid"))
        until(lambda: not psutil.pid_exists(pid), "the job to end")
        pool.run("condor_rm", job)
        pool.finished(job, "JobStatus")
    finally:
        helper.parent().resume()
        helper.resume()
    pool.run("condor_wait", "-wait", "60", "log", job)
    outcome(pool, sandboxed(pool, "true"))
    assert not (pool.work / "result").exists()
