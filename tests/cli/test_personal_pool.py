"""kuntur up, down, status and run, with no config."""

import os
import pty
import signal
import subprocess

import pytest
from harness.machine import Machine
from harness.pool import until

pytestmark = pytest.mark.pool


def personal():
    machine = Machine()
    del machine.env["CONDOR_CONFIG"]
    machine.require_no_site_config()
    return machine


@pytest.fixture(scope="module")
def home():
    with personal() as home:
        yield home


def write(home, shell, *lines):
    (home.root / "job.sh").write_text(f"#!/bin/sh\n{shell}\n")
    (home.root / "job.sh").chmod(0o755)
    (home.root / "job.sub").write_text("\n".join(["executable = job.sh", *lines, ""]))


def test_run_starts_a_pool_if_there_is_none_and_waits_for_the_output(home):
    home.run("kuntur", "down")
    assert home.run("kuntur", "status", check=False).returncode == 1
    write(home, 'echo "hello $1"', "arguments = $(Process)", "output = out.$(Process)", "queue 3")
    done = home.run("kuntur", "run", "job.sub")
    assert "Started your personal pool" in done.stderr
    assert done.stdout.endswith("All 3 job(s) succeeded.\n")
    assert "\x1b" not in done.stdout
    assert (home.root / "out.2").read_text() == "hello 2\n"
    assert "already up" in home.run("kuntur", "up").stdout


def test_run_ends_with_each_kind_of_failure_and_the_end_of_its_stderr(home):
    shell = r"""seq 100 >&2; printf 'last \033[2J words %s\n' $1 >&2
    case $1 in 0) touch result;; 1) touch result; exit 3;; 2) touch result; kill -9 $$;; esac"""
    lines = ("should_transfer_files = YES", "transfer_output_files = result", "error = err.$(Process)")
    write(home, shell, "arguments = $(Process)", *lines, "queue 4")
    done = home.run("kuntur", "run", "job.sub", check=False)
    assert done.returncode == 1
    for text in (".1 exited with status 3", ".2 was killed by signal 9", ".3 is held: ", "words 1", "words 3"):
        assert text in done.stdout
    assert "1 of 4 job(s) succeeded, 2 failed, 1 held." in done.stdout
    assert [text for text in ("words 0", "\x1b", "    50\n") if text in done.stdout] == []


def test_run_shows_the_stderr_of_a_parallel_jobs_first_node(home):
    write(home, "echo no ranks >&2; exit 1", "universe = parallel", "machine_count = 1", "error = err.$(Node)", "queue")
    assert "The end of err.0:\n    no ranks" in home.run("kuntur", "run", "job.sub", check=False).stdout


def test_run_takes_the_files_own_idea_of_success_and_does_not_wait_for_jobs_left_in_the_queue(home):
    write(home, "exit 5", "success_exit_code = 5", "leave_in_queue = true", "queue")
    assert home.run("kuntur", "run", "job.sub").stdout.endswith("All 1 job(s) succeeded.\n")


def test_run_waits_for_a_held_job_that_its_policy_will_release(home):
    policy = ("on_exit_hold = ExitCode == 1", "periodic_release = time() > EnteredCurrentStatus && NumJobStarts < 2")
    write(home, f"cd {home.root}; [ -e tried ] || {{ touch tried; exit 1; }}", *policy, "queue")
    assert home.run("kuntur", "run", "job.sub").stdout.endswith("All 1 job(s) succeeded.\n")


def test_run_draws_a_bar_on_a_terminal(home):
    write(home, "true", "queue 2")
    ours, theirs = pty.openpty()
    subprocess.run(
        ["kuntur", "run", "job.sub"], cwd=home.root, env=home.env | {"TERM": "xterm"}, stdout=theirs, check=True
    )
    shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    assert "2/2" in shown
    assert "━" in shown


def test_ctrl_c_leaves_the_jobs_says_how_to_remove_them_and_they_outlast_the_pool(home):
    write(home, "true", "requirements = false", "queue 2")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["kuntur", "run", "job.sub"], cwd=home.root, env=home.env, **pipes) as run:
        cluster = run.stdout.readline().split()[-1].rstrip(".")
        os.killpg(run.pid, signal.SIGINT)
        said = run.stderr.read()
    assert run.returncode == 130
    assert "2 job(s) are still queued" in said
    assert f"condor_rm {cluster}" in said
    home.run("kuntur", "down", "--fast")
    assert "kuntur up" in home.fails("condor_q")
    home.run("kuntur", "up")
    assert "2 idle" in home.run("kuntur", "status").stdout


def test_a_restart_of_the_master_leaves_a_running_job_and_the_run_that_waits_for_it_alone(home):
    write(home, f"cd {home.root}; echo $$ >> starts; until [ -e gate ]; do sleep 0.2; done", "queue")
    with subprocess.Popen(["kuntur", "run", "job.sub"], cwd=home.root, env=home.env) as run:
        try:
            until((home.root / "starts").exists, "the job")
            started_at = home.facts().started_at
            home.run("condor_restart")
            until(lambda: (facts := home.facts()) and facts.started_at > started_at, "the restart")
        finally:
            (home.root / "gate").touch()
    assert run.returncode == 0
    assert len((home.root / "starts").read_text().split()) == 1


def test_two_users_have_a_pool_each_even_if_one_starts_it_twice_at_once(home):
    home.run("kuntur", "up")
    with personal() as other:
        starts = [subprocess.Popen(["kuntur", "up"], env=other.env) for _ in range(2)]
        assert [start.wait() for start in starts] == [0, 0]
        assert other.facts().manager_at != home.facts().manager_at
        assert other.facts().manager_at.startswith("127.0.0.1:")


def test_a_sites_pool_that_is_down_is_explained_and_not_started():
    with Machine() as site:
        site.configure("")
        write(site, "true", "queue")
        for command in (["up"], ["run", "job.sub"]):
            assert "condor_master" in site.fails("kuntur", *command)
        assert not (site.root / "local").exists()


def test_a_file_that_cannot_be_read_starts_no_pool():
    with personal() as home:
        assert "missing.sub" in home.fails("kuntur", "run", "missing.sub")
        assert not home.facts()
