"""The queue, the scheduler and the worker, together on parallel jobs."""

import re

import htcondor2
import pytest
from harness.files import in_new_folder, running_pool
from harness.pool import HELD, until
from harness.steps import alive, open_gate, written

pytestmark = [pytest.mark.pool, pytest.mark.root]


@pytest.fixture(scope="module")
def running():
    yield from running_pool()


@pytest.fixture
def site(running):
    yield in_new_folder(running)
    running.run("condor_rm", "-all", check=False)


def parallel(site, script, commands):
    pause = f"pause() {{ until [ -e {site.work}/gate ] || [ ! -d {site.work} ]; do sleep 0.05; done; }}"
    site.write("node.sh", f"#!/bin/sh\n{pause}\ncd {site.work}; echo $$ > pid.$_CONDOR_PROCNO\n{script}\n")
    return site.submit(f"universe = parallel\nexecutable = node.sh\nlog = log\n{commands}\nqueue")


def test_each_node_has_its_own_events_which_htcondors_reader_understands(site):
    job = parallel(site, "exit $1", 'arguments = $(Node)\nmachine_count = 3\n+ParallelShutdownPolicy = "WAIT_FOR_ALL"')
    assert site.finished(job, "ExitCode") == ["0"]
    site.run("condor_wait", "log")
    events = list(htcondor2.JobEventLog(str(site.work / "log")).events(0))
    assert sorted(event["Node"] for event in events if event.type == 14) == [0, 1, 2]
    assert {event["Node"]: event["ReturnValue"] for event in events if event.type == 15} == {0: 0, 1: 1, 2: 2}
    assert [int(event.type) for event in events if event.type in (0, 1, 4, 5)] == [0, 1, 5]


def test_unlike_nodes_are_numbered_through_and_get_their_own_resources(site):
    commands = """
        +ParallelShutdownPolicy = "WAIT_FOR_ALL"
        should_transfer_files = YES
        output = out.$(Node)
        arguments = head $(Node)
        request_cpus = 2
        machine_count = 1
        queue
        arguments = hand $(Node)
        request_cpus = 1
        machine_count = 2
    """
    job = parallel(site, "echo $* $_CONDOR_PROCNO/$_CONDOR_NPROCS $OMP_NUM_THREADS; pause", commands)
    pids = [written(site, f"pid.{node}") for node in range(3)]
    assert site.out("condor_ssh_to_job", f"{job}.1.1", "echo $_CONDOR_PROCNO $_CONDOR_JOB_PIDS") == f"2 {pids[2]}"
    open_gate(site)
    assert site.finished(job, "ProcId", "ExitCode") == ["0 0", "1 0"]
    assert [site.read(f"out.{node}") for node in range(3)] == ["head 0 0/3 2\n", "hand 1 1/3 1\n", "hand 2 2/3 1\n"]


def test_the_end_of_node_0_ends_the_job_and_stops_the_others(site):
    job = parallel(site, "[ $1 = 0 ] || sleep 99; pause; exit 4", "arguments = $(Node)\nmachine_count = 2")
    pid = written(site, "pid.1")
    open_gate(site)
    assert site.finished(job, "JobStatus", "ExitCode") == ["4 4"]
    assert not alive(pid)


def test_the_eviction_of_one_node_stops_all_and_the_job_runs_again(site):
    job = parallel(site, "echo $_CONDOR_SLOT_NAME >> slots.$_CONDOR_PROCNO; pause", "machine_count = 3")
    pids = [written(site, f"pid.{node}") for node in range(3)]
    site.run("condor_vacate", written(site, "slots.2"), user="root")
    until(lambda: all(site.read(f"slots.{node}").count("\n") == 2 for node in range(3)), "every node to start again")
    assert not any(map(alive, pids))
    open_gate(site)
    assert site.finished(job, "ExitCode", "NumJobStarts") == ["0 2"]


def test_a_node_that_cannot_start_holds_the_whole_job(site):
    job = parallel(site, "pause", "machine_count = 2\nqueue\nskip_filechecks = true\noutput = /absent/out")
    site.reaches(job, HELD)
    assert [bool(re.search("/absent", reason)) for reason in site.queued(job, "HoldReason")] == [True, True]


def test_condor_q_shows_the_further_nodes_only_when_asked(site):
    job = parallel(site, "pause", "machine_count = 3")
    written(site, "pid.2")

    def rows(*flags):
        return [row.split() for row in site.lines("condor_q", "-run", *flags) if row.split()[:1] == [f"{job}.0"]]

    assert len(until(rows, "the job to show")) == 1
    assert [row[1] for row in rows("-parallel")[1:]] == ["|-subproc1", "|-subproc2"]
    assert len({row[-1] for row in rows("-parallel")}) == 3
