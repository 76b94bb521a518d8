"""ssh to a job."""

import re
from pathlib import Path

from harness.pool import RUNNING, USER_A, USER_B, until
from harness.steps import gated, written


def statuses(pool, job):
    return sorted(pool.queued(job, "JobStatus"))


def test_ssh_to_job_runs_a_command_in_the_sandbox_for_the_owner_and_nobody_else(pool):
    pool.start()
    job = gated(pool, "should_transfer_files = YES", first=f"echo halfway > progress; pwd > {pool.work}/sandbox")
    sandbox = written(pool, "sandbox")
    until(lambda: pool.run("condor_ssh_to_job", f"{job}.0", "true", check=False).returncode == 0, "a way in")

    assert pool.lines("condor_ssh_to_job", f"{job}.0", "id -un; pwd; cat progress") == [USER_A, sandbox, "halfway"]
    assert pool.run("condor_ssh_to_job", f"{job}.0", "exit 7", check=False).returncode == 7

    refused = pool.run("condor_ssh_to_job", f"{job}.0", "cat progress", user=USER_B, check=False)
    assert refused.returncode != 0
    assert "halfway" not in refused.stdout
    assert statuses(pool, job) == [RUNNING]


def test_worker_an_ssh_session_has_the_cgroups_and_the_cores_of_its_job(pool):
    where = "cat /proc/self/cgroup; grep Cpus_allowed_list /proc/self/status"
    pool.start("NUM_CPUS = 2\nASSIGN_CPU_AFFINITY = true\n")
    job = gated(pool, first=f"({where}) > {pool.work}/part; mv {pool.work}/part {pool.work}/where")
    of_job = written(pool, "where")
    until(lambda: pool.run("condor_ssh_to_job", f"{job}.0", "true", check=False).returncode == 0, "a way in")
    assert pool.out("condor_ssh_to_job", f"{job}.0", where) == of_job
    assert re.search(r"Cpus_allowed_list:\s+\d+$", of_job)
    assert Path("/proc/self/cgroup").read_text() not in of_job
