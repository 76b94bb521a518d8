"""Workflow libraries from PyPI, unchanged, each with a small workload from workloads/."""

import sys
from pathlib import Path

import pytest
from harness.htcondor import CACHE, _install
from harness.pool import COMPLETED, REMOVED, RUNNING, until

pytestmark = [pytest.mark.pool, pytest.mark.root]

PACKAGES = ("dask-jobqueue==0.9.0", "parsl==2026.10.26", "pycondor==0.6.1", "law==0.1.20")


@pytest.fixture(scope="session")
def tools():
    folder = CACHE / "workflow-tools"
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", *PACKAGES]
    return _install(folder, PACKAGES, [sys.executable, "-m", "venv", folder], install)


@pytest.fixture
def desk(desk, tools):
    desk.env["PATH"] = f"{tools}:{desk.env['PATH']}"
    for workload in Path(__file__).with_name("workloads").glob("*.py"):
        desk.write(workload.name, workload.read_text())
    return desk


def test_dask_computes_on_workers_that_are_jobs_and_removes_them(desk):
    total, jobs = desk.lines("python", "with_dask.py")
    assert int(total) == sum(number**2 for number in range(100))
    ends = sorted(desk.finished(job, "NumJobStarts", "JobStatus", "RequestMemory")[0] for job in jobs.split())
    assert ends[0] == f"0 {REMOVED} 476"
    assert len(ends) == 3 and set(ends[1:]) <= {f"1 {REMOVED} 476", f"1 {COMPLETED} 476"}


def test_parsl_runs_apps_in_a_block_and_cancels_a_running_job(desk):
    total, cancellation, jobs = desk.lines("python", "with_parsl.py")
    assert int(total) == sum(number**2 for number in range(20))
    assert cancellation == "[True] CANCELLED"
    assert [desk.finished(job, "JobStatus") for job in jobs.split()] == [[REMOVED], [REMOVED]]


def test_pycondor_runs_nested_dags_and_lists_the_queue(desk):
    said = desk.lines("python", "with_pycondor.py")
    assert {"version 25", "listed True"} <= set(said)
    outputs = {path.read_text() for path in desk.work.glob("out/*.output")}
    assert outputs == {"91: 7 13\n", "1001: 7 11 13\n", "done\n"}
    assert desk.lines("condor_history", "-const", 'JobBatchName == "sleepers"', "-af", "JobStatus") == [REMOVED] * 2


def law(desk, *flags):
    desk.env |= {"ANALYSIS": str(desk.work), "PYTHONPATH": str(desk.work), "LAW_HOME": str(desk.work / "law_home")}
    desk.env["LAW_JOB_FILE_DIR"] = str(desk.work / "job_files")
    desk.run("law", "run", "with_law.Squares", "--local-scheduler", "--poll-interval", "1s", "--retries", "0", *flags)


def test_law_runs_the_branches_of_a_workflow(desk):
    law(desk, "--transfer-logs")
    assert [desk.read(f"after0/square{branch}.txt") for branch in (0, 1)] == ["9", "16"]
    assert len(list(desk.work.glob("after0/stdall*.txt"))) == 2


def test_law_cancels_a_workflow(desk):
    law(desk, "--seconds", "600", "--no-poll")
    (cluster,) = set(desk.lines("condor_q", "-af", "ClusterId"))
    until(lambda: desk.queued(cluster, "JobStatus") == [RUNNING] * 2, "both branches to run")
    law(desk, "--seconds", "600", "--cancel-jobs")
    assert desk.finished(cluster, "JobStatus") == [REMOVED] * 2
