"""`kuntur pilots` as a researcher uses it: a personal pool on a login node, and a real Slurm or a second pool."""

import os
import re
import signal
import time

import pytest
from harness.pool import IDLE, RUNNING, USER_A, USER_B, until
from harness.researcher import Researcher

WHERE = ("GLIDEIN_Site", "GLIDEIN_SiteWMS", "GLIDEIN_SiteWMS_Queue", "GLIDEIN_SiteWMS_JobId", "GLIDEIN_SiteWMS_Slot")


@pytest.fixture
def ann(slurm):
    researcher = Researcher(slurm, "PILOT_TOKEN_SECONDS = 6")
    researcher.run("kuntur", "up", "--listen")
    return researcher


def every_pilot(slurm, fields="%i"):
    return slurm.queue(fields, "--states=all")


def assert_nothing_is_left(ann):
    until(lambda: not ann.slurm.queue(), "Slurm's queue to empty")
    assert (ann.slurm.job_processes(), os.listdir(ann.scratch), ann.slots("Name")) == ([], [], [])


def test_1000_short_jobs_run_through_at_most_two_pilots_which_then_leave(ann, slurm):
    misfit = ann.shell_job("true", "request_cpus = 3")
    jobs = ann.shell_job("echo $1 $(hostname) >> ran", "arguments = $(Process)", count=1000)
    factory = ann.start("kuntur", "pilots", "--max=2", "--cpus=2", "--idle=2")
    assert ann.finished(jobs, "ExitCode", "NumJobStarts") == ["0 1"] * 1000
    assert sorted(ann.login.read("ran").splitlines()) == sorted(f"{number} cluster" for number in range(1000))
    assert_nothing_is_left(ann)
    assert every_pilot(slurm, "%u %C %T") == [f"{USER_A} 2 COMPLETED"] * 2
    assert f"such as {misfit}.0: RequestCpus is 3, and PILOT_CPUS allows 2" in ann.out("kuntur", "pilots", "--status")
    assert "already runs" in ann.run("kuntur", "pilots", check=False).stderr
    factory.send_signal(signal.SIGINT)
    assert factory.wait(60) == 0
    assert ann.run("kuntur", "pilots", "--status", check=False).returncode == 1


def test_failing_pilots_are_tried_ever_more_rarely_until_one_works(ann, slurm):
    broken = ann.login.write("broken", "")
    jobs = ann.shell_job("true", count=8)
    wrapper = f'#!/bin/sh\nif [ -e {broken} ]; then echo no python here >&2; exit 9; fi\nexec kuntur "$@"\n'
    flags = ["--cpus=2", "--max=2", "--idle=1", "--backoff=1", "--until-done"]
    factory = ann.start("kuntur", "pilots", *flags, f"--command={ann.login.write('wrapper', wrapper)}")
    ann.hears("backs off for 4 seconds, after 3 failure(s)")
    assert re.search(r"exited with status 9\. Its output, in \S+, ends: no python here", ann.said)
    assert set(every_pilot(slurm, "%T")) == {"FAILED"}
    assert len(every_pilot(slurm)) <= 4
    broken.unlink()
    assert factory.wait(60) == 0
    assert ann.finished(jobs, "ExitCode") == ["0"] * 8
    assert_nothing_is_left(ann)


def test_a_refusal_is_told_in_slurms_words_and_its_pause_lasts_until_the_settings_change(ann):
    job = ann.shell_job("true")
    assert "'kuntur pilots' gets some" in ann.out("kuntur", "why", job)
    for _ in range(2):
        factory = ann.start("kuntur", "pilots", "--queue=nowhere", "--backoff=1h")
        status = until(
            lambda: "backs off" in (said := ann.run("kuntur", "pilots", "--status", check=False).stdout) and said,
            "the pause",
        )
        assert "invalid partition" in status.lower() and "after 1 failure" in status and "0 on the way" in status
        factory.send_signal(signal.SIGINT)
        assert factory.wait(60) == 0
    ann.start("kuntur", "pilots", "--backoff=1h")
    assert ann.finished(job, "ExitCode") == ["0"]


