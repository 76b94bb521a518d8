"""What Kuntur promises of a single pool, beyond what HTCondor does."""

import contextlib
import os
import re
import signal
import time

from harness.pool import HELD, until
from harness.steps import TERMINATED, alive, open_gate, written


def said(done):
    return done.stdout + done.stderr


def kill_every_daemon(pool, spared):
    """SIGKILL this pool's processes, the master first, except those in `spared` and their children."""
    victims = [pid for pid, parent in pool.processes().items() if not {pid, parent} & spared]
    pool.master.kill()
    pool.master.wait()
    for pid in victims:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert pool.run("condor_q", check=False).returncode != 0


def test_core_a_job_that_ends_while_every_daemon_is_dead_ran_once_and_keeps_its_result(pool):
    pool.write(
        "job.sh",
        f"""
        #!/bin/sh
        echo $$ $PPID >> {pool.work}/starts
        until [ -e {pool.work}/gate ] || [ ! -d {pool.work} ]; do sleep 0.2; done
        echo 42 > answer
        exit 7
    """,
    )
    job = pool.start().submit("executable = job.sh\nshould_transfer_files = YES\nlog = log\nqueue")
    pid, keeper = map(int, written(pool, "starts").split())
    kill_every_daemon(pool, spared={pid, keeper})
    time.sleep(1)
    assert alive(pid)
    open_gate(pool)
    until(lambda: not alive(pid), "the job to end")

    assert pool.start().finished(job, "ExitCode", "NumJobStarts") == ["7 1"]
    until(lambda: TERMINATED in pool.events("log"), "the termination event")
    assert pool.read("answer") == "42\n"
    assert [pool.events("log").count(code) for code in (0, 1, TERMINATED)] == [1, 1, 1]
    assert len(pool.read("starts").splitlines()) == 1


def test_core_the_hold_for_a_missing_output_also_says_that_the_job_crashed(pool):
    pool.write("crash.sh", "#!/bin/sh\necho 'no such sample' >&2\nexit 113\n")
    job = pool.start().submit("""
        executable = crash.sh
        should_transfer_files = YES
        transfer_output_files = result.dat
        error = err
        queue
    """)
    pool.reaches(job, HELD)
    (reason,) = pool.queued(job, "HoldReason")
    assert "result.dat" in reason
    assert re.search(r"\b113\b", reason)
    assert pool.read("err") == "no such sample\n"


def test_core_kuntur_run_waits_for_its_jobs_and_fails_if_one_does(pool):
    pool.write("exit.sh", '#!/bin/sh\nsleep 1\necho done\nexit "$1"\n')
    pool.write("good.sub", "executable = exit.sh\narguments = 0\noutput = out.$(Process)\nqueue 3\n")
    pool.write("bad.sub", "executable = exit.sh\narguments = $(Process)\nqueue 2\n")
    pool.start().run("kuntur", "run", "good.sub")
    assert [pool.read(f"out.{n}") for n in range(3)] == ["done\n"] * 3
    failed = pool.run("kuntur", "run", "bad.sub", check=False)
    assert failed.returncode != 0
    assert "2.1" in said(failed)
