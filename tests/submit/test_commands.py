import os
import signal
import subprocess
import time

import pytest
from harness.pool import USER_A, until

JOB = "executable = /bin/sh\narguments = $(Process)\nqueue 2\n"


@pytest.fixture
def dry_run(tmp_path):
    def run(*argv, text=JOB, environ=()):
        (tmp_path / "job.sub").write_text(text)
        env = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": "/dev/null", **dict(environ)}
        return subprocess.run(
            ["condor_submit", *argv], cwd=tmp_path, env=env, input=text, capture_output=True, text=True
        )

    return run


def test_a_dry_run_prints_the_cluster_and_then_each_jobs_differences(dry_run):
    done = dry_run("-dry-run", "-", "job.sub")
    assert done.stdout.startswith("Dry-Run job(s)\nClusterId=1\n")
    assert '\nCmd="/bin/sh"\n' in done.stdout
    assert done.stdout.endswith('.\nProcId=1\nArgs="1"\nJobStatus=1\n.\n2 job(s) dry-run to cluster 1.\n')
    assert (done.returncode, done.stderr) == (0, "")


def test_flags_and_assignments_reach_the_ads(dry_run, tmp_path):
    flags = ["-dry:full,cluster=7", "ads", "x=1", "-a", "priority=$(x)", "-batch-name", 'say "a"', "-", "-q", "3"]
    done = dry_run(*flags, text="executable = /bin/sh")
    assert done.stdout == "Dry-Run job(s)...\n3 job(s) dry-run to cluster 7.\n"
    ads = (tmp_path / "ads").read_text().split("\n\n")
    assert len(ads) == 3
    assert {"ProcId = 2", "JobPrio = 1", r'JobBatchName = "say \"a\""'} <= set(ads[2].splitlines())


def test_getenv_copies_the_callers_variables_and_none_of_pythons(dry_run):
    done = dry_run("-dump", "-", "getenv=!PATH", "job.sub", environ={"A": "b"})
    assert '\nEnvironment="A=b CONDOR_CONFIG=/dev/null"\n' in done.stdout


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["-maxjobs", "1", "job.sub"], "-maxjobs"),
        (["absent.sub"], "absent.sub"),
        (["-queue", "2", "-file", "job.sub"], "both here and on the command line"),
        (["-interactive", "-spool", "job.sub"], "-interactive"),
    ],
)
def test_a_refusal_is_one_line_on_standard_error(dry_run, argv, said):
    done = dry_run("-dry-run", "-", *argv)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert said in done.stderr


def test_a_submission_prints_what_tools_parse_and_is_all_or_nothing(pool):
    pool.write("two.sub", f"hold = true\nrequest_memory = 8\n{JOB}executable = /bin/ls\nqueue\n")
    done = pool.start().run("condor_submit", "two.sub")
    assert done.stdout == "Submitting job(s)...\n2 job(s) submitted to cluster 1.\n1 job(s) submitted to cluster 2.\n"
    assert "two.sub, line 2" in done.stderr
    assert pool.out("condor_submit", "--terse", "two.sub").splitlines() == ["3.0 - 3.1", "4.0 - 4.0"]
    pool.write("bad.sub", f"hold = true\n{JOB}executable = absent\nqueue\n")
    assert pool.run("condor_submit", "bad.sub", check=False).returncode == 1
    assert len(pool.lines("condor_q", "-af", "ClusterId")) == 6


def test_condor_run_hands_the_shell_its_text_untouched(pool):
    done = pool.start().run("condor_run", "echo $(echo a) '$$(b)'\nkill -9 $$", check=False)
    assert (done.returncode, done.stdout) == (137, "a $$(b)\n")
    assert list(pool.work.iterdir()) == []


def test_condor_run_removes_a_job_that_is_held(pool):
    done = pool.start().run("condor_run", "-a", "hold=true", "true", check=False)
    assert done.returncode == 1
    assert "on hold" in done.stderr
    assert pool.finished(USER_A, "JobStatus") == ["3"]
    assert list(pool.work.iterdir()) == []


def test_condor_run_that_is_stopped_leaves_no_job_and_no_file(pool):
    script = "condor_run -a requirements=false true & until condor_q -af Owner | grep -q .; do sleep 0.1; done; "
    done = pool.start().run("sh", "-c", script + "sleep 0.3; kill $!; wait $!", check=False)
    assert done.returncode == 128 + signal.SIGTERM
    until(lambda: not pool.lines("condor_q", "-af", "Owner"), "an empty queue")
    assert list(pool.work.iterdir()) == []


def test_a_deferred_job_starts_no_sooner_than_its_time(pool):
    pool.start()
    start = int(time.time()) + 4
    deferral = f"deferral_time = {start}\ndeferral_window = 600\ndeferral_prep_time = 1\n+ScheddInterval = 1"
    job = pool.submit(f"shell = date +%s\noutput = began\n{deferral}\nqueue")
    assert pool.finished(job, "ExitCode") == ["0"]
    assert int(pool.read("began")) >= start


def test_a_spooled_job_runs_after_its_input_is_gone(pool):
    words = pool.start().write("words", "pear\n")
    job = pool.submit("shell = grep pear words\ntransfer_input_files = words\nrequirements = MY.Go\nqueue", "-spool")
    words.unlink()
    pool.run("condor_qedit", job, "Go", "true")
    pool.reaches(job, "4")
    assert pool.queued(job, "ExitCode") == ["0"]