def test_it_says_that_a_pilot_is_too_large_for_every_node(ann):
    ann.shell_job("true", count=6)
    ann.start("kuntur", "pilots", "--cpus=16")
    ann.hears("A pilot of 6 core(s), 1024 MB is queued.")
    ann.hears("No wait will mend that: lower PILOT_CPUS")


def test_killed_it_finds_its_pilots_again_and_stopped_it_leaves_none(ann, slurm):
    ann.shell_job("trap 'sleep 1; touch saved; exit 1' TERM; touch began; sleep 600 & wait", count=20)
    factory = ann.start("kuntur", "pilots", "--max=2")
    until((ann.login.work / "began").exists, "a job")
    assert sorted(slurm.queue("%T")) == ["PENDING", "RUNNING"]
    factory.kill()
    factory.wait()
    factory = ann.start("kuntur", "pilots", "--max=2")
    before = len(ann.said)
    until(lambda: "1 pilot(s) joined, 1 on the way" in ann.said[before:], "it to find both")
    factory.terminate()
    assert factory.wait(60) == 0
    assert (slurm.queue(), len(every_pilot(slurm))) == ([], 2)
    assert (ann.login.work / "saved").exists()
    assert ann.queued("1", "JobStatus") == [IDLE] * 20
    assert_nothing_is_left(ann)


def test_a_token_stays_secret_and_good_however_long_its_pilot_waits(ann, slurm):
    blocker = slurm.machine.out("sbatch", "--parsable", "--cpus-per-task=4", "--wrap=sleep 600", user=USER_B)
    job = ann.shell_job("sleep 600")
    ann.start("kuntur", "pilots")
    (pilot,) = until(lambda: slurm.queue("%i", f"--user={USER_A}"), "a pilot")
    script = ["scontrol", "write", "batch_script", pilot, "-"]
    token = re.search(r"^ey\S+$", ann.out(*script), re.M)[0]
    for query in (script, ["scontrol", "-dd", "show", "job"], ["squeue", "--format=%all"]):
        assert token not in slurm.machine.run(*query, user=USER_B, check=False).stdout
    time.sleep(7)
    slurm.machine.run("scancel", blocker, user=USER_B)
    until(lambda: ann.queued(job, "JobStatus") == [RUNNING], "the job to start")
    assert slurm.queue("%i", f"--user={USER_A}") == [pilot]
    for process in slurm.job_processes():
        assert "eyJ" not in str(process.as_dict(["cmdline", "environ"]))


def test_by_hand_it_offers_its_allocation_and_scancel_loses_no_job(ann, slurm):
    jobs = ann.shell_job("exec sleep 600", count=3)
    pilot = ann.out("sbatch", "--parsable", "--cpus-per-task=3", "--mem=700", "--time=30", "--wrap=exec kuntur worker")
    until(lambda: ann.queued(jobs, "NumJobStarts") == ["1"] * 3, "the jobs to start")
    assert ann.slots("TotalSlotCpus", "TotalMemory", *WHERE) == [f"3 700 cluster SLURM all {pilot} cluster"]
    assert 1700 < int(*ann.slots("GLIDEIN_ToDie")) - time.time() < 1800 - 25
    slurm.machine.run("scancel", pilot)
    assert_nothing_is_left(ann)
    assert ann.queued(jobs, "JobStatus") == [IDLE] * 3


