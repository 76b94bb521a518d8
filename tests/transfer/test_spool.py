"""condor_submit -spool and condor_transfer_data."""

import shutil

from harness.files import sandboxed
from harness.machine import Machine
from harness.pool import COMPLETED, USER_A, USER_B, until
from harness.steps import open_gate

COMMANDS = """
    transfer_input_files = data/
    transfer_output_files = result, plots
    transfer_output_remaps = "result = kept/result.$(Process)"
    output = out.$(Process)
    arguments = $(Process)
"""
SCRIPT = "pause; cat sub/x; echo $1 > result; mkdir plots; touch plots/p$1"


def test_spooled_jobs_need_nothing_of_their_folder_until_their_output_is_fetched(pool):
    pool.write("data/sub/x", "input\n")
    job = sandboxed(pool, SCRIPT, COMMANDS, "-spool", count=5)
    shutil.rmtree(pool.work / "data")
    (pool.work / "job.sh").unlink()
    open_gate(pool)
    pool.reaches(job, COMPLETED)
    assert not [path.name for path in pool.work.rglob("*") if path.name.startswith(("result", "p0"))]
    assert pool.run("condor_transfer_data", job, user=USER_B, check=False).returncode == 1

    def fetched():
        return pool.out("condor_transfer_data", job) == "Fetching data files..." and pool.events("log").count(5) == 5

    until(fetched, "the last events")
    assert fetched()
    assert (pool.read("out.4"), pool.read("kept/result.4")) == ("input\n", "4\n")
    assert len(list(pool.work.glob("plots/p*"))) == pool.events("log").count(0) == 5
    spool = pool.root / "local/spool/access/users" / USER_A
    assert len(list(spool.glob(f"{job}.*"))) == 10
    pool.run("condor_rm", job)
    until(lambda: not list(spool.glob(f"{job}.*")), "the spool to be freed")


def test_a_submission_whose_input_is_missing_leaves_no_job(pool):
    pool.write("job.sub", "executable = /bin/true\ntransfer_input_files = absent\nbatch_name = lost\nqueue 2\n")
    done = pool.run("condor_submit", "-spool", "-disable", "job.sub", check=False)
    assert (done.returncode, "absent" in done.stderr) == (1, True)
    until(lambda: not pool.lines("condor_q", "-const", 'JobBatchName == "lost"', "-af", "ProcId"), "the jobs to go")


def test_a_user_with_a_token_submits_and_fetches_from_a_machine_with_no_pool(pool, other):
    token = pool.out("kuntur", "token", "user", f"{USER_A}@example.org", user="root")
    other.write("tokens/pool", token + "\n").chmod(0o600)
    other.configure(
        f"DAEMON_LIST = MASTER\nCOLLECTOR_HOST = 127.0.0.1:{pool.port}\nSEC_TOKEN_DIRECTORY = $(WORK)/tokens"
    )
    name = pool.out("condor_status", "-schedd", "-af", "Name")
    with Machine() as second:
        second.hold(pool.out("kuntur", "token", "access", user="root"))
        second.start(f"COLLECTOR_HOST = 127.0.0.1:{pool.port}\nDAEMON_LIST = MASTER SCHEDD\nSCHEDD_NAME = second@x\n")
        until(lambda: len(pool.lines("condor_status", "-schedd", "-af", "Name")) == 2, "a second access point")
        job = sandboxed(other, "echo far", "", "-remote", name)
    pool.reaches(job, COMPLETED)
    other.run("condor_transfer_data", "-name", name, job)
    assert other.read("out") == "far\n"
