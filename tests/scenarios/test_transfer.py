"""Files travelling to and from a job's scratch directory."""

from harness.pool import HELD, RUNNING, USER_A, until


def submit(pool, script, commands=""):
    """Start the pool and submit the shell code `script` as a job that uses file transfer."""
    pool.write("job.sh", f"#!/bin/sh\n{script}\n")
    return pool.start().submit(f"executable = job.sh\nshould_transfer_files = YES\noutput = out\n{commands}\nqueue")


def test_an_input_directory_arrives_whole_and_with_a_trailing_slash_only_its_contents_do(pool):
    for name in ("deep/path/single.dat", "whole/a.dat", "whole/sub/b.dat", "spill/c.dat", "spill/sub/d.dat", "no.dat"):
        pool.write(name, f"{name}\n")
    job = submit(
        pool,
        "grep -r --include='*.dat' '' . | LC_ALL=C sort",
        "transfer_input_files = deep/path/single.dat, whole, spill/",
    )
    assert pool.finished(job, "ExitCode") == ["0"]
    assert pool.read("out").splitlines() == [
        "./c.dat:spill/c.dat",
        "./single.dat:deep/path/single.dat",
        "./sub/d.dat:spill/sub/d.dat",
        "./whole/a.dat:whole/a.dat",
        "./whole/sub/b.dat:whole/sub/b.dat",
    ]


def test_new_and_changed_files_come_back_but_subdirectories_and_untouched_inputs_do_not(pool):
    pool.write("inputs/changed", "before\n")
    pool.write("inputs/untouched", "same\n")
    job = submit(
        pool,
        "echo fresh > new; echo after >> changed; mkdir temp; echo junk > temp/junk",
        "transfer_input_files = inputs/changed, inputs/untouched",
    )
    assert pool.finished(job, "ExitCode") == ["0"]
    assert (pool.read("new"), pool.read("changed")) == ("fresh\n", "before\nafter\n")
    assert (pool.work / "new").owner() == USER_A
    assert pool.read("inputs/changed") == "before\n"
    assert not [name for name in ("untouched", "temp", "junk") if (pool.work / name).exists()]


def test_transfer_output_files_brings_back_only_what_it_names(pool):
    job = submit(
        pool,
        "mkdir -p deep plots/big; echo 1 > wanted; echo 2 > deep/table; echo 3 > plots/big/plot; echo 4 > unwanted",
        "transfer_output_files = wanted, deep/table, plots",
    )
    assert pool.finished(job, "ExitCode") == ["0"]
    assert [pool.read(name) for name in ("wanted", "table", "plots/big/plot")] == ["1\n", "2\n", "3\n"]
    assert not [name for name in ("unwanted", "deep") if (pool.work / name).exists()]


def test_remaps_rename_output_files_and_put_them_in_other_folders(pool):
    job = submit(
        pool,
        "echo 1 > a; echo 2 > b; echo 3 > c",
        f"""
        transfer_output_files = a, b, c
        transfer_output_remaps = "a = results/a.$(Process); b = {pool.work}/renamed"
    """,
    )
    assert pool.finished(job, "ExitCode") == ["0"]
    assert [pool.read(name) for name in ("results/a.0", "renamed", "c")] == ["1\n", "2\n", "3\n"]
    assert not [name for name in ("a", "b") if (pool.work / name).exists()]


def test_a_missing_output_file_holds_the_job_with_code_12_and_is_named_in_the_reason(pool):
    job = submit(pool, "true", "transfer_output_files = forgotten.dat\nlog = log")
    pool.reaches(job, HELD)
    assert pool.queued(job, "HoldReasonCode", "HoldReasonSubCode") == ["12 2"]
    assert "forgotten.dat" in pool.queued(job, "HoldReason")[0]
    until(lambda: 12 in pool.events("log"), "the hold event")


def test_a_self_checkpointing_job_resumes_from_its_last_checkpoint_after_an_eviction(pool):
    job = submit(
        pool,
        f"""
        step=$(cat state 2>/dev/null || echo 0)
        echo $step >> {pool.work}/starts
        if [ $step -lt 2 ]; then echo $((step + 1)) > state; exit 85; fi
        until [ -e {pool.work}/gate ] || [ ! -d {pool.work} ]; do sleep 0.1; done
        echo "done at $step" > result
    """,
        """
        checkpoint_exit_code = 85
        transfer_checkpoint_files = state
        transfer_output_files = result
    """,
    )
    starts = pool.work / "starts"
    until(lambda: starts.exists() and len(starts.read_text().split()) == 3, "two checkpoints")
    pool.run("condor_vacate_job", job)
    until(lambda: len(starts.read_text().split()) > 3, "the job to resume")
    pool.write("gate", "")
    assert pool.finished(job, "ExitCode") == ["0"]
    assert pool.read("starts").split() == ["0", "1", "2", "2"]
    assert pool.read("result") == "done at 2\n"


def test_condor_tail_shows_the_output_and_error_of_a_running_job(pool):
    job = submit(
        pool,
        f"""
        echo grumble >&2
        echo halfway
        until [ -e {pool.work}/gate ] || [ ! -d {pool.work} ]; do sleep 0.1; done
        echo finished
    """,
        "error = err",
    )
    pool.reaches(job, RUNNING)
    until(lambda: pool.run("condor_tail", f"{job}.0", check=False).stdout == "halfway\n", "the output so far")
    assert pool.out("condor_tail", "-no-stdout", "-stderr", f"{job}.0") == "grumble"
    pool.write("gate", "")
    assert pool.finished(job, "ExitCode") == ["0"]
    assert pool.read("out") == "halfway\nfinished\n"
