"""The commands that other tools run, with their output read as those tools read it."""

import json
import re
from itertools import dropwhile, takewhile

import pytest
from harness.pool import REMOVED, RUNNING, USER_A, until

pytestmark = [pytest.mark.pool, pytest.mark.root]

NEXTFLOW = """
    universe = vanilla
    executable = .command.run
    log = .command.log
    getenv = true
    request_cpus = 2
    machine_count = 1
    request_memory = 1 GB
    request_disk = 10 MB
    periodic_remove = (RemoteWallClockTime - CumulativeSuspensionTime) > 3600
    queue
"""
GALAXY = """
    universe = vanilla
    getenv = true
    notification = NEVER
    executable = {folder}/galaxy_7.sh
    output = {folder}/galaxy_7.o
    error = {folder}/galaxy_7.e
    log = {folder}/galaxy_7.condor.log
    queue"""


def test_nextflow_submits_lists_and_removes_tasks(desk):
    def submit():
        return re.split("[ -]", desk.out("condor_submit", "--terse", ".command.condor"))[0]

    def states():
        lines = dropwhile(lambda line: not line.startswith(" ID "), desk.run("condor_q", "-nobatch").stdout.split("\n"))
        return {row.split()[0]: row.split()[5] for row in takewhile(str.strip, list(lines)[1:])}

    desk.write(".command.run", "#!/bin/bash\nexec sleep 600\n")
    desk.write(".command.condor", NEXTFLOW)
    jobs = [submit() for _ in range(3)]
    until(lambda: states() == dict(zip(jobs, "RRI", strict=True)), "two tasks to fill the machine")
    desk.run("condor_rm", *jobs)
    until(lambda: states() == {}, "an empty queue")


def galaxy_job(desk, script):
    desk.write("galaxy_7.sh", f"#!/bin/sh\n{script}\n")
    cluster = desk.submit(GALAXY.format(folder=desk.work))
    return cluster, lambda code: f"{code} ({cluster.zfill(3)}." in desk.read("galaxy_7.condor.log")


def test_galaxy_follows_a_job_through_its_log(desk):
    _, has_logged = galaxy_job(desk, "echo $USER")
    until(lambda: has_logged("005"), "the end")
    assert has_logged("001") and not any(map(has_logged, ("004", "007", "009")))
    assert desk.read("galaxy_7.o") == f"{USER_A}\n"


def test_galaxy_reaches_into_a_job_and_stops_it(desk):
    cluster, has_logged = galaxy_job(desk, "exec sleep 600")
    until(lambda: has_logged("001"), "the start")
    assert desk.out("condor_ssh_to_job", cluster, "echo reached") == "reached"
    desk.run("condor_rm", cluster)
    until(lambda: has_logged("009"), "the removal")


def test_cluster_managers_starts_a_worker_for_each_queue_statement(desk):
    script = desk.write("julia-htc/julia-1.sh", "#!/bin/sh\necho worker\n")
    head = "executable = /bin/bash\narguments = ./julia-1.sh\nuniverse = vanilla\nshould_transfer_files = yes\n"
    head += f"transfer_input_files = {script}\nNotification = Error\n"
    workers = [script.with_name(f"julia-1-{number}") for number in (1, 2, 3)]
    cluster = desk.submit(head + "".join(f"output = {each}.o\nerror= {each}.e\nqueue\n" for each in workers))
    assert desk.finished(cluster, "ExitCode") == ["0"] * 3
    assert [each.with_suffix(".o").read_text() for each in workers] == ["worker\n"] * 3


def test_b2luigi_finds_its_jobs_in_json_and_removes_them(desk):
    desk.write("task.sh", "#!/bin/sh\nexec sleep 600\n")
    desk.write("job.submit", "JobBatchName = a task\nlog = job.log\n" + "executable = task.sh\nqueue 1\n" * 2)
    (cluster,) = re.findall(r"([0-9]+)\.", desk.out("condor_submit", "job.submit"))
    desk.reaches(cluster, RUNNING)
    query = ["condor_q", "-json", "-attributes", "ClusterId,JobStatus,ExitStatus,ExitCode,UserLog", cluster]
    common = {"ClusterId": int(cluster), "UserLog": str(desk.work / "job.log")}
    assert json.loads(desk.out(*query)) == [common | {"JobStatus": int(RUNNING), "ExitStatus": 0}] * 2
    desk.run("condor_rm", cluster)
    until(lambda: desk.out(*query) == "", "nothing to be listed")
    past = desk.out("condor_history", "-json", "-attributes", "ClusterId,JobStatus,UserLog", "-match", "1", cluster)
    assert json.loads(past) == [common | {"JobStatus": int(REMOVED)}]


def test_law_finds_jobs_in_the_queue_and_then_in_the_history(desk):
    def ads(command):
        text = desk.out(command, f"{cluster}.0", f"{cluster}.1", "-af:lng", "ProcId", "ExitCode", "-limit", "2")
        return sorted(block.strip().splitlines() for block in text.split("\n\n"))

    cluster = desk.submit("executable = /bin/false\nhold = true\nqueue 2\n")
    assert ads("condor_q") == [[f"ProcId = {proc}", "ExitCode = undefined"] for proc in (0, 1)]
    desk.run("condor_release", cluster)
    desk.finished(cluster, "ProcId")
    assert ads("condor_history") == [[f"ProcId = {proc}", "ExitCode = 1"] for proc in (0, 1)]