def test_a_job_that_has_its_slot_and_has_yet_to_begin_brings_no_second_pilot(ann, slurm):
    ann.shell_job("true")
    ann.start("kuntur", "pilots")
    until(lambda: ann.out("condor_history", "-af", "ExitCode") == "0", "the first job")
    (worker,) = (each for each in slurm.job_processes() if "kuntur.worker" in each.cmdline())
    worker.suspend()
    try:
        job = ann.shell_job("true")
        until(lambda: ann.slots("NumDynamicSlots") == ["1"], "the match")
        time.sleep(2)
        assert len(every_pilot(slurm)) == 1
    finally:
        worker.resume()
    assert ann.finished(job, "ExitCode") == ["0"]


@pytest.mark.parametrize("status", [0, 1])
def test_under_scancel_a_job_has_its_grace_and_keeps_its_checkpoint(ann, slurm, status):
    saves = f"trap 'trap \"\" TERM; sleep 1; echo saved > work; exit {status}' TERM"
    transfer = "should_transfer_files = YES\nwhen_to_transfer_output = ON_EXIT_OR_EVICT\noutput = out"
    job = ann.shell_job(f"cat work && exit; {saves}; touch {ann.home}/began; while :; do sleep 1; done", transfer)
    pilot = ann.out("sbatch", "--parsable", "--wrap=exec kuntur worker")
    until((ann.home / "began").exists, "the job")
    slurm.machine.run("scancel", pilot)
    assert_nothing_is_left(ann)
    assert ann.queued(job, "JobStatus") == [IDLE]
    ann.out("sbatch", "--wrap=exec kuntur worker --idle=1")
    until(lambda: not ann.queued(job, "JobStatus") or ann.queued(job, "NumJobStarts") == ["2"], "the second run")
    assert (ann.finished(job, "ExitCode"), ann.login.read("out")) == (["0"], "saved\n")


def test_under_srun_it_asks_slurm_for_what_no_variable_says(ann):
    said = ann.run("srun", "--cpus-per-task=3", "kuntur", "worker", "--idle=1").stderr
    assert "Offering 3 core(s) and 384 MB" in said


def test_a_listening_pool_runs_jobs_on_the_login_node_only_if_asked(ann):
    address = ann.out("condor_config_val", "COLLECTOR_HOST")
    assert address.startswith(f"{ann.login.address}:")
    assert ann.slots("Machine") == []
    ann.run("kuntur", "down")
    ann.run("kuntur", "up")
    assert ann.slots("Machine") == []
    assert address in ann.out("kuntur", "up", "--listen", "--jobs-here")
    assert ann.slots("Machine") == ["login"]
    assert "Cannot listen" in ann.run("kuntur", "up", "--listen", "192.0.2.99", check=False).stderr
    ann.run("kuntur", "up", "--loopback")
    assert "Manager at 127.0.0.1:" in ann.out("kuntur", "status")


def test_pilots_go_through_htcondors_commands_to_a_second_pool(ann, slurm):
    host = slurm.network.machine("host").start("NUM_CPUS = 4")
    jobs = ann.shell_job("hostname; grep ^GLIDEIN_Site $_CONDOR_MACHINE_AD", "output = out.$(Process)", count=6)
    flags = ["--system=condor", f"--environment=CONDOR_CONFIG={host.config_file}", "--cpus=2", "--max=1", "--idle=2"]
    factory = ann.start("kuntur", "pilots", *flags, "--until-done")
    assert factory.wait(60) == 0, ann.said
    assert ann.finished(jobs, "ExitCode") == ["0"] * 6
    place, *lines = ann.login.read("out.5").splitlines()
    told = dict(line.replace('"', "").split(" = ") for line in lines)
    assert [place, *map(told.get, WHERE)] == ["host", "example.org", "HTCondor", "host", "1.0", "slot1_1"]
    assert host.lines("condor_history", "-af", "Owner", "RequestCpus", "ExitCode") == [f"{USER_A} 2 0"]
    assert "eyJ" not in host.out("condor_history", "-long", user=USER_B)
    assert not list(ann.home.glob(".local/state/kuntur-pilots/*/*.sh"))
    assert host.lines("condor_q", "-allusers", "-af", "ClusterId") == []
