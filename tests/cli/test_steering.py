import json
import re

from harness.pool import RUNNING, SUSPENDED, USER_A, USER_B

HELD_JOBS = "executable = /bin/sleep\narguments = 600\nhold = true\n"


def said(pool, *argv, user=USER_A):
    done = pool.run(*argv, user=user, check=False)
    return done.returncode, done.stdout, done.stderr


def test_the_commands_that_act_say_what_became_of_each_job(pool):
    pool.start().submit(HELD_JOBS + "queue 3")
    assert said(pool, "condor_release", "1.0", "1.9") == (0, "Job 1.0 released\n", "Job 1.9 not found\n")
    pool.reaches("1.0", RUNNING)
    assert pool.out("condor_suspend", "1.0") == "Job 1.0 suspended"
    pool.reaches("1.0", SUSPENDED)
    assert pool.out("condor_continue", USER_A) == f'All jobs of user "{USER_A}" have been continued'
    assert said(pool, "condor_vacate_job", "1.1") == (1, "", "Job 1.1 not running to be vacated\n")
    assert said(pool, "condor_hold", "1.1") == (1, "", "Job 1.1 already held\n")
    assert said(pool, "condor_rm", "1.1", user=USER_B) == (1, "", "Permission denied to remove job 1.1\n")
    assert said(pool, "condor_rm", "2") == (1, "", "Couldn't find/remove all jobs in cluster 2\n")
    assert pool.out("condor_rm", "1.1") == "Job 1.1 marked for removal"
    pool.finished("1.1", "JobStatus")
    assert pool.out("condor_rm", "-forcex", "1.1") == "Job 1.1 removed locally (remote state unknown)"
    assert pool.lines("condor_rm", "-totals", "-const", "ProcId != 1") == [
        "2 Succeeded, 0 Failed, 0 Not Found, 0 Bad Status, 0 Already Done, 0 Permission Denied",
        "All jobs matching constraint (ProcId != 1) have been marked for removal",
    ]
    assert pool.finished("1", "JobStatus") == ["3", "3", "3"]
    assert said(pool, "condor_rm", "-all") == (0, "", "There are no jobs in the queue\n")
    assert len(json.loads(pool.out("condor_history", "-json", "-attributes", "ProcId", "-match", "2", "1"))) == 2
    assert pool.lines("condor_history", "-forwards", "-scanlimit", "2", "1.1", "-af", "ProcId") == ["1"]


def test_edits_and_priorities_reach_only_the_jobs_named(pool):
    pool.start().submit(HELD_JOBS + "queue 2")
    assert pool.out("condor_qedit", "-dry", "1", "Size", "9") == 'Can Set attribute "Size" for 2 matching jobs.'
    assert pool.lines("condor_qedit", "1.1", "Size", "ProcId + 1", 'Colour="red"') == [
        'Set attribute "Colour" for 1 matching jobs.',
        'Set attribute "Size" for 1 matching jobs.',
    ]
    pool.run("condor_prio", "-p", "-3", "1")
    pool.run("condor_prio", "+5", "1.0")
    assert pool.queued("1", "JobPrio", "Size", "Colour") == ["2 undefined undefined", "-3 2 red"]
    assert said(pool, "condor_qedit", "1.5", "Size", "1")[0] == 1


def test_condor_q_shows_the_callers_batches_and_everyones_totals(pool):
    assert pool.start().out("condor_q", "-global") == "All queues are empty"
    pool.submit(HELD_JOBS + "batch_name = sweep\nqueue 3")
    pool.submit(HELD_JOBS + "batch_name = sweep\nqueue 2")
    pool.submit(HELD_JOBS + "queue", user=USER_B)
    pool.run("condor_rm", "1.0")
    pool.finished("1.0", "JobStatus")
    banner, _, batch, _, *totals = pool.lines("condor_q")
    assert re.fullmatch(r"-- Schedd: \S+ : <127\.0\.0\.1:\d+\?\.\.\. @ \d\d/\d\d/\d\d \d\d:\d\d:\d\d", banner)
    assert re.fullmatch(rf"{USER_A} sweep +\S+ +\S+ +1 +_ +_ +4 +5 1\.1 \.\.\. 2\.1", batch)
    assert [line.split(";")[0] for line in totals] == [
        "Total for query: 4 jobs",
        f"Total for {USER_A}: 4 jobs",
        "Total for all users: 5 jobs",
    ]
    assert pool.lines("condor_q", "-submitter", USER_B, "-af:j", "Owner") == [f"3.0 {USER_B}"]
    assert pool.lines("condor_q", "-global", "-all", "-limit", "3", "-af", "ClusterId") == ["1", "1", "2"]
    assert pool.lines("condor_q", "-pool", f"127.0.0.1:{pool.port}", "-af", "ClusterId", user=USER_B) == ["3"]
    assert pool.lines("condor_status", "-schedd", "-af", "TotalHeldJobs") == ["5"]


def test_an_edit_that_is_probably_a_slip_is_made_with_a_warning(pool):
    pool.start().submit(HELD_JOBS + "queue")
    assert "Did you mean RequestMemory?" in said(pool, "condor_qedit", "1", "request_memory", "100")[2]
    assert """write '"red"'""" in said(pool, "condor_qedit", "1", "Colour", "red")[2]
    assert said(pool, "condor_qedit", "1", "Colour", '"red"', "RequestMemory", "MemoryUsage", "Mine", "true")[2] == ""
