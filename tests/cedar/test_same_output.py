"""HTCondor's condor_q and condor_status judge Kuntur's, on one pool with jobs of every kind."""

import re

import pytest
from harness.pool import RUNNING, USER_B, until
from harness.steps import gated

pytestmark = [pytest.mark.pool, pytest.mark.root]

CONFIG = """
    DedicatedScheduler = "DedicatedScheduler@$(SCHEDD_NAME)"
    STARTD_ATTRS = DedicatedScheduler
    NUM_CPUS = 8
    SLOT_TYPE_1 = cpus=1, memory=256
    NUM_SLOTS_TYPE_1 = 3
    SLOT_TYPE_1_PARTITIONABLE = false
    SLOT_TYPE_2 = cpus=5, memory=2048
    NUM_SLOTS_TYPE_2 = 1
    SLOT_TYPE_2_PARTITIONABLE = true
"""
QUEUE_FLAGS = """
    | -allusers | -nobatch | -nobatch -allusers | -run -constraint JobUniverse!=7 | -idle | -hold | -hold-codes
    | -dag -nobatch | -run -dag | -cputime -nobatch | -goodput | -totals | -totals -allusers | -totals -long | -wide
    | -wide:60 -nobatch | -global | 1 | 3.1 | 4 | 4 -nobatch | pooltest_b | -name ap@example.org | -io
    | -submitter pooltest_b | -constraint JobStatus==5 | -limit 2 -nobatch | -af:jh Owner JobStatus RequestCpus>1
    | -af:lrng Requirements | -format %d. ClusterId -format %s\\n Cmd | -long 3.0 | -json 3.0 | -xml 3.0
    | -json -attributes ClusterId,Cmd | -long -attributes Owner,JobStatus
"""
STATUS_FLAGS = """
    | -compact | -total | -avail | -claimed | -state | -server | -wide | -schedd | -submitters | -collector
    | -sort Memory | -constraint Cpus>1 | -af:h Name State Cpus Memory | -format %s\\n Name | -gpus
    | -json -attributes Name,State | -xml -attributes Name,Cpus | -long -attributes Name,Start | -limit 2
"""
# Clocks, and the differences that docs/commands.md lists.
DISREGARDED = [
    (r"\n +\(Omitted \d+ malformed ads in computed attribute totals\)\n\n", ""),
    (r"<127\.0\.0\.1:[^>\n]*?(>|\.\.\.)", "<address>"),
    (r"\d+\+\d\d:\d\d:\d\d|\d\d:\d\d:\d\d", "<time>"),
    (r"(?m)^.*\bServerTime\b.*\n", ""),
]


@pytest.fixture(scope="module")
def busy(gateway):
    gated(gateway, "batch_name = running", count=2)
    gated(gateway, "requirements = false", "request_cpus = 2", count=3, user=USER_B)
    gated(gateway, "hold = true", "arguments = one two", count=2)
    gateway.write("node.sub", f"executable = {gateway.work}/job0.sh\nqueue")
    gateway.write("pair.dag", "JOB first node.sub\nJOB second node.sub\nPARENT first CHILD second\n")
    gateway.run("condor_submit_dag", "pair.dag")
    until(lambda: gateway.queued("5", "JobStatus") == [RUNNING], "the first node to run")
    for cluster in ("1", gated(gateway, "universe = parallel", "machine_count = 2")):
        gateway.reaches(cluster, RUNNING)
    gated(gateway, "requirements = false")
    return gateway


def steady(done):
    text = done.stdout
    for pattern, stand_in in DISREGARDED:
        text = re.sub(pattern, stand_in, text)
    return text


def cases(command, flags):
    return [pytest.param([command, *each.split()], id=f"{command} {each.strip()}") for each in flags.split("|")]


@pytest.mark.parametrize("argv", cases("condor_q", QUEUE_FLAGS) + cases("condor_status", STATUS_FLAGS))
def test_both_print_the_same(busy, argv):
    # Loads and sizes move, so a difference counts only if Kuntur's output is the same after it as before.
    def sample():
        ours, theirs = steady(busy.run(*argv)), steady(busy.theirs(*argv))
        return (ours == theirs or ours == steady(busy.run(*argv))) and (ours, theirs)

    ours, theirs = until(sample, "the pool to keep still")
    assert ours == theirs
    assert ours or argv[1:] == ["-gpus"]
