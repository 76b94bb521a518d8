"""The commands that explain, steer and rehearse the sharing of a real pool."""

import json

import pytest
from harness.pool import RUNNING, until
from harness.steps import A, B, gated, open_gate, slots_show, userprio

pytestmark = [pytest.mark.pool, pytest.mark.root]


def why(pool, subject):
    return json.loads(pool.out("kuntur", "why", "--json", subject))


def test_why_follows_a_job_from_its_submission_into_the_history(pool):
    pool.start()
    slots_show(pool, ["Unclaimed"], "State")
    machine = pool.lines("condor_status", "-af", "Machine")[0]
    assert why(pool, machine)["cause"] == "no_jobs"

    pool.write("big.sub", "executable = /bin/true\nrequest_memory = 9000\nqueue\n")
    assert "Lower request_memory to 4096 MB" in pool.run("condor_submit", "big.sub").stderr
    assert "0  TARGET.Memory >= RequestMemory" in pool.out("condor_q", "-better-analyze", "1.0")
    assert "TARGET.Memory >= RequestMemory" in why(pool, machine)["facts"]["reasons"][0]["reason"]

    pool.run("condor_hold", "-reason", "too large", "1.0")
    assert "too large" in pool.out("kuntur", "why", "1")
    pool.run("condor_qedit", "1.0", "RequestMemory", "100")
    pool.run("condor_release", "1.0")
    pool.finished("1", "ExitCode")
    answer = why(pool, "1.0")
    assert (answer["state"], answer["facts"]["decided_by"]) == ("completed", "only_slot")
    assert ["too large" in entry["event"] for entry in answer["timeline"]].count(True) == 1
    assert "neither the queue nor the history" in pool.run("kuntur", "why", "9.0", check=False).stderr

    figures = json.loads(pool.out("kuntur", "simulate", "--history", "--json"))
    assert figures["current"]["users"][A]["completed"] == 1


def test_an_administrator_applies_a_file_of_multipliers_and_sees_who_has_what(pool):
    pool.start("GROUP_NAMES = physics\nGROUP_QUOTA_physics = 2\n")
    pool.write("factors", f"# By the committee's vote\n{A} 0.5\npooltest_b 2\nphysics 3\n")
    command = ("kuntur", "priorities", "apply", "factors")
    assert "3 factors would change" in pool.out(*command, "--dry-run")
    assert pool.run(*command, check=False).returncode == 1
    assert f"{B}: unset -> 2000" in pool.out(*command, user="root")
    assert pool.out(*command, user="root").startswith("0 factors changed")
    pool.write("this-pool", "pooltest_b 4\nvisitor@other.org 10\n")
    changes = pool.lines(*command, "this-pool", "--dry-run")[:-1]
    assert changes == [f"{B}: 2000 -> 8000", "visitor@other.org: unset -> 10000"]
    assert "100 times better" in pool.run("condor_userprio", "-setfactor", A, "10", user="root").stderr

    job = gated(pool, "accounting_group = physics")
    pool.reaches(job, RUNNING)
    rows = pool.lines("condor_userprio", "-const", "ResourcesUsed > 0", "-af", "Name", "PriorityFactor")
    assert rows == ["physics 3000.0", f"physics.{A} 3000.0"]
    assert pool.lines("condor_userprio", "-getreslist", f"physics.{A}")[2].startswith("slot1_1@")
    open_gate(pool)

    userprio(pool, "-delete", B)
    until(lambda: B not in pool.out("condor_userprio", "-allusers"), "the record to go")
