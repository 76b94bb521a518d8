"""Mistakes in files, and limits, as a running pool meets them."""

import re

from harness.steps import slots


def said(done):
    return done.stdout + done.stderr


def nothing_is_queued(pool):
    return pool.lines("condor_q", "-allusers", "-af", "ClusterId") == []


def test_language_a_misspelt_knob_is_reported_with_its_place_and_the_right_name(pool):
    pool.configure("LOCAL_CONFIG_DIR = $(WORK)/config.d\n")
    pool.write("config.d/50share.conf", "# half an hour\nPRIORITY_HALFLIFE = 1800\n", "root")
    pool.run("kuntur", "check")
    pool.write("config.d/50share.conf", "# half an hour\nPRIORITY_HALF_LIFE= 1800\n", "root")
    done = pool.run("kuntur", "check", check=False)
    assert done.returncode == 1
    assert re.search(r"50share\.conf\D{1,10}2\b", said(done))
    assert "PRIORITY_HALFLIFE" in said(done)


def test_language_a_comment_after_a_boolean_is_reported_and_does_not_spoil_it(pool):
    pool.start("OnlyMulticore = False # legacy\nSTARTD_ATTRS = OnlyMulticore\n")
    assert slots(pool, "OnlyMulticore") == ["false"]
    assert "OnlyMulticore" in said(pool.run("kuntur", "check", check=False))


def test_language_advice_on_a_submit_file_goes_to_standard_error_alone(pool):
    pool.write("job.sub", "executable = /bin/true\nrequest_memory = 8\nhold = true\nqueue\n")
    done = pool.start().run("condor_submit", "-terse", "job.sub")
    assert done.stdout == "1.0 - 1.0\n"
    assert "request_memory" in done.stderr
    assert "MB" in done.stderr


def test_language_a_rank_of_10000_terms_runs_and_one_past_the_limit_is_refused(pool):
    def rank(terms):
        return "rank = " + " + ".join(f'{n} * (Machine == "node{n}.example.org")' for n in range(terms))

    job = pool.start().submit(f"executable = /bin/true\n{rank(10_000)}\nqueue")
    assert pool.finished(job, "ExitCode") == ["0"]
    pool.write("long.sub", f"executable = /bin/true\n{rank(100_000)}\nqueue\n")
    done = pool.run("condor_submit", "long.sub", check=False)
    assert done.returncode == 1
    assert "rank" in done.stderr.lower()
    assert "Traceback" not in done.stderr
    assert len(done.stderr) < 2000
    assert nothing_is_queued(pool)
