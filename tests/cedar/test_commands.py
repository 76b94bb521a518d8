"""conda-forge's condor_submit and the rest."""

from functools import partial

import pytest
from harness.pool import HELD, IDLE, USER_A, USER_B, until
from harness.steps import A

pytestmark = [pytest.mark.pool, pytest.mark.root]

STUCK = "executable = /bin/true\nrequirements = false\n"


def submit(gateway, description):
    return gateway.theirs("condor_submit", "-terse", "-", stdin=description).stdout.partition(".")[0]


def test_a_submitted_job_runs_and_is_in_the_history(gateway):
    cluster = submit(gateway, "executable = /bin/echo\narguments = $(w)\noutput = $(w).out\nqueue w in (one, two)")
    assert gateway.finished(cluster, "ExitCode") == ["0", "0"]
    assert gateway.read("two.out") == "two\n"
    flags = ["-name", gateway.schedd, cluster]
    assert sorted(gateway.theirs("condor_history", *flags, "-af", "Args").stdout.split()) == ["one", "two"]
    assert gateway.theirs("condor_history", *flags).stdout == gateway.run("condor_history", *flags).stdout


@pytest.mark.parametrize(
    ("queue", "arguments"),
    [
        ("queue 3", ["0", "1", "2"]),
        ("queue a,b from [1:] (\nx, 1\ny 2\nz,3\n)", ["0 y 2", "1 z 3"]),
        ("queue a in [2:3] (x y z)", ["0 z"]),
    ],
)
def test_late_materialisation_follows_counts_items_and_slices(gateway, queue, arguments):
    gateway.write("late.sub", f"{STUCK}max_materialize = 1\narguments = $(Process) $(a) $(b)\n{queue}\n")
    cluster = gateway.theirs("condor_submit", "-terse", "late.sub").stdout.partition(".")[0]
    gateway.theirs("condor_qedit", cluster, "JobMaterializeLimit", "9")
    until(lambda: gateway.queued(cluster, "Args") == arguments, "all of the jobs")


@pytest.mark.parametrize(("line", "limits"), [("max_materialize = 2", "2 undefined"), ("max_idle = 2", "3 2")])
def test_the_limits_of_late_materialisation_reach_the_queue(gateway, line, limits):
    cluster = submit(gateway, f"{STUCK}{line}\nqueue 3")
    assert gateway.queued(cluster, "JobMaterializeLimit", "JobMaterializeMaxIdle") == [limits] * 2
    assert f"{line.split()[0]} allows 2 " in gateway.out("kuntur", "why", f"{cluster}.2")


def test_a_factory_is_listed_paused_resumed_and_removed(gateway):
    def factory():
        theirs, ours = (run("condor_q", "-factory", cluster).stdout for run in (gateway.theirs, gateway.run))
        assert theirs.splitlines()[3:] == ours.splitlines()[3:]
        return theirs.split()[-7:]

    cluster = submit(gateway, f"{STUCK}max_idle = 2\nqueue 9")
    assert f" _ _ 2 9 {cluster}.0-1" in " ".join(gateway.theirs("condor_q", cluster).stdout.split())
    gateway.theirs("condor_hold", cluster)
    assert factory() == ["9", "2", "0", "0", "2", "2", "Held"]
    gateway.theirs("condor_release", cluster)
    assert factory() == ["9", "2", "0", "2", "0", "2", "Norm"]
    gateway.theirs("condor_rm", cluster)
    assert gateway.finished(cluster, "ProcId") == ["0", "1"]


def test_jobs_are_held_released_edited_and_removed(gateway):
    cluster = submit(gateway, STUCK + "queue 2")
    partly = gateway.theirs(
        "condor_hold", "-reason", "why", "-subcode", "7", f"{cluster}.0", f"{cluster}.9", check=False
    )
    assert (partly.stdout, partly.stderr) == (f"Job {cluster}.0 held\n", f"Job {cluster}.9 not found\n")
    assert gateway.queued(cluster, "JobStatus", "HoldReasonSubCode") == [f"{HELD} 7", f"{IDLE} undefined"]
    released = gateway.theirs("condor_release", cluster)
    assert (released.stdout, released.stderr) == (f"All jobs in cluster {cluster} have been released\n", "")
    assert "for 2 matching jobs" in gateway.theirs("condor_qedit", cluster, "A", "1", "B", '"x"').stdout
    gateway.theirs("condor_qedit", f"{cluster}.1", "A", "2")
    assert gateway.queued(cluster, "JobStatus", "A", "B") == [f"{IDLE} 1 x", f"{IDLE} 2 x"]
    assert f"job_{cluster}_1 = 1" in gateway.theirs("condor_rm", "-long", cluster).stdout
    assert gateway.finished(cluster, "JobStatus") == ["3", "3"]


