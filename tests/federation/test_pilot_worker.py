"""`kuntur worker`, started by hand by an ordinary account, for a shared pool on loopback."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest
from harness.pool import IDLE, RUNNING, USER_A, USER_B, account, until
from harness.steps import daemons

SAVES_ITS_WORK = "trap 'sleep 1; echo saved > work; exit 1' TERM; touch {}/began; sleep 600 & wait"


@pytest.fixture
def pool(pool):
    pool.launch("DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD")
    until(lambda: pool.run("condor_q", check=False).returncode == 0, "the pool")
    pool.write("scratch/.keep", "")
    return pool


def issue(pool, *flags, users=(USER_A,)):
    pool.write("token", pool.out("kuntur", "token", "pilot", *users, *flags, user="root") + "\r\n")


def command(pool, *flags):
    return ["kuntur", "worker", f"127.0.0.1:{pool.port}", "--token-file=token", "--scratch=scratch", *flags]


@contextmanager
def pilot(pool, *flags, **variables):
    who, environment = account(USER_A), {"PATH": pool.env["PATH"], **variables}
    options = {"cwd": pool.work, "env": environment, "user": who.pw_uid, "group": who.pw_gid, "extra_groups": []}
    with subprocess.Popen(command(pool, *flags), stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            until(lambda: process.poll() is not None or slots(pool, "Name"), "the pilot to join")
            assert process.poll() is None, process.stderr.read()
            started = psutil.Process(process.pid).children(recursive=True)
            yield process
        finally:
            process.terminate()
    assert not [each for each in started if each.is_running()]
    assert os.listdir(pool.work / "scratch") == [".keep"]


def slots(pool, *attributes):
    return pool.lines("condor_status", "-constraint", "PartitionableSlot", "-af", *attributes)


def job(pool, script, *lines, user=USER_A):
    path = pool.write(f"job{len(os.listdir(pool.work))}", f"#!/bin/sh\n{script}\n", user)
    return pool.submit("\n".join([f"executable = {path}", *lines, "queue"]), user=user)


def refusal(pool):
    done = pool.run(*command(pool), check=False)
    assert done.returncode == 1
    return done.stderr


def test_a_pilot_outlives_its_token_and_its_manager(pool):
    running = job(pool, f"until [ -e {pool.work}/go ]; do sleep 0.1; done; echo done", "output = out")
    issue(pool, "--lifetime=5", "--uses=2")
    expires = time.time() + 5
    with pilot(pool, "--idle=2") as process:
        pool.reaches(running, RUNNING)
        time.sleep(max(expires - time.time(), 0))
        assert "expired" in refusal(pool)
        os.kill(daemons(pool)["manager"], signal.SIGKILL)
        (pool.work / "go").touch()
        assert (pool.finished(running, "ExitCode", "NumJobStarts"), pool.read("out")) == (["0 1"], "done\n")
        assert process.wait(60) == 0
        assert "has had no job for 2 seconds" in process.stderr.read()


def test_a_pilots_token_is_good_for_one_join_and_nothing_else(pool):
    issue(pool)

    def listed():
        rows = [row.split() for row in pool.lines("kuntur", "token", "--list", user="root")]
        return [(row[2], row[-1]) for row in rows if row[1] == "pilot"]

    assert listed() == [("valid", f"{USER_A}@example.org")]
    assert "pilot's token" in pool.run("kuntur", "join", "127.0.0.1", "-t", "token", check=False).stderr
    assert "ADMINISTRATOR" in pool.run("kuntur", "token", "pilot", check=False).stderr
    assert "ADMINISTRATOR" in pool.run("kuntur", "pilots", check=False).stderr
    with pilot(pool):
        assert "has been used" in refusal(pool)
        assert listed()[0][0] == "used"
        pool.run("kuntur", "token", "--revoke", *slots(pool, "PilotTokenId"), user="root")
        until(lambda: not slots(pool, "Name"), "the pilot to be shut out")
        assert listed()[0][0] == "revoked"
    pool.write("token", pool.out("kuntur", "token", "worker", user="root"))
    assert "not a pilot's" in refusal(pool)


def test_it_takes_only_the_jobs_that_are_its_users_and_would_end_in_time(pool):
    issue(pool, "--stay=1h")
    strangers = job(pool, "true", user=USER_B)
    too_long = [job(pool, "true", line) for line in ("allowed_job_duration = 3590", "+MaxRuntimeHours = 1")]
    with pilot(pool, "--site=lab", "--retire=10m"):
        assert pool.finished(job(pool, "true", "allowed_execute_duration = 3000"), "ExitCode") == ["0"]
        assert [pool.queued(each, "JobStatus") for each in (strangers, *too_long)] == [[IDLE]] * 3
        assert "GLIDEIN_ToDie" in pool.out("kuntur", "why", f"{too_long[0]}.0")
        site, retires, dies = slots(pool, "GLIDEIN_Site", "GLIDEIN_ToRetire", "GLIDEIN_ToDie")[0].split()
        assert (site, int(dies) - int(retires)) == ("lab", 600)
        assert 3400 < int(dies) - time.time() < 3600 - 25


@pytest.mark.parametrize("ending", ["SIGTERM", "time is up"])
def test_at_its_end_a_job_saves_its_work_and_is_queued_again(pool, ending):
    issue(pool)
    transfer = "should_transfer_files = YES\nwhen_to_transfer_output = ON_EXIT_OR_EVICT"
    saving = job(pool, f"cat work && exit; {SAVES_ITS_WORK.format(pool.work)}", transfer, "output = out")
    with pilot(pool, *["--lifetime=16", "--retire=0"] * (ending != "SIGTERM")) as process:
        until((pool.work / "began").exists, "the job")
        if ending == "SIGTERM":
            process.terminate()
        assert process.wait(60) == 0
        assert ending in process.stderr.read()
    assert pool.queued(saving, "JobStatus") == [IDLE]
    issue(pool)
    with pilot(pool):
        assert (pool.finished(saving, "ExitCode"), pool.read("out")) == (["0"], "saved\n")


def test_once_retired_it_finishes_its_job_and_starts_no_other(pool):
    issue(pool)
    script = f"mkdir -p closed/in; chmod 0 closed; until [ -e {pool.work}/go ]; do sleep 0.1; done"
    first, second = job(pool, script), job(pool, script)
    with pilot(pool, "--lifetime=100", "--grace=0", "--retire=73", "--set=NUM_CPUS=1") as process:
        until(lambda: "retired" in slots(pool, "ClosedReason")[0], "the pilot to retire")
        (pool.work / "go").touch()
        assert process.wait(60) == 0
    assert (pool.finished(first, "ExitCode"), pool.queued(second, "NumJobStarts")) == (["0"], ["0"])


def test_it_offers_only_the_gpus_of_its_allocation(pool):
    rows = (f"echo '{n}, GPU-{n}aaaaaaa-0, 40960, 8.0, 00000000:17:00.0, Enabled, 550.54, A100'" for n in range(3))
    path = f"{pool.write('bin/nvidia-smi', '#!/bin/sh' + ''.join(chr(10) + row for row in rows)).parent}:"
    slurm = {"SLURM_JOB_ID": "1", "SLURM_JOB_END_TIME": str(int(time.time()) + 3600), "PATH": path + pool.env["PATH"]}
    issue(pool, "--uses=2")
    with pilot(pool, **slurm, SLURM_JOB_GPUS="1", CUDA_VISIBLE_DEVICES="1"):
        assert slots(pool, "AssignedGPUs") == ["GPU-1aaaaaaa"]
    with pilot(pool, **slurm):
        assert slots(pool, "TotalGPUs ?: 0") == ["0"]


def test_a_worker_that_cannot_start_ends_its_pilot_with_the_cause(pool):
    issue(pool)
    done = pool.run(*command(pool, "--set=USER_JOB_WRAPPER=/missing"), check=False)
    assert (done.returncode, "USER_JOB_WRAPPER names /missing" in done.stderr) == (1, True)
    assert os.listdir(pool.work / "scratch") == [".keep"]
