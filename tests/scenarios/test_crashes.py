"""The promises, against real daemons that are killed while they work."""

import os
import random
import re
import signal
import subprocess
import time
from collections import Counter

import pytest
from harness.pool import RUNNING, until
from harness.steps import TERMINATED, alive, daemons, gated, open_gate, written

JOBS = 240
NOTE_EACH_START = """
    #!/bin/sh
    echo "$1" >> "$2/starts"
    sleep 0.0$(($1 % 10))
    echo "result $1" > "result.$1"
"""


def kill(pool, role):
    os.kill(until(lambda: daemons(pool).get(role), f"the {role} to run"), signal.SIGKILL)
    if role == "master":
        pool.master.wait()
        pool.launch()


def events_by_job(pool):
    events = {}
    for code, job in re.findall(r"(?m)^(\d{3}) \((\d+\.\d+)\.\d+\)", pool.read("log")):
        events.setdefault(job, []).append(int(code))
    return events


@pytest.mark.parametrize(("seed", "transfer"), [(1, "NO"), (2, "YES"), (3, "YES")])
def test_killing_daemons_under_load_loses_no_job_runs_none_twice_and_doubles_no_event(pool, seed, transfer):
    rng = random.Random(seed)
    pool.write("job.sh", NOTE_EACH_START)
    pool.write("starts", "")
    job = pool.start().submit(f"""
        executable = job.sh
        arguments = $(Process) {pool.work}
        should_transfer_files = {transfer}
        log = log
        queue {JOBS}
    """)
    victims = ["master", "manager", "access", "worker"] * 2
    rng.shuffle(victims)
    for victim, starts in zip(victims, sorted(rng.sample(range(JOBS - 20), len(victims))), strict=True):
        until(lambda starts=starts: len(pool.read("starts").split()) >= starts, f"{starts} starts")
        time.sleep(rng.random() / 10)
        kill(pool, victim)

    until(lambda: pool.events("log").count(TERMINATED) >= JOBS, "every job to end", 120)
    until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")
    assert pool.finished(job, "ExitCode", "NumJobStarts") == ["0 1"] * JOBS
    assert Counter(pool.read("starts").split()) == {str(proc): 1 for proc in range(JOBS)}
    assert [pool.read(f"result.{proc}") for proc in range(JOBS)] == [f"result {proc}\n" for proc in range(JOBS)]
    milestones = [[code for code in codes if code != 6] for codes in events_by_job(pool).values()]
    assert milestones == [[0, 1, TERMINATED]] * JOBS


@pytest.mark.parametrize("seed", [1, 2])
def test_a_submission_during_a_crash_is_queued_whole_and_once_or_reported_as_failed(pool, seed):
    rng = random.Random(seed)
    pool.write("many.sub", "executable = /bin/true\narguments = $(Process)\nhold = true\nlog = log\nqueue 9000\n")
    pool.start()
    accepted = []
    for victim in ("manager", "access", "manager"):
        until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")
        pid = daemons(pool)[victim]
        with subprocess.Popen(["sh", "-c", f"sleep {0.1 + rng.random() / 4:.2f}; kill -9 {pid}"]):
            done = pool.run("condor_submit", "-terse", "many.sub", check=False)
        accepted += [done.stdout.partition(".")[0]] * (done.returncode == 0)
    until(lambda: pool.run("condor_q", check=False).returncode == 0, "the queue to answer")
    assert accepted
    assert Counter(pool.lines("condor_q", "-af", "ClusterId")) == dict.fromkeys(accepted, 9000)
    assert pool.events("log").count(0) == 9000 * len(accepted)


def test_a_killed_keepers_job_is_dead_before_it_runs_again(pool):
    job = gated(pool.start(), "log = log", first=f"echo $$ $PPID >> {pool.work}/starts")
    first, keeper = map(int, written(pool, "starts").split())
    pool.reaches(job, RUNNING)
    os.kill(keeper, signal.SIGKILL)
    until(lambda: len(pool.read("starts").splitlines()) == 2, "the job to start again")
    assert not alive(first)
    open_gate(pool)
    assert pool.finished(job, "ExitCode", "NumJobStarts") == ["0 2"]


def test_a_job_is_killed_when_its_lease_ends_and_only_then_started_again(pool):
    job = gated(pool.start(), "+JobLeaseDuration = 6", first=f"echo $$ >> {pool.work}/starts")
    first = int(written(pool, "starts"))
    worker = daemons(pool)["worker"]
    os.kill(worker, signal.SIGSTOP)
    try:
        until(lambda: pool.queued(job, "JobStatus") != [RUNNING], "the lease to end")
        assert not alive(first)
    finally:
        os.kill(worker, signal.SIGCONT)
    open_gate(pool)
    assert pool.finished(job, "ExitCode") == ["0"]
    assert len(pool.read("starts").split()) == 2


@pytest.fixture
def small_disk(pool):
    folder = pool.root / "small"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m,mode=755", "tmpfs", folder], check=True)
    yield folder
    pool.stop()
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("reserve", [4, 0])
def test_a_full_disk_refuses_new_work_by_name_and_damages_nothing(pool, small_disk, reserve):
    pool.start(f"SPOOL = {small_disk}/spool\nSTORE_RESERVED_MB = {reserve}\n")
    running = gated(pool, "log = log", first=f"echo started >> {pool.work}/starts")
    held = gated(pool, "hold = true", count=3)
    written(pool, "starts")
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/ballast", "bs=4k"], capture_output=True, check=False)

    pool.write("more.sub", "executable = /bin/true\narguments = $(Process)\nqueue 5000\n")
    refused = pool.run("condor_submit", "more.sub", check=False)
    assert refused.returncode == 1
    assert "full" in refused.stderr
    assert "SPOOL" in refused.stderr
    open_gate(pool)
    time.sleep(1)
    assert pool.queued(held, "ProcId") == ["0", "1", "2"]

    (small_disk / "ballast").unlink()
    assert pool.finished(running, "ExitCode", "NumJobStarts") == ["0 1"]
    until(lambda: TERMINATED in pool.events("log"), "the termination event")
    assert [code for code in pool.events("log") if code != 6] == [0, 1, TERMINATED]
    pool.stop()
    assert pool.start().lines("condor_q", "-af", "ClusterId") == [held] * 3
    assert pool.finished(gated(pool), "ExitCode") == ["0"]