def test_an_edit_that_is_refused_in_part_changes_nothing(gateway):
    cluster = submit(gateway, STUCK + "queue")
    assert gateway.theirs("condor_qedit", cluster, "A", "1", "JobUniverse", "7", check=False).returncode == 1
    assert gateway.queued(cluster, "A", "JobUniverse") == ["undefined 5"]


def test_a_second_user_cannot_touch_the_first_ones_jobs(gateway):
    cluster = submit(gateway, STUCK + "queue")
    for argv in (["condor_rm"], ["condor_hold"], ["condor_qedit", "A", "1"]):
        for job in (cluster, f"{cluster}.0", USER_A):
            assert gateway.theirs(argv[0], job, *argv[1:], user=USER_B, check=False).returncode == 1
    gateway.theirs("condor_rm", "-all", user=USER_B, check=False)
    assert gateway.queued(cluster, "JobStatus", "A") == [f"{IDLE} undefined"]


def test_text_that_is_not_utf8_fails_the_whole_submission(gateway):
    (gateway.work / "latin.sub").write_bytes(b'executable = /bin/true\n+Town = "Orl\xe9ans"\nqueue\n')
    refused = gateway.theirs("condor_submit", "latin.sub", check=False)
    assert refused.returncode == 1 and "is not UTF-8" in refused.stderr
    assert not gateway.out("condor_q", "-constraint", "Town =!= undefined", "-af", "ProcId")


def test_priorities_are_set_by_an_administrator_and_shown_as_kuntur_shows_them(own_gateway):
    pool = own_gateway.start(f"ALLOW_ADMINISTRATOR = {A}")
    assert pool.theirs("condor_userprio", "-setfactor", A, "1", user=USER_B, check=False).returncode == 1
    assert "neither a group" in pool.theirs("condor_userprio", "-setfactor", "@", "5", check=False).stderr
    for flag, value in (("-setceiling", "9"), ("-setfloor", "2"), ("-setaccum", "7200"), ("-setfactor", "250")):
        pool.theirs("condor_userprio", flag, A, value)
    shown = ["condor_userprio", "-allusers", "-af", "Name", "PriorityFactor", "Ceiling", "Floor", "AccumulatedUsage"]
    assert f"{A} 250.0 9 2 7200.0" in pool.theirs(*shown).stdout.splitlines()
    for flags in (["-priority"], ["-priority", "-grouprollup"]):
        table = ["condor_userprio", "-allusers", *flags]
        assert pool.theirs(*table).stdout.splitlines()[1:] == pool.run(*table).stdout.splitlines()[1:]
    for change, attribute, value in (
        (["-setprio", A, "4"], "int(Priority / 100)", "9 10"),
        (["-setbegin", A, "1000"], "BeginUsageTime", "1000"),
        (["-setlast", A, "2000"], "LastUsageTime", "2000"),
        (["-resetusage", A], "AccumulatedUsage", "0.0"),
    ):
        pool.theirs("condor_userprio", *change)
        reading = partial(pool.out, "condor_userprio", "-allusers", A, "-af", attribute)
        until(lambda reading=reading, value=value: reading() in value.split(), change[0])
    pool.theirs("condor_userprio", "-delete", A)
    until(lambda: A not in pool.out(*shown), "the record to go")


def test_a_command_that_is_not_supported_is_refused_and_logged(gateway):
    refused = gateway.theirs("condor_qusers", check=False)
    assert refused.returncode == 1 and "does not support command 540" in refused.stderr
    assert f"Refused command 540 of {A}" in gateway.log()
    assert "autocluster" in gateway.theirs("condor_q", "-autocluster", check=False).stderr
